//! Nests Wasm's structured instructions around a layout.
//!
//! Loops and tries have fixed extents. A `block` ends at its target and starts as late as nesting
//! allows; where its first source is a two-way branch it becomes an `if`, and an `if` whose arm
//! jumps over the code after it gains an `else`. One pass over the layout decides all of this, with
//! a stack of the scopes that have ended and are not yet inside another.

use super::Item;
use super::graph::{Graph, NodeId};
use phial_ir::{EntityRef, Function, Op, Region, RegionKind};

/// A place between instructions: `2n` is before node `n`, and `2n + 1` at its terminator.
pub(super) type Place = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Block,
    Loop,
    If,
    Try(Region),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Scope {
    pub kind: Kind,
    pub start: Place,
    /// The node after the first arm, and the node after the whole.
    pub arm_end: NodeId,
    pub end: NodeId,
    /// The next scope inwards with the same start.
    pub inner: Option<u32>,
}

/// The scopes, and for each place the outermost one that starts there.
pub(super) struct Scopes {
    pub all: Vec<Scope>,
    pub outermost: Vec<Option<u32>>,
}

/// What leads to a node from earlier in the layout.
#[derive(Clone, Copy)]
struct Entries {
    count: u32,
    /// The first node that needs a label to get here.
    first: NodeId,
    /// The first node of a `try_table` with a handler here, whose label must lie outside it.
    first_try: NodeId,
}

/// A stretch that no later scope may start inside.
#[derive(Clone, Copy)]
struct Closed {
    start: Place,
    end: NodeId,
    scope: usize,
}

struct Nester<'a> {
    graph: &'a Graph,
    scopes: Scopes,
    closed: Vec<Closed>,
    entries: Vec<Entries>,
    /// Whether a loop, a try or an arm of one starts at each node.
    starts_fixed: Vec<bool>,
}

pub(super) fn structure(f: &Function, graph: &Graph) -> Scopes {
    let exit = graph.exit();
    let none = Entries { count: 0, first: exit, first_try: exit };
    let (mut entries, mut loop_ends) = (vec![none; exit + 1], vec![0; exit]);
    for id in 0..exit {
        let succs = graph.normal_succs(id);
        for (i, &succ) in succs.iter().enumerate() {
            if succ <= id {
                loop_ends[succ] = id + 1;
                continue;
            }
            let can_fall = match graph.nodes[id].op {
                Op::Switch => false,
                Op::Branch => true,
                _ => i + 1 == succs.len(),
            };
            entries[succ].count += 1;
            if succ != id + 1 || !can_fall {
                entries[succ].first = entries[succ].first.min(id);
            }
        }
    }
    let mut fixed = fixed_scopes(f, graph, &loop_ends);
    let mut starts_fixed: Vec<bool> = graph.nodes.iter().map(|node| node.is_catch).collect();
    for scope in &fixed {
        starts_fixed[scope.start / 2] = true;
        if let Kind::Try(region) = scope.kind
            && f.regions[region].kind == RegionKind::TryTable
        {
            for pad in f.regions[region].clauses.iter().filter_map(|clause| clause.pad.expand()) {
                let entry = &mut entries[graph.node_of[pad]];
                entry.count += 1;
                entry.first_try = entry.first_try.min(scope.start / 2);
            }
        }
    }
    // Inner scopes came first, and still do among those that end together.
    fixed.sort_by_key(|scope| scope.end);

    let scopes = Scopes { all: Vec::with_capacity(exit), outermost: vec![None; 2 * exit] };
    let mut nester =
        Nester { graph, scopes, closed: Vec::with_capacity(16), entries, starts_fixed };
    let mut fixed = &fixed[..];
    for id in 1..=exit {
        let ending;
        (ending, fixed) = fixed.split_at(fixed.iter().take_while(|scope| scope.end == id).count());
        nester.end_scopes(id, ending);
    }
    nester.scopes
}

/// The loops and tries, innermost first. A loop grows to hold whatever starts inside it.
fn fixed_scopes(f: &Function, graph: &Graph, loop_ends: &[NodeId]) -> Vec<Scope> {
    let mut tries = try_scopes(f, graph);
    let mut scopes = Vec::new();
    let mut outermost: Vec<Scope> = Vec::new();
    let mut add = |outermost: &mut Vec<Scope>, mut scope: Scope| {
        while let Some(inner) = outermost.pop_if(|inner| inner.start < 2 * scope.end) {
            scope.end = scope.end.max(inner.end);
        }
        if scope.kind == Kind::Loop {
            scope.arm_end = scope.end;
        }
        outermost.push(scope);
        scopes.push(scope);
    };
    for id in (0..graph.exit()).rev() {
        let (start, end) = (2 * id, loop_ends[id]);
        let mut cycle =
            (end != 0).then_some(Scope { kind: Kind::Loop, start, arm_end: end, end, inner: None });
        while let Some(scope) = tries.pop_if(|scope| scope.start == start) {
            if let Some(cycle) = cycle.take_if(|cycle| cycle.end <= scope.arm_end) {
                add(&mut outermost, cycle);
            }
            add(&mut outermost, scope);
        }
        cycle.into_iter().for_each(|cycle| add(&mut outermost, cycle));
    }
    scopes
}

/// The tries, ordered by their start and then from the outside in.
fn try_scopes(f: &Function, graph: &Graph) -> Vec<Scope> {
    if f.regions.is_empty() {
        return Vec::new();
    }
    let empty = (NodeId::MAX, 0);
    let (mut extents, mut catch_ends) = (vec![empty; f.regions.len()], vec![0; f.regions.len()]);
    let grow = |extent: &mut (NodeId, NodeId), (start, end)| {
        *extent = (extent.0.min(start), extent.1.max(end))
    };
    for (id, node) in graph.nodes.iter().enumerate() {
        node.region
            .expand()
            .into_iter()
            .for_each(|region| grow(&mut extents[region.index()], (id, id + 1)));
    }
    let mut scopes = Vec::new();
    for (region, data) in f.regions.iter().rev() {
        let (start, arm_end) = extents[region.index()];
        if (start, arm_end) == empty {
            continue;
        }
        if let RegionKind::Catch(body) = data.kind {
            catch_ends[body.index()] = arm_end.max(catch_ends[body.index()]);
        } else {
            let end = arm_end.max(catch_ends[region.index()]);
            scopes.push(Scope {
                kind: Kind::Try(region),
                start: 2 * start,
                arm_end,
                end,
                inner: None,
            });
        }
        data.parent
            .expand()
            .into_iter()
            .for_each(|parent| grow(&mut extents[parent.index()], (start, arm_end)));
    }
    scopes.reverse();
    scopes.sort_by_key(|scope| scope.start);
    scopes
}

impl Nester<'_> {
    /// Ends the fixed scopes that end before node `id`, and makes a label for it if one is needed.
    fn end_scopes(&mut self, id: NodeId, mut fixed: &[Scope]) {
        let Entries { first, first_try, .. } = self.entries[id];
        // The function's own label serves the exit.
        let mut unlabelled = first < id && id != self.graph.exit();
        loop {
            // A scope that ends here and starts after `floor` nests in the next fixed one. The arms
            // of a legacy `try` are not scopes, so nothing starts in one that has several.
            let floor = fixed.first().map_or(0, |s| if s.arm_end == id { s.start } else { 2 * id });
            if id != self.graph.exit() {
                unlabelled &= !self.add_elses(id, floor, first);
                if unlabelled && 2 * first >= floor && self.can_be_if(first, id) {
                    self.add(Scope {
                        kind: Kind::If,
                        start: 2 * first + 1,
                        arm_end: id,
                        end: id,
                        inner: None,
                    });
                    unlabelled = false;
                }
            }
            let Some((&scope, rest)) = fixed.split_first() else { break };
            self.add(scope);
            unlabelled &= scope.kind == Kind::Loop || 2 * first < scope.start;
            fixed = rest;
        }
        if unlabelled || (first_try < id && id != self.graph.exit()) {
            let start = self.block_start(if unlabelled { first.min(first_try) } else { first_try });
            self.add(Scope { kind: Kind::Block, start, arm_end: id, end: id, inner: None });
        }
    }

    fn add(&mut self, mut scope: Scope) {
        let index = self.scopes.all.len();
        scope.inner = self.scopes.outermost[scope.start].replace(index as u32);
        self.scopes.all.push(scope);
        self.close(index);
    }

    fn close(&mut self, index: usize) {
        let Scope { start, end, .. } = self.scopes.all[index];
        self.closed.truncate(self.closed.partition_point(|closed| closed.start < start));
        self.closed.push(Closed { start, end, scope: index });
    }

    /// The closed stretch that holds `place` strictly inside it.
    fn straddling(&self, place: Place) -> Option<Closed> {
        let before = self.closed.partition_point(|closed| closed.start < place);
        self.closed[..before].last().copied().filter(|closed| 2 * closed.end > place)
    }

    fn can_be_if(&self, source: NodeId, target: NodeId) -> bool {
        self.graph.nodes[source].op == Op::Branch
            && self.graph.succs(source).contains(&(source + 1))
            && target > source + 1
            && self.straddling(2 * source + 1).is_none()
    }

    /// Gives an `else` that ends at `target` to the ifs after `floor` that hold a source of it. Says
    /// whether one of them holds `first`, and so provides the label.
    fn add_elses(&mut self, target: NodeId, floor: Place, first: NodeId) -> bool {
        let mut i = self.closed.len();
        while first < target
            && i > 0
            && self.closed[i - 1].start > floor
            && self.closed[i - 1].end > first
        {
            i -= 1;
            let Closed { start, end, scope: index } = self.closed[i];
            let scope = self.scopes.all[index];
            let holds_first = start < 2 * first;
            if scope.kind == Kind::If
                && scope.arm_end == end
                && end < target
                && self.entries[end].count == 1
                && (holds_first || self.graph.normal_succs(end - 1).contains(&target))
            {
                self.scopes.all[index].end = target;
                self.close(index);
                if holds_first {
                    return true;
                }
            }
        }
        false
    }

    /// The latest place for a block to start that holds node `source`.
    fn block_start(&self, mut source: NodeId) -> Place {
        loop {
            let node = &self.graph.nodes[source];
            // A value that arrives on the stack can stay there only if no scope opens first.
            let uses_input = matches!(
                (node.entry.last(), self.graph.code(source).first()),
                (Some(Item::Set(a)), Some(Item::Get(b))) if a == b
            );
            source = match self.straddling(2 * source) {
                Some(closed) => closed.start / 2,
                None if uses_input && !self.starts_fixed[source] => source - 1,
                None => return 2 * source,
            };
        }
    }
}
