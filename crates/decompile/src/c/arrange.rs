//! Searches for the nesting of a graph with the fewest `goto`s and the least repeated code.
//!
//! Compilers thread jumps and copy tests, and which of those to undo depends on what is around. So
//! each change is tried on a sketch, and kept if it lowers the cost.

use super::graph::Graph;
use super::structure::{Choice, Structurer};
use super::syntax::Stmt;
use super::unthread::detours;
use phial_ir::analysis::DomTree;
use phial_ir::{Block, Table};
use rustc_hash::FxHashSet;

/// The sketches of one graph may visit this many nodes in all.
const MAX_VISITS: usize = 60_000;

/// The statements, with a label before each node, and which labels are used.
pub(super) fn arrange(mut graph: Graph) -> (Vec<Stmt>, Table<Block, bool>) {
    graph.join_tests(|_| false);
    let mut best = Trial::new(graph);
    let mut shared = best.graph.clone();
    if shared.share_tests() {
        while shared.share_tests() {}
        shared.join_tests(|_| false);
        best = best.or(Trial::new(shared));
    }
    if best.is_labelled.contains(&true) {
        best.unthread();
        let mut joined = best.graph.clone();
        if joined.join_tests(|block| best.is_labelled[block]) {
            best = best.or(Trial::new(joined));
        }
    }
    let mut structurer = Structurer::new(&best.graph);
    structurer.choices = best.choices;
    let nesting = structurer.nest(false);
    (nesting.stmts, nesting.is_labelled)
}

/// A graph with the best choices that were found for it.
struct Trial {
    graph: Graph,
    choices: FxHashSet<Choice>,
    is_labelled: Table<Block, bool>,
    cost: usize,
}

impl Trial {
    fn new(graph: Graph) -> Trial {
        let mut structurer = Structurer::new(&graph);
        let (mut best, mut tried) = (structurer.nest(true), FxHashSet::default());
        for _ in 0..MAX_VISITS / graph.nodes.len() {
            let Some(&choice) = best.doubts.iter().find(|&&choice| tried.insert(choice)) else {
                break;
            };
            structurer.choices.insert(choice);
            match structurer.nest(true) {
                better if better.cost < best.cost => best = better,
                _ => _ = structurer.choices.remove(&choice),
            }
        }
        Trial { choices: structurer.choices, is_labelled: best.is_labelled, cost: best.cost, graph }
    }

    /// Sends edges to labels back through the tests that they skip, wherever that costs no more.
    /// The last of several such edges may be the one that pays.
    fn unthread(&mut self) {
        let (mut graph, mut cost) = (self.graph.clone(), self.cost);
        let (mut f, mut budget) = (graph.skeleton(), 0..MAX_VISITS / graph.nodes.len());
        let order = DomTree::new(&f).preorder().to_vec();
        for &to in order.iter().filter(|&&to| self.is_labelled[to]) {
            for from in f.preds(to).iter().map(|edge| edge.block).collect::<Vec<_>>() {
                let old = graph.nodes[from].exit.clone();
                for detour in detours(&graph, &f, from, to).into_iter().zip(budget.by_ref()) {
                    if !graph.nodes[from].exit.redirect(to, detour.0) {
                        break;
                    }
                    let mut structurer = Structurer::new(&graph);
                    structurer.choices = self.choices.clone();
                    let new = structurer.nest(true).cost;
                    if new <= cost {
                        (cost, f) = (new, graph.skeleton());
                        break;
                    }
                    graph.nodes[from].exit = old.clone();
                }
            }
        }
        if cost < self.cost {
            graph.join_tests(|_| false);
            *self = Trial::new(graph);
        }
    }

    fn or(self, other: Trial) -> Trial {
        if other.cost < self.cost { other } else { self }
    }
}
