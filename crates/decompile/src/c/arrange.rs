//! Searches for the nesting of a graph with the fewest `goto`s and the least repeated code.
//!
//! Compilers thread jumps and copy tests, and which of those to undo depends on what is around. So
//! each change is tried on a sketch, and kept if it lowers the cost.

use super::graph::{Exit, Graph};
use super::structure::{Choice, Sketch, Structurer};
use super::syntax::Stmt;
use super::unthread::{Threads, temporaries};
use phial_ir::{Block, Table};
use rustc_hash::FxHashSet;

/// The sketches of one graph may visit this many nodes in all.
const MAX_VISITS: usize = 200_000;

/// The statements, with a label before each node, and which labels are used.
pub(super) fn arrange(mut graph: Graph) -> (Vec<Stmt>, Table<Block, bool>) {
    graph.skip_empty_nodes();
    graph.join_tests(|_| false);
    let mut best = Trial::new(graph);
    let mut shared = best.graph.clone();
    if shared.share_tests() {
        while shared.share_tests() {}
        shared.join_tests(|_| false);
        best = best.or(Trial::new(shared));
    }
    for is_greedy in [true, false, false] {
        match best.unthreaded(is_greedy).filter(|other| other.cost < best.cost) {
            Some(other) => best = other,
            None if is_greedy => {}
            // Another round would try the same again.
            None => break,
        }
    }
    if best.is_labelled.contains(&true) {
        let mut joined = best.graph.clone();
        if joined.join_tests(|block| best.is_labelled[block]) {
            best = best.or(Trial::new(joined));
        }
    }
    let mut structurer = Structurer::new(&best.graph);
    structurer.choices = best.choices;
    let nesting = structurer.nest();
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
        let (mut best, mut tried) = (structurer.nest::<Sketch>(), FxHashSet::default());
        for _ in 0..MAX_VISITS / graph.nodes.len() {
            let Some(&choice) = best.doubts.iter().find(|&&choice| tried.insert(choice)) else {
                break;
            };
            structurer.choices.insert(choice);
            match structurer.nest::<Sketch>() {
                better if better.cost < best.cost => best = better,
                _ => _ = structurer.choices.remove(&choice),
            }
        }
        Trial { choices: structurer.choices, is_labelled: best.is_labelled, cost: best.cost, graph }
    }

    /// Sends edges back through the tests that they skip: each where that costs no more, or else
    /// all of them, since it may take several to pay.
    fn unthreaded(&self, is_greedy: bool) -> Option<Trial> {
        self.is_labelled.contains(&true).then_some(())?;
        let (mut graph, mut cost, mut changed) = (self.graph.clone(), self.cost, false);
        let temporaries = temporaries(&self.graph);
        let (mut threads, mut budget) = (Threads::new(&graph), 0..MAX_VISITS / graph.nodes.len());
        for to in threads.doms.preorder().to_vec() {
            let sources: Vec<Block> = threads.f.preds(to).iter().map(|edge| edge.block).collect();
            for &from in sources.iter().filter(|_| sources.len() > 1) {
                // A loop's own back edge skips nothing, whatever is known on it.
                let is_latch = threads.doms.dominates(to, from);
                if is_latch || matches!(graph[from].exit, Exit::Switch(..)) || budget.is_empty() {
                    continue;
                }
                let old = graph.nodes[from].clone();
                for (detour, _) in
                    threads.detours(&graph, &temporaries, from, to).into_iter().zip(budget.by_ref())
                {
                    if !graph.redirect(from, to, detour) {
                        break;
                    }
                    let sketch = || {
                        let mut structurer = Structurer::new(&graph);
                        structurer.choices = self.choices.clone();
                        structurer.nest::<Sketch>().cost
                    };
                    if let Some(new) = Some(if is_greedy { cost } else { sketch() })
                        .filter(|&new| new < cost + usize::from(is_greedy || self.is_labelled[to]))
                    {
                        (cost, threads, changed) = (new, Threads::new(&graph), true);
                        break;
                    }
                    graph.nodes[from] = old.clone();
                }
            }
        }
        changed.then(|| {
            graph.join_tests(|_| false);
            Trial::new(graph)
        })
    }

    fn or(self, other: Trial) -> Trial {
        if other.cost < self.cost { other } else { self }
    }
}
