//! Turns a graph of statements into nested ones.
//!
//! It walks the dominator tree, as in Ramsey, "Beyond Relooper" (2022). A node with one way in is
//! written where that edge is. A node where paths join follows the statement of its dominator, and
//! each loop and switch picks the one that `break` leads to. Any other edge is a `goto`, unless a
//! few statements would take it to somewhere that needs none. Irreducible graphs need nothing more.

mod follow;
mod nested;
mod switch;

pub(super) use nested::Sketch;

use super::graph::{Exit, Graph, Node};
use super::syntax::Expr;
use nested::{Nested, Step};
use phial_ir::analysis::{DomTree, Groups, Loops};
use phial_ir::{Block, Function, Table};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// What would be nested deeper goes to the end of the function, behind a `goto`. C promises 127
/// levels, and this bounds every recursion over statements.
const MAX_DEPTH: u32 = 100;
/// How many lines may be repeated to save a `goto`.
const GOTO_COST: usize = 10;
/// An arm with more lines than this is not nested if the other can leave at once.
const MAX_NESTED: usize = 12;

type Blocks = SmallVec<[Block; 4]>;

/// Where control goes without a `goto`.
#[derive(Clone, Copy, Default)]
struct Around {
    /// By running off the end; `None` is the end of the function.
    next: Option<Block>,
    on_break: Option<Block>,
    on_continue: Option<Block>,
    depth: u32,
}

pub(super) struct Structurer<'a> {
    graph: &'a Graph,
    f: Function,
    doms: DomTree,
    loops: Loops,
    exits: Groups<Block>,
    /// The edges into each node that do not close a loop.
    entries: Table<Block, u32>,
    /// The lines of each node and of all that it dominates.
    weights: Table<Block, usize>,
    pub choices: FxHashSet<Choice>,
    /// The nodes that a loop or a switch has found a place for.
    is_claimed: Table<Block, bool>,
    is_written: Table<Block, bool>,
    is_labelled: Table<Block, bool>,
    /// The targets of the `goto`s.
    wanted: Vec<Block>,
    /// Choices, each with a node whose label it may save.
    doubts: Vec<(Choice, Block)>,
    cost: usize,
}

/// The nested statements of a graph.
pub(super) struct Nesting<N> {
    /// With a label before each node.
    pub stmts: N,
    /// Which labels are used.
    pub is_labelled: Table<Block, bool>,
    /// Its lines, with [`GOTO_COST`] more for each `goto`.
    pub cost: usize,
    /// The choices that may lower the cost.
    pub doubts: Vec<Choice>,
}

/// A departure from the rules, for one node.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Choice {
    /// It is copied to each edge, so that what comes after it can be reached by running off an end.
    Dissolve(Block),
    /// It comes after the other joins of its dominator.
    Postpone(Block),
    /// It is where `break` leads. For a header: `break` leads to what follows the loop anyway.
    Follow(Block),
}

impl<'a> Structurer<'a> {
    pub fn new(graph: &'a Graph) -> Structurer<'a> {
        let f = graph.skeleton();
        let doms = DomTree::new(&f);
        let (mut entries, mut weights) = (f.block_table(0), f.block_table(0));
        for &block in doms.preorder().iter().rev() {
            let enters = |from: Block| doms.is_reachable(from) && !doms.dominates(block, from);
            entries[block] = f.preds(block).iter().filter(|edge| enters(edge.block)).count() as u32;
            weights[block] += graph[block].lines();
            if let Some(parent) = doms.idom(block) {
                weights[parent] += weights[block];
            }
        }
        let loops = Loops::new(&f, &doms);
        let exits = follow::exits(&f, &doms, &loops);
        let (choices, is_claimed, is_written, is_labelled, wanted, doubts, cost) =
            Default::default();
        Structurer {
            graph,
            f,
            doms,
            loops,
            exits,
            entries,
            weights,
            choices,
            is_claimed,
            is_written,
            is_labelled,
            wanted,
            doubts,
            cost,
        }
    }

    /// Nests the graph.
    pub fn nest<N: Nested>(&mut self) -> Nesting<N> {
        [self.is_claimed, self.is_written, self.is_labelled] =
            [(); 3].map(|()| self.f.block_table(false));
        self.wanted.push(Block::ENTRY);
        self.cost = 0;
        let mut stmts = N::default();
        while let Some(block) = self.wanted.pop() {
            if !self.is_written[block] {
                stmts.add_all(self.region(block, Around::default(), false));
            }
        }
        let is_labelled = std::mem::take(&mut self.is_labelled);
        let doubts =
            self.doubts.drain(..).filter(|(_, later)| is_labelled[*later]).map(|doubt| doubt.0);
        let doubts = doubts.collect();
        Nesting { stmts, is_labelled, cost: self.cost, doubts }
    }

    /// Applies the choices to the nodes that follow a statement, and notes the others that there are.
    fn choose(&mut self, joins: &mut Blocks, next: Option<Block>) {
        joins.retain(|&mut join| !self.choices.contains(&Choice::Dissolve(join)));
        joins.sort_by_key(|&join| self.choices.contains(&Choice::Postpone(join)));
        for (i, &join) in joins.iter().enumerate() {
            for later in joins[i + 1..].iter().copied().chain(next).take(2) {
                self.doubts.extend(
                    (self.weights[join] <= GOTO_COST).then_some((Choice::Dissolve(join), later)),
                );
                self.doubts
                    .extend((Some(later) != next).then_some((Choice::Postpone(join), later)));
            }
        }
    }

    /// Writes a node and all that it dominates. `is_inside` says that its own loop is open already.
    fn region<N: Nested>(&mut self, start: Block, around: Around, is_inside: bool) -> N {
        let around = Around { depth: around.depth + 1, ..around };
        let (mut out, mut pending) = (N::default(), Blocks::from_slice(&[start]));
        while let Some(block) = pending.pop() {
            let next = |pending: &[Block]| pending.last().copied().or(around.next);
            if !(is_inside && block == start) {
                // Every edge into it may have been given a copy.
                if !out.falls_through() && !self.is_labelled[block] {
                    continue;
                }
                if self.loops.is_header(block) && around.depth > MAX_DEPTH {
                    out.add_all(self.jump(block, Around::default()));
                    continue;
                }
                self.is_written[block] = true;
                out.add(Step::Label(block));
                if self.loops.is_header(block) {
                    let after = self.after_loop(block, next(&pending));
                    pending.extend(after.into_iter().rev());
                    let (on_break, header) = (next(&pending), Some(block));
                    let inner = Around { next: header, on_break, on_continue: header, ..around };
                    let body = self.region(block, inner, true);
                    out.add_loop(body);
                    continue;
                }
            }
            let node = &self.graph[block];
            out.add_node(node);
            self.cost += node.lines();
            let joins = match node.exit {
                Exit::Stop => Blocks::new(),
                Exit::Switch(..) => self.after_switch(block, next(&pending)),
                _ => {
                    let mut joins = self.joins(block);
                    if !joins.is_empty() {
                        self.choose(&mut joins, next(&pending));
                    }
                    joins
                }
            };
            joins.iter().rev().for_each(|&join| pending.push(join));
            let around = Around { next: next(&pending), ..around };
            let onward = match &node.exit {
                Exit::Stop => None,
                Exit::Goto(target) => Some(*target),
                Exit::If(test, then, otherwise) => {
                    self.branch(test, [*then, *otherwise], around, &mut out)
                }
                Exit::Switch(..) => {
                    self.switch(block, around, &mut out);
                    None
                }
            };
            match onward {
                Some(target) if self.is_inline(target) => pending.push(target),
                Some(target) => out.add_all(self.jump(target, around)),
                None => {}
            }
        }
        out
    }

    /// Whether an edge is the only way into its target, which is then written in its place.
    fn is_inline(&self, target: Block) -> bool {
        self.entries[target] == 1 && !self.is_claimed[target] && !self.is_written[target]
    }

    fn free_children(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        self.doms.children(block).filter(|&child| !self.is_claimed[child])
    }

    fn joins(&self, block: Block) -> Blocks {
        self.free_children(block).filter(|&child| self.entries[child] > 1).collect()
    }

    fn arm<N: Nested>(&mut self, target: Block, around: Around) -> N {
        match self.is_inline(target) && around.depth < MAX_DEPTH {
            true => self.region(target, around, false),
            false => self.jump(target, around),
        }
    }

    /// Writes an `if`. If its shorter arm leaves, gives the other, which needs no nesting.
    fn branch<N: Nested>(
        &mut self,
        test: &Expr,
        targets: [Block; 2],
        around: Around,
        out: &mut N,
    ) -> Option<Block> {
        let weight = |&target: &Block| match self.is_inline(target) {
            true => 2 + self.weights[target],
            false => usize::from(Some(target) == around.next),
        };
        let first = usize::from(weight(&targets[1]) < weight(&targets[0]));
        let leading_to = |arm: usize| if arm == 0 { test.clone() } else { test.clone().negated() };
        let mut short: N = self.arm(targets[first], around);
        // A short way out saves a long arm from being nested.
        let exit = around.next.map(|next| &self.graph[next]);
        if short.falls_through()
            && short.count() < 4
            && self.is_inline(targets[1 - first])
            && self.weights[targets[1 - first]] > MAX_NESTED
        {
            match exit {
                Some(node @ Node { stmts, exit: Exit::Stop }) if stmts.len() == 1 => {
                    short.add_node(node)
                }
                _ if around.next == around.on_continue && exit.is_some() && short.count() == 0 => {
                    short.add(Step::Continue)
                }
                _ => {}
            }
        }
        if !short.falls_through() {
            out.add_if(|| leading_to(first), short, N::default());
            return Some(targets[1 - first]);
        }
        let long = self.arm(targets[1 - first], around);
        match targets[first] < targets[1 - first] {
            true => out.add_if(|| leading_to(first), short, long),
            false => out.add_if(|| leading_to(1 - first), long, short),
        }
        None
    }

    fn jump<N: Nested>(&mut self, target: Block, around: Around) -> N {
        let mut budget = GOTO_COST;
        let copy = self.copy(target, around, &mut budget);
        self.cost += if copy.is_some() { GOTO_COST - budget } else { GOTO_COST + 1 };
        copy.unwrap_or_else(|| {
            self.is_labelled[target] = true;
            self.wanted.push(target);
            N::of(Step::Goto(target))
        })
    }

    /// Statements that do what going to `target` does, with no `goto` and within a budget of lines.
    fn copy<N: Nested>(&self, target: Block, around: Around, budget: &mut usize) -> Option<N> {
        match Some(target) {
            it if it == around.next => return Some(N::default()),
            it if it == around.on_break => return Some(N::of(Step::Break)),
            it if it == around.on_continue => return Some(N::of(Step::Continue)),
            _ if self.loops.is_header(target) => return None,
            _ => {}
        }
        let node = &self.graph[target];
        *budget = budget.checked_sub(node.lines().max(1))?;
        let mut stmts = N::default();
        stmts.add_node(node);
        match &node.exit {
            Exit::Stop => {}
            Exit::Goto(next) => stmts.add_all(self.copy(*next, around, budget)?),
            Exit::If(test, then, otherwise) => {
                let (then, otherwise) =
                    (self.copy(*then, around, budget)?, self.copy(*otherwise, around, budget)?);
                stmts.add_if(|| test.clone(), then, otherwise);
            }
            Exit::Switch(..) => return None,
        }
        Some(stmts)
    }
}
