//! Dominance frontiers: explicit, to show them, and iterated, to place phis.
//!
//! A join `y` is in the frontier of exactly the blocks on the dominator-tree path from one of its
//! predecessors up to, but not including, its immediate dominator (Cooper, Harvey and Kennedy,
//! "A Simple, Fast Dominance Algorithm").

use super::DomTree;
use crate::{Block, Function, Table};

/// The dominance frontier of each block, in layout order. The sets can be quadratic in size.
pub fn dominance_frontiers(f: &Function, doms: &DomTree) -> Table<Block, Vec<Block>> {
    let mut frontiers = f.block_table(Vec::new());
    for join in f.blocks() {
        for edge in f.preds(join).iter().filter(|edge| doms.is_reachable(edge.block)) {
            let mut runner = Some(edge.block);
            while let Some(block) = runner.filter(|_| runner != doms.idom(join)) {
                if frontiers[block].last() == Some(&join) {
                    break;
                }
                frontiers[block].push(join);
                runner = doms.idom(block);
            }
        }
    }
    frontiers
}

/// Iterated dominance frontiers of 64 sets of blocks at once, without building any frontier.
///
/// Like Sreedhar and Gao's algorithm, it climbs the dominator tree from the leaves. A join needs a
/// phi for whatever is defined on the paths described above, and path compression makes the union
/// along those paths cost near-constant time for each edge.
#[derive(Default)]
pub struct IteratedFrontiers {
    /// For each block, an ancestor in the tree (or itself, until its parent is reached), and the
    /// sets that are defined from the block up to but not including that ancestor.
    links: Table<Block, (Block, u64)>,
    joins: Table<Block, u64>,
    path: Vec<Block>,
    /// The blocks whose entries the last solution changed, unless that may be any.
    used: Option<Vec<Block>>,
}

impl IteratedFrontiers {
    /// For each block, the sets whose iterated frontier holds it. Set `i` is bit `i` of a mask.
    ///
    /// `defs` gives the sets that hold a block. `allowed` gives the sets that may have the block in
    /// their result; a block that is not allowed does not count as a new definition either.
    pub fn solve(
        &mut self,
        f: &Function,
        doms: &DomTree,
        defs: impl Fn(Block) -> u64,
        allowed: impl Fn(Block) -> u64,
    ) -> &Table<Block, u64> {
        self.reset(f);
        for &parent in doms.preorder().iter().rev() {
            self.link(f, doms, parent, doms.children(parent), &defs, &allowed);
        }
        &self.joins
    }

    /// The same in time that depends on `blocks` alone, where `allowed` gives the sets that are live
    /// into a block and `blocks` are all those where a set is defined or live.
    ///
    /// The way up from a live join meets a definition before it meets a block that is not live.
    pub fn solve_within(
        &mut self,
        f: &Function,
        doms: &DomTree,
        mut blocks: Vec<Block>,
        defs: impl Fn(Block) -> u64,
        allowed: impl Fn(Block) -> u64,
    ) -> &Table<Block, u64> {
        self.reset(f);
        blocks.retain(|&block| doms.idom(block).is_some());
        let parent = |block| doms.idom(block).expect("the root was removed");
        blocks.sort_by_cached_key(|&block| (!doms.position(parent(block)), doms.position(block)));
        for siblings in blocks.chunk_by(|&a, &b| parent(a) == parent(b)) {
            self.link(f, doms, parent(siblings[0]), siblings.iter().copied(), &defs, &allowed);
        }
        self.used = Some(blocks);
        &self.joins
    }

    fn reset(&mut self, f: &Function) {
        if let Some(used) = self.used.take().filter(|_| self.links.len() == f.block_count()) {
            return used
                .into_iter()
                .for_each(|block| (self.links[block], self.joins[block]) = ((block, 0), 0));
        }
        self.links.clear();
        self.links.extend(f.blocks().map(|block| (block, 0)));
        self.joins.clear();
        self.joins.resize(f.block_count(), 0);
    }

    /// Settles the joins among the `children` of `parent`, and links them all to it.
    #[inline]
    fn link(
        &mut self,
        f: &Function,
        doms: &DomTree,
        parent: Block,
        children: impl Iterator<Item = Block> + Clone,
        defs: impl Fn(Block) -> u64,
        allowed: impl Fn(Block) -> u64,
    ) {
        // A sibling comes after those that lead to it, so only irreducible flow needs a second round.
        loop {
            let (mut grew, mut cyclic) = (false, false);
            for join in children.clone().filter(|&child| f.preds(child).len() > 1) {
                let allowed = allowed(join);
                if allowed == 0 {
                    continue;
                }
                let mut sets = self.joins[join];
                for edge in f.preds(join) {
                    if edge.block != parent && doms.is_reachable(edge.block) {
                        let (sibling, below) = self.climb(edge.block);
                        sets |= (below | defs(sibling) | self.joins[sibling]) & allowed;
                        cyclic |= doms.position(sibling) > doms.position(join);
                    }
                }
                grew |= std::mem::replace(&mut self.joins[join], sets) != sets;
            }
            if !(grew && cyclic) {
                break;
            }
        }
        for child in children {
            self.links[child] = (parent, defs(child) | self.joins[child]);
        }
    }

    /// The highest linked ancestor of `block`, and the sets defined on the way there.
    #[inline]
    fn climb(&mut self, block: Block) -> (Block, u64) {
        let mut top = block;
        while self.links[top].0 != top {
            self.path.push(top);
            top = self.links[top].0;
        }
        let mut sets = 0;
        while let Some(below) = self.path.pop() {
            sets |= self.links[below].1;
            self.links[below] = (top, sets);
        }
        (top, sets)
    }
}
