//! The dominator and post-dominator trees of a function.
//!
//! A function whose layout follows its edges, as a compiler's nearly always does, needs only one
//! sweep. Any other takes [`lengauer_tarjan`].

mod lengauer_tarjan;

pub use lengauer_tarjan::immediate_dominators;

use crate::{Block, Function, Table};
use lengauer_tarjan::{Solution, solve};
use smallvec::SmallVec;

const NONE: u32 = u32::MAX;

/// The single sweep may climb the tree this many steps for each block.
const CLIMBS_PER_BLOCK: usize = 16;

/// The dominator tree of the reachable blocks.
#[derive(Clone, Debug)]
pub struct DomTree {
    idom: Table<Block, u32>,
    /// Each block's position in `preorder`, and the size of its subtree.
    spans: Table<Block, (u32, u32)>,
    preorder: Vec<Block>,
}

impl DomTree {
    /// Computes the tree.
    pub fn new(f: &Function) -> DomTree {
        DomTree::by_layout(f).unwrap_or_else(|| {
            // The last successor goes first, so that reverse postorder follows the source.
            let succ = |n, i: usize| {
                f.succs(Block::from_u32(n)).iter().nth_back(i).map(|edge| edge.block.as_u32())
            };
            let preds = |n| f.preds(Block::from_u32(n)).iter().map(|edge| edge.block.as_u32());
            let Solution { idom, postorder } = solve(f.block_count(), 0, succ, preds);
            DomTree::from_idoms(idom, postorder.iter().rev().skip(1).copied())
        })
    }

    /// One sweep of Cooper, Harvey and Kennedy's iteration. It is enough if forward edges reach every
    /// block, and each other edge leads to a dominator. It gives up before it becomes quadratic.
    fn by_layout(f: &Function) -> Option<DomTree> {
        let (mut idom, mut back_edges) = (vec![NONE; f.block_count()], SmallVec::<[_; 16]>::new());
        let mut budget = CLIMBS_PER_BLOCK * f.block_count();
        for block in f.blocks().skip(1) {
            let mut top = NONE;
            // From the last edge to the first, the common dominator tends to climb only once.
            for edge in f.preds(block).iter().rev() {
                if edge.block >= block {
                    back_edges.push((edge.block, block));
                    continue;
                }
                let mut other = edge.block.as_u32();
                while top != NONE && top != other {
                    budget = budget.checked_sub(1)?;
                    (top, other) = (top.min(other), idom[top.max(other) as usize]);
                }
                top = other;
            }
            idom[block.as_u32() as usize] = Some(top).filter(|&top| top != NONE)?;
        }
        let tree = DomTree::from_idoms(idom, 1..f.block_count() as u32);
        back_edges.iter().all(|&(latch, header)| tree.dominates(header, latch)).then_some(tree)
    }

    /// `order` has the reachable blocks but the entry, each after its dominator.
    fn from_idoms(idom: Vec<u32>, order: impl DoubleEndedIterator<Item = u32> + Clone) -> DomTree {
        let mut spans = vec![(NONE, 0); idom.len()];
        spans[0] = (0, 1);
        for n in order.clone().rev() {
            spans[n as usize].1 += 1;
            spans[idom[n as usize] as usize].1 += spans[n as usize].1;
        }
        let mut preorder = vec![Block::ENTRY; spans[0].1 as usize];
        let mut next_child = vec![1; idom.len()];
        for n in order {
            let slot = &mut next_child[idom[n as usize] as usize];
            let position = *slot;
            *slot += spans[n as usize].1;
            spans[n as usize].0 = position;
            next_child[n as usize] = position + 1;
            preorder[position as usize] = Block::from_u32(n);
        }
        DomTree { idom: idom.into(), spans: spans.into(), preorder }
    }

    /// The immediate dominator; `None` for the entry and for unreachable blocks.
    #[inline]
    pub fn idom(&self, block: Block) -> Option<Block> {
        (self.idom[block] != NONE).then(|| Block::from_u32(self.idom[block]))
    }

    /// Whether the entry reaches `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.spans[block].1 != 0
    }

    /// Whether every path to the reachable block `b` passes `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (start, size) = self.spans[a];
        self.spans[b].0.wrapping_sub(start) < size
    }

    /// The reachable blocks in preorder of the tree, with siblings in layout order or in reverse
    /// postorder. In a reducible graph, a block comes after all its predecessors but the latches.
    #[inline]
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The index of a reachable block in [`DomTree::preorder`].
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.spans[block].0
    }

    /// The blocks that `block` immediately dominates, in the order of [`DomTree::preorder`].
    #[inline]
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> + Clone + '_ {
        let (start, size) = self.spans[block];
        let mut position = start.saturating_add(1);
        std::iter::from_fn(move || {
            let child = (position - start < size).then(|| self.preorder[position as usize])?;
            position += self.spans[child].1;
            Some(child)
        })
    }

    /// The deepest block that dominates both reachable blocks.
    pub fn common_dominator(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            a = Block::from_u32(self.idom[a]);
        }
        a
    }
}

/// The post-dominator tree. Its root is a virtual exit.
#[derive(Clone, Debug)]
pub struct PostDomTree {
    ipdom: Vec<u32>,
}

impl PostDomTree {
    /// Computes the tree, where the blocks in `exits` lead to the virtual exit. `exits` must hold
    /// the blocks with no successor, and a block of every endless loop that should be in the tree.
    pub fn new(f: &Function, exits: &Table<Block, bool>) -> PostDomTree {
        let exit = f.block_count() as u32;
        let roots: Vec<u32> = f.blocks().filter(|&b| exits[b]).map(Block::as_u32).collect();
        let succ = |n, i: usize| match n == exit {
            true => roots.get(i).copied(),
            false => f.preds(Block::from_u32(n)).get(i).map(|edge| edge.block.as_u32()),
        };
        let preds = |n| {
            let block = Block::from_u32(n);
            let succs = f.succs(block).iter().map(|edge| edge.block.as_u32());
            succs.chain(exits[block].then_some(exit))
        };
        PostDomTree { ipdom: solve(f.block_count() + 1, exit, succ, preds).idom }
    }

    /// The nearest block on every path from `block` to an exit, if there is one.
    #[inline]
    pub fn ipdom(&self, block: Block) -> Option<Block> {
        let n = self.ipdom[block.as_u32() as usize];
        ((n as usize) < self.ipdom.len() - 1).then(|| Block::from_u32(n))
    }
}
