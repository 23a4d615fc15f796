//! Writes a `switch`, with its sections in an order that lets them fall through.

use super::nested::{Arm, Nested};
use super::{Around, MAX_DEPTH, Structurer};
use crate::c::graph::Exit;
use phial_ir::Block;
use rustc_hash::FxHashMap;

impl Structurer<'_> {
    pub(super) fn switch<N: Nested>(&mut self, block: Block, around: Around, out: &mut N) {
        let Exit::Switch(selector, targets) = &self.graph[block].exit else {
            unreachable!("the node ends in a switch")
        };
        let around = Around { on_break: around.next, ..around };
        let is_own = |it: &Self, target: Block| {
            it.doms.idom(target) == Some(block)
                && !it.is_claimed[target]
                && around.depth < MAX_DEPTH
        };
        let labels: FxHashMap<Block, usize> =
            targets.iter().enumerate().map(|(i, t)| (t.0, i)).collect();
        let cases = targets[1..].iter().chain(&targets[..1]).map(|target| target.0);
        let shared = self
            .free_children(block)
            .filter(|child| !labels.contains_key(child) && is_own(self, *child));
        let mut blocks: Vec<Block> = cases.chain(shared).collect();
        // Without a default, a case that only leaves the switch needs no label.
        if Some(targets[0].0) == around.next {
            blocks.retain(|&target| Some(target) != around.next);
        }
        let blocks = self.chain(block, &blocks);
        let owned: Vec<bool> = blocks.iter().map(|&target| is_own(self, target)).collect();
        blocks.iter().zip(&owned).for_each(|(&target, &is_own)| self.is_claimed[target] |= is_own);
        let mut sections = Vec::<Arm<'_, N>>::with_capacity(blocks.len());
        for (i, &target) in blocks.iter().enumerate() {
            let falls_to = blocks.get(i + 1).filter(|_| owned[i] && owned[i + 1]).copied();
            let inner = Around { next: falls_to, ..around };
            let body =
                if owned[i] { self.region(target, inner, false) } else { self.jump(target, inner) };
            let cases = labels.get(&target).map_or(&[][..], |&i| &targets[i].1);
            match sections.last_mut() {
                Some(Arm { body: before, .. }) if !labels.contains_key(&target) => {
                    before.add_all(body)
                }
                _ => sections.push(Arm { cases, is_default: target == targets[0].0, body }),
            }
        }
        out.add_switch(selector, sections);
    }

    /// Orders the sections of a switch so that one which leads to another comes just before it.
    fn chain(&self, switch: Block, blocks: &[Block]) -> Vec<Block> {
        let mut children: Vec<Block> =
            blocks.iter().copied().filter(|&b| self.doms.idom(b) == Some(switch)).collect();
        children.sort_by_key(|&child| self.doms.position(child));
        let (mut before, mut after) = (FxHashMap::default(), FxHashMap::default());
        for (i, &child) in children.iter().enumerate() {
            let sources = self
                .f
                .preds(child)
                .iter()
                .map(|edge| edge.block)
                .filter(|&from| self.doms.is_reachable(from));
            let section = |from: Block| {
                let found = children[..children
                    .partition_point(|&c| self.doms.position(c) <= self.doms.position(from))
                    .min(i)]
                    .last();
                found.copied().filter(|&section| {
                    self.doms.dominates(section, from) && !after.contains_key(&section)
                })
            };
            if let Some(section) =
                sources.filter_map(section).max_by_key(|&section| self.doms.position(section))
            {
                before.insert(child, section);
                after.insert(section, child);
            }
        }
        let heads = blocks.iter().filter(|block| !before.contains_key(block));
        heads
            .flat_map(|&head| std::iter::successors(Some(head), |block| after.get(block).copied()))
            .collect()
    }
}
