//! What a function of the output holds: its own scopes, those of the calls that were inlined into it,
//! their variables, and its lines.

use super::entries::{Kind, Location, Tree};
use super::expression::{Rendered, Surroundings};
use super::lines::Position;
use super::variables::{Locations, Visit, locate};
use super::{Dwarf, Ranges, Written, arity, extend};
use crate::code::View;
use crate::module::Module;
use phial_ir::IndexKind;
use phial_ir::analysis::Groups;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The variables of a function may look at each piece of its code about this often.
const LOOKS_PER_VISIT: usize = 1024;

/// All that is to be said of one function.
pub(super) struct Plan {
    pub body: Range<u32>,
    /// The unit that describes it, if any has something to say.
    pub unit: Option<usize>,
    pub rows: Vec<NewRow>,
    /// Parents first, from the function itself on; none if it had no subprogram and needs none.
    pub nodes: Vec<Node>,
    /// For each node, its variables in their order, and then its scopes.
    pub children: Groups<u32>,
    /// The trees that have been inlined into it.
    pub inlined: Vec<usize>,
    pub frame_base: Option<Rendered>,
    pub has_new_signature: bool,
}

/// What the line table says from one address on.
pub(super) struct NewRow {
    pub address: u32,
    /// The number of the input's row, if the code has a line.
    pub row: Option<u32>,
    pub is_past_prologue: bool,
}

/// An entry for the output.
pub(super) struct Node {
    /// The tree and the entry that it is an instance of; none for a function that had none.
    pub source: Option<(usize, u32)>,
    /// For the outermost node of a function, the position of its body in the input.
    pub body: Option<usize>,
    pub parent: usize,
    /// Whether it came from a call that was inlined.
    pub is_inlined: bool,
    /// For the outermost node of such a call, where that was.
    pub call: Option<Position>,
    /// For a scope, its code; for a label, the first instruction of it.
    pub ranges: Ranges,
    pub location: Place,
}

/// Where a variable is.
pub(super) enum Place {
    Nowhere,
    /// The same throughout its scope.
    Fixed(Rendered),
    List(Locations),
}

/// One copy of an input's function.
struct Instance<'m> {
    tree: Option<usize>,
    depth: u32,
    root: usize,
    /// The node of each scope that has code here.
    scopes: FxHashMap<u32, usize>,
    visits: Vec<Visit<'m>>,
}

struct Planner<'d, 'a, 'm> {
    dwarf: &'d Dwarf<'a>,
    nodes: Vec<Node>,
    instances: Vec<Instance<'m>>,
    /// The instance for each call, by the caller's instance and the call's offset.
    calls: FxHashMap<(usize, u32), usize>,
}

/// Plans a function of a code section that has its contents at `base`.
pub(super) fn plan(
    dwarf: &Dwarf<'_>,
    module: &Module<'_>,
    globals: &[Option<u32>],
    function: &Written<'_>,
    base: u32,
) -> Plan {
    let addresses = |offsets: &Range<u32>| offsets.start - base..offsets.end - base;
    let body = addresses(&function.body);
    let inlinings = module.inlinings.as_ref().expect("the bodies have marks");
    let position = function.func - module.imported[IndexKind::Func] as usize;
    let own = dwarf.bodies.get(position);
    let mut planner =
        Planner { dwarf, nodes: Vec::new(), instances: Vec::new(), calls: FxHashMap::default() };
    if own.is_some() {
        planner.instantiate(position, 0, 0, None);
        planner.nodes[0].ranges.push(body.clone());
    }
    let mut rows = vec![NewRow { address: body.start, row: None, is_past_prologue: false }];
    for (bytes, mark) in &function.spans {
        let (bytes, trail) = (addresses(bytes), inlinings.trail(mark.origin));
        let row = trail.last().and_then(|&offset| dwarf.row_number(offset));
        rows.pop_if(|last| last.address == bytes.start);
        if rows.last().is_none_or(|last| last.row != row) {
            // The prologue is the function's own, whatever has been inlined after it.
            let outer = trail.first().and_then(|&call| dwarf.row_number(call)).or(row);
            let is_past_prologue = outer.is_some_and(|it| dwarf.rows[it as usize].is_past_prologue);
            rows.push(NewRow { address: bytes.start, row, is_past_prologue });
        }
        if own.is_some()
            && trail.first().is_some_and(|it| dwarf.layout.bodies[position].contains(it))
        {
            planner.visit(&trail, &bytes, &mark.view);
        }
    }
    let inlined = planner.instances.iter().skip(1).filter_map(|it| it.tree).collect();
    let first_member = planner.nodes.len();
    let frame_base = planner.add_members(globals);
    let order = (first_member..planner.nodes.len()).chain(1..first_member);
    let edges: Vec<_> = order.map(|i| (planner.nodes[i].parent as u32, i as u32)).collect();
    if let [Node { source: None, .. }] = planner.nodes[..] {
        planner.nodes.clear();
    }
    let by_lines = || {
        rows.iter().find_map(|it| Some(dwarf.rows[it.row? as usize].position.file.unit as usize))
    };
    Plan {
        body,
        unit: dwarf.tree(position).map(|tree| tree.unit).or_else(by_lines),
        rows,
        children: Groups::new(planner.nodes.len(), &edges),
        nodes: planner.nodes,
        inlined,
        frame_base,
        has_new_signature: own.is_some_and(|own| own.1 != arity(module, function.func)),
    }
}

impl<'m> Planner<'_, '_, 'm> {
    fn add(&mut self, source: Option<(usize, u32)>, parent: usize, depth: u32) -> usize {
        let (is_inlined, call, ranges, location) = (depth > 0, None, Ranges::new(), Place::Nowhere);
        self.nodes.push(Node { source, body: None, parent, is_inlined, call, ranges, location });
        self.nodes.len() - 1
    }

    /// Starts a copy of the input's body at `position`.
    fn instantiate(
        &mut self,
        position: usize,
        parent: usize,
        depth: u32,
        call: Option<u32>,
    ) -> usize {
        let tree = self.dwarf.bodies[position].0;
        let root = self.add(tree.map(|tree| (tree, 0)), parent, depth);
        self.nodes[root].body = Some(position);
        self.nodes[root].call = call.and_then(|call| self.dwarf.row(call)).map(|row| row.position);
        let scopes = [(0, root)].into_iter().collect();
        self.instances.push(Instance { tree, depth, root, scopes, visits: Vec::new() });
        self.instances.len() - 1
    }

    /// Gives a piece of code to every scope that it came from.
    fn visit(&mut self, trail: &[u32], bytes: &Range<u32>, view: &'m View) {
        let (mut instance, mut node) = (0, 0);
        for (depth, &offset) in trail.iter().enumerate() {
            if depth > 0 {
                let key = (instance, trail[depth - 1]);
                instance = self.calls.get(&key).copied().unwrap_or_else(|| {
                    let callee = self.dwarf.layout.body_at(offset);
                    let new = self.instantiate(callee, node, depth as u32, Some(key.1));
                    *self.calls.entry(key).or_insert(new)
                });
            }
            self.instances[instance].visits.push(Visit { offset, bytes: bytes.clone(), view });
            node = match self.instances[instance].tree {
                Some(tree) => self.scope(instance, tree, self.dwarf.trees[tree].scope_at(offset)),
                None => self.instances[instance].root,
            };
        }
        while node != 0 {
            extend(&mut self.nodes[node].ranges, bytes);
            node = self.nodes[node].parent;
        }
    }

    /// The node of a scope in an instance, made with those around it if it is new.
    fn scope(&mut self, instance: usize, tree: usize, mut scope: u32) -> usize {
        let mut missing = Vec::new();
        let mut node = loop {
            match self.instances[instance].scopes.get(&scope) {
                Some(&node) => break node,
                None => missing.push(scope),
            }
            scope = self.dwarf.trees[tree].entries[scope as usize].parent;
        };
        for scope in missing.into_iter().rev() {
            node = self.add(Some((tree, scope)), node, self.instances[instance].depth);
            self.instances[instance].scopes.insert(scope, node);
        }
        node
    }

    /// Adds the variables and labels of every scope that has code, and gives the new frame base.
    fn add_members(&mut self, globals: &[Option<u32>]) -> Option<Rendered> {
        let (mut instances, dwarf) = (std::mem::take(&mut self.instances), self.dwarf);
        let mut budget =
            LOOKS_PER_VISIT * instances.iter().map(|it| it.visits.len()).sum::<usize>();
        let (view, mut new_frame_base) = (&View { has_state: true, ..View::default() }, None);
        for Instance { tree, depth, scopes, visits, .. } in &mut instances {
            let Some(number) = *tree else { continue };
            let Tree { entries, frame_base, .. } = &dwarf.trees[number];
            visits.sort_by_key(|visit| visit.offset);
            let (depth, frame_base) = (*depth, *frame_base);
            let mut around =
                Surroundings { view, depth, globals, frame_base, new_frame_base: None };
            if let (0, Some(base)) = (depth, frame_base) {
                let mut views = [view].into_iter().chain(visits.iter().map(|visit| visit.view));
                new_frame_base = views
                    .find_map(|view| Rendered::frame_base(base, Surroundings { view, ..around }));
            }
            around.new_frame_base = new_frame_base.as_ref();
            for (index, entry) in (0..).zip(entries).filter(|(_, entry)| entry.kind == Kind::Member)
            {
                let Some(&parent) = scopes.get(&entry.parent) else { continue };
                let node = self.add(Some((number, index)), parent, depth);
                self.nodes[node].location = match &entry.location {
                    Location::List(list) => Place::of(
                        locate(list, visits, around, &mut budget),
                        &self.nodes[parent].ranges,
                    ),
                    Location::Static(it) => {
                        it.render_static(globals).map_or(Place::Nowhere, Place::Fixed)
                    }
                    Location::None | Location::Constant(..) => Place::Nowhere,
                };
                // A label stays if something of its first line does.
                if let Some(label) = entry.ranges.first() {
                    let line = |offset| {
                        dwarf.row(offset).map(|row| (row.position.file, row.position.line))
                    };
                    let next =
                        visits.get(visits.partition_point(|visit| visit.offset < label.start));
                    let next = next.filter(|next| line(next.offset) == line(label.start));
                    self.nodes[node].ranges.extend(next.map(|next| next.bytes.clone()));
                }
            }
        }
        new_frame_base
    }
}

impl Place {
    fn of(mut list: Locations, scope: &[Range<u32>]) -> Place {
        match &list[..] {
            [] => Place::Nowhere,
            [first, rest @ ..]
                if list.iter().map(|it| &it.0).eq(scope)
                    && rest.iter().all(|it| it.1 == first.1) =>
            {
                Place::Fixed(list.swap_remove(0).1)
            }
            _ => Place::List(list),
        }
    }
}
