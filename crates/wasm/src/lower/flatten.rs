//! Writes the nodes and scopes as one sequence, with a branch for each edge that cannot fall through.

use super::Item;
use super::graph::{Graph, NodeId};
use super::structure::{Kind, Place, Scope, Scopes};
use crate::code::{BlockType, Catch};
use crate::module::Module;
use phial_ir::{EntityRef, Function, Op, Region, RegionKind, Type};

/// A function's stack code, without its final `end`.
#[derive(Default)]
pub(super) struct Flat {
    pub items: Vec<Item>,
    pub label_lists: Vec<Vec<u32>>,
    pub catch_lists: Vec<Vec<Catch>>,
    /// The first item of each node, if the body is to have marks.
    pub starts: Vec<u32>,
}

/// A scope that has begun.
struct Open {
    scope: Scope,
    /// The node that control reaches when it leaves the scope's end.
    after: NodeId,
    /// The target that this scope's label serves, and the scope that served it before.
    shadowed: (usize, u32),
}

struct Flattener<'a> {
    module: &'a Module<'a>,
    f: &'a mut Function,
    graph: &'a Graph,
    scopes: &'a Scopes,
    out: Flat,
    open: Vec<Open>,
    /// For each node `n`, the level of the innermost scope whose label leads there: at `2n` from
    /// before it, and at `2n + 1` from its loop. The function's own label is level 0.
    levels: Vec<u32>,
    /// The level of each region's `try`.
    try_levels: Vec<u32>,
}

pub(super) fn flatten(
    module: &Module<'_>,
    f: &mut Function,
    graph: &Graph,
    scopes: &Scopes,
) -> Flat {
    let items = Vec::with_capacity(graph.items.len() + 4 * graph.exit());
    let (levels, try_levels) = (vec![0; 2 * graph.exit() + 2], vec![0; f.regions.len()]);
    let out = Flat { items, ..Flat::default() };
    let mut flattener = Flattener {
        module,
        f,
        graph,
        scopes,
        out,
        open: Vec::with_capacity(16),
        levels,
        try_levels,
    };
    for id in 0..graph.exit() {
        if module.inlinings.is_some() {
            flattener.out.starts.push(flattener.out.items.len() as u32);
        }
        graph.nodes[id].entry.iter().for_each(|&item| flattener.out.items.push(item));
        flattener.begin_scopes(2 * id);
        flattener.out.items.extend_from_slice(graph.code(id));
        flattener.terminator(id);
        flattener.end_scopes(id + 1);
    }
    flattener.out
}

impl Flattener<'_> {
    /// Whether node `id` starts a later arm of the innermost scope.
    fn starts_arm(&self, id: NodeId) -> bool {
        self.open.last().is_some_and(|Open { scope, .. }| {
            id < scope.end
                && (id == scope.arm_end || self.graph.nodes[id].is_catch && id > scope.arm_end)
        })
    }

    /// Where control goes when it runs off the code before node `id`, in the innermost scope.
    fn falls_to(&self, id: NodeId) -> NodeId {
        match self.open.last() {
            Some(open) if open.scope.end == id || self.starts_arm(id) => open.after,
            _ => id,
        }
    }

    /// The types that control must bring to `target`.
    fn inputs(&self, target: NodeId) -> &[Type] {
        self.graph.nodes.get(target).map_or(&self.f.results[..], |node| &node.inputs)
    }

    /// The type of a scope that control leaves for `target`, if it can be written.
    fn block_type(&self, target: NodeId) -> Option<BlockType> {
        let inputs = self.inputs(target);
        match *inputs {
            [] => Some(BlockType::Empty),
            [ty] => Some(BlockType::Value(ty)),
            _ if target == self.graph.exit() => None,
            _ => Some(BlockType::Func(self.module.pad_types[inputs])),
        }
    }

    fn depth(&self, level: u32) -> u32 {
        self.open.len() as u32 - level
    }

    fn label(&self, from: NodeId, target: NodeId) -> u32 {
        match target == self.graph.exit() {
            // A scope that ends the function may not have its type.
            true if self.f.results.len() > 1 => self.depth(0),
            _ => self.depth(self.levels[2 * target + usize::from(target <= from)]),
        }
    }

    fn begin_scopes(&mut self, place: Place) {
        let mut next = self.scopes.outermost[place];
        while let Some(index) = next {
            let scope = self.scopes.all[index as usize];
            let after = self.falls_to(scope.end);
            let ty = self.block_type(after).unwrap_or(BlockType::Empty);
            let item = match scope.kind {
                Kind::Block => Item::Block(ty),
                Kind::Loop => Item::Loop(ty),
                Kind::If => Item::If(ty),
                Kind::Try(region) => self.begin_try(region, ty),
            };
            self.out.items.push(item);
            let target = if scope.kind == Kind::Loop { place + 1 } else { 2 * after };
            let before = std::mem::replace(&mut self.levels[target], self.open.len() as u32 + 1);
            self.open.push(Open { scope, after, shadowed: (target, before) });
            next = scope.inner;
        }
    }

    fn begin_try(&mut self, region: Region, ty: BlockType) -> Item {
        self.try_levels[region.index()] = self.open.len() as u32 + 1;
        if self.f.regions[region].kind != RegionKind::TryTable {
            return Item::Try(ty);
        }
        let catch = |clause: &phial_ir::Clause| {
            let label = self.label(0, self.graph.node_of[clause.pad.expand()?]);
            Some(Catch { tag: clause.tag, with_ref: clause.with_ref, label })
        };
        let catches = self.f.regions[region].clauses.iter().filter_map(catch).collect();
        self.out.catch_lists.push(catches);
        Item::TryTable(ty, self.out.catch_lists.len() as u32 - 1)
    }

    /// The label of the `try` that a region is an arm of.
    fn try_label(&self, region: Option<Region>) -> u32 {
        self.depth(region.map_or(0, |region| match self.f.regions[region].kind {
            RegionKind::Catch(body) => self.try_levels[body.index()],
            _ => self.try_levels[region.index()],
        }))
    }

    /// Ends the scopes, and then any arm, that end before node `id`.
    fn end_scopes(&mut self, id: NodeId) {
        let mut is_untyped = false;
        while let Some(Open { scope, after, shadowed }) =
            self.open.pop_if(|open| open.scope.end == id)
        {
            self.levels[shadowed.0] = shadowed.1;
            is_untyped = self.block_type(after).is_none();
            self.out.items.push(match scope.kind {
                Kind::Try(region) if let RegionKind::Delegate(to) = self.f.regions[region].kind => {
                    Item::Delegate(self.try_label(to))
                }
                _ => Item::End,
            });
        }
        if id == self.graph.exit() && is_untyped {
            self.out.items.push(Item::Unreachable);
        } else if self.starts_arm(id) {
            self.out.items.push(match self.open[self.open.len() - 1].scope.kind {
                Kind::Try(region) => {
                    let mut clauses = self.f.regions[region].clauses.iter();
                    let own = clauses
                        .find(|c| c.pad.expand().is_some_and(|pad| self.graph.node_of[pad] == id));
                    Item::Catch(own.expect("an arm starts with its pad").tag)
                }
                _ => Item::Else,
            });
        }
    }

    fn terminator(&mut self, id: NodeId) {
        let (node, succs) = (&self.graph.nodes[id], self.graph.succs(id));
        let (terminator, exit) = (node.terminator, self.graph.exit());
        match node.op {
            Op::Jump => self.go(id, succs[0]),
            Op::Return => self.go(id, exit),
            Op::Branch => self.branch(id, succs[0], succs[1]),
            Op::Switch => {
                let cases = &self.f.case_tables[self.f[terminator].imm as usize];
                let mut labels: Vec<u32> =
                    cases.iter().map(|&case| self.label(id, succs[case as usize])).collect();
                // The default covers the last cases that agree with it.
                while let [.., last, default] = labels[..]
                    && last == default
                {
                    labels.pop();
                }
                self.out.items.push(Item::BrTable(self.out.label_lists.len() as u32));
                self.out.label_lists.push(labels);
            }
            Op::BrOnNull | Op::BrOnNonNull | Op::BrOnCast | Op::BrOnCastFail => {
                self.out.items.push(Item::BrOn(terminator, self.label(id, succs[0])));
                self.go(id, succs[1]);
            }
            Op::Invoke | Op::InvokeIndirect | Op::InvokeRef => {
                self.out.items.push(Item::Invoke(terminator, self.inputs(succs[0]).len() as u32));
                self.go(id, succs[0]);
            }
            Op::Rethrow => {
                let arm = Region::from_u32(self.f[terminator].index());
                self.out.items.push(Item::Rethrow(self.try_label(Some(arm))));
            }
            _ => self.out.items.push(Item::Inst(terminator)),
        }
    }

    fn falls(&self, id: NodeId, target: NodeId) -> bool {
        let is_exit = target == self.graph.exit();
        target == self.falls_to(id + 1)
            && (!is_exit || self.open.is_empty() || self.f.results.len() < 2)
    }

    /// Goes from the end of node `id` to `target`.
    fn go(&mut self, id: NodeId, target: NodeId) {
        if !self.falls(id, target) {
            let is_exit = target == self.graph.exit();
            self.out.items.push(if is_exit {
                Item::Return
            } else {
                Item::Br(self.label(id, target))
            });
        }
    }

    fn branch(&mut self, id: NodeId, mut then: NodeId, mut otherwise: NodeId) {
        if then == otherwise {
            self.out.items.push(Item::Drop);
            return self.go(id, then);
        }
        let is_if = self.scopes.outermost[2 * id + 1].is_some();
        let inverted = if is_if { then != id + 1 } else { self.falls(id, then) };
        if inverted {
            (then, otherwise) = (otherwise, then);
            self.f[self.graph.nodes[id].terminator].invert_hint();
            match self.out.items.last() {
                Some(&Item::Inst(test)) if let Some(negated) = self.f[test].op.info().negated => {
                    self.f[test].op = negated;
                }
                _ => self.out.items.push(Item::Eqz),
            }
        }
        if is_if {
            self.begin_scopes(2 * id + 1);
        } else {
            self.out.items.push(Item::BrIf(self.label(id, then)));
            self.go(id, otherwise);
        }
    }
}
