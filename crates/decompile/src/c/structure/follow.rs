//! Chooses what follows a loop or a switch, which is where `break` leads.

use super::{Around, Blocks, Choice, MAX_DEPTH, Sketch, Structurer};
use crate::c::graph::Exit;
use phial_ir::analysis::{DomTree, Groups, Loops};
use phial_ir::{Block, Function};
use rustc_hash::FxHashSet;

/// A node that is this quickly copied does not compete for a place.
const MAX_CHEAP: usize = 3;
/// An exit from a loop with more lines than this is not written inside it.
const MAX_INNER_EXIT: usize = 8;

/// For each loop, the nodes outside it whose dominator is inside, in the dominator tree's order.
pub(super) fn exits(f: &Function, doms: &DomTree, loops: &Loops) -> Groups<Block> {
    let mut pairs = Vec::new();
    for &block in &doms.preorder()[1..] {
        let own = if loops.is_header(block) { loops.parent(block) } else { loops.innermost(block) };
        let around = doms.idom(block).and_then(|above| loops.innermost(above));
        let left =
            std::iter::successors(around, |&inner| loops.parent(inner)).take(MAX_DEPTH as usize);
        pairs.extend(
            left.take_while(|&header| Some(header) != own).map(|header| (header.as_u32(), block)),
        );
    }
    Groups::new(f.block_count(), &pairs)
}

impl Structurer<'_> {
    /// How many `goto`s it would take to reach `target` from the nodes that `is_counted` picks.
    fn demand(&self, target: Block, is_counted: impl Fn(Block) -> bool) -> usize {
        let is_cheap =
            self.copy::<Sketch>(target, Around::default(), &mut MAX_CHEAP.clone()).is_some();
        let sources = self.f.preds(target).iter().map(|edge| edge.block);
        let count =
            sources.filter(|&from| self.doms.is_reachable(from) && is_counted(from)).count();
        if is_cheap { count.min(1) } else { 2 * count }
    }

    /// Of the `joins` of a loop or a switch, the first that follows it: the one with the most edges
    /// from inside. Gives their number if `next` has more.
    fn follower(&self, head: Block, joins: &[Block], next: Option<Block>) -> usize {
        let enters = |join: Block| move |from: Block| !self.doms.dominates(join, from);
        let best = (0..joins.len()).max_by_key(|&i| self.demand(joins[i], enters(joins[i])));
        let Some(best) = best else { return 0 };
        let limit = self.doms.position(joins[best]);
        let is_inside =
            |from: Block| self.doms.dominates(head, from) && self.doms.position(from) < limit;
        let skips = next.map_or(0, |next| self.demand(next, is_inside));
        if skips > self.demand(joins[best], enters(joins[best])) { joins.len() } else { best }
    }

    /// Claims the nodes that follow a loop.
    pub(super) fn after_loop(&mut self, header: Block, next: Option<Block>) -> Blocks {
        let exits = self.exits.get(header.as_u32()).iter().copied();
        let exits: Blocks = exits.filter(|&exit| !self.is_claimed[exit]).collect();
        let joins: Blocks = exits.iter().copied().filter(|&exit| self.entries[exit] > 1).collect();
        let is_costly = |&join: &Block| self.demand(join, |_| true) > 1;
        let mut after = Blocks::from_slice(&joins[self.follower(header, &joins, next)..]);
        // `first`, and the joins that come later.
        let from = |first: Block| {
            let is_later = |&join: &Block| self.doms.position(join) > self.doms.position(first);
            [first].into_iter().chain(joins.iter().copied().filter(is_later)).collect()
        };
        if !joins.iter().any(is_costly) {
            // With no join to reach, the loop's own test should be the one that ends it.
            let ways = |exit: Block| {
                next.map_or(0, |next| {
                    self.demand(next, |from| {
                        self.doms.dominates(header, from) && !self.doms.dominates(exit, from)
                    })
                })
            };
            let rank = |&exit: &Block| {
                let sources = || self.f.preds(exit).iter().map(|edge| edge.block);
                let is_first =
                    sources().any(|from| from == header) && self.graph[header].stmts.is_empty();
                let is_last = sources()
                    .any(|from| self.f.succs(from).iter().any(|edge| edge.block == header));
                let weight = self.weights[exit];
                (if weight > MAX_INNER_EXIT { weight } else { 0 }, is_first, is_last, weight)
            };
            let best = exits.iter().copied().filter(|&exit| ways(exit) <= 1).max_by_key(rank);
            after = best.map(from).unwrap_or_default();
        }
        if let Some(&chosen) =
            exits.iter().find(|&&exit| self.choices.contains(&Choice::Follow(exit)))
        {
            after = from(chosen);
        } else if self.choices.contains(&Choice::Follow(header)) {
            after.clear();
        }
        self.doubts.extend(joins.iter().map(|&join| (Choice::Follow(join), join)));
        self.doubts.extend(next.map(|next| (Choice::Follow(header), next)));
        after.iter().for_each(|&block| self.is_claimed[block] = true);
        after
    }

    /// Claims the nodes that follow a switch.
    pub(super) fn after_switch(&mut self, block: Block, next: Option<Block>) -> Blocks {
        let joins = self.joins(block);
        let Exit::Switch(_, targets) = &self.graph[block].exit else { return joins };
        let mut is_case = FxHashSet::from_iter(targets.iter().map(|target| target.0));
        // A case that one other falls into is no better outside.
        let candidates: Blocks = joins
            .into_iter()
            .filter(|join| !is_case.contains(join) || self.entries[*join] > 2)
            .collect();
        let chosen =
            candidates.iter().position(|&join| self.choices.contains(&Choice::Follow(join)));
        let after =
            &candidates[chosen.unwrap_or_else(|| self.follower(block, &candidates, next))..];
        self.doubts.extend(candidates.iter().map(|&join| (Choice::Follow(join), join)));
        after.first().map(|first| is_case.remove(first));
        let after: Blocks = after.iter().copied().filter(|join| !is_case.contains(join)).collect();
        after.iter().for_each(|&block| self.is_claimed[block] = true);
        after
    }
}
