//! Natural loops and their nesting.

use super::{DomTree, Forest};
use crate::{Block, Function, PackedOption, Table};

/// The forest of natural loops. A loop is named by its header.
///
/// A cycle with several entries is not a natural loop; [`Loops::is_reducible`] reports one.
#[derive(Clone, Debug)]
pub struct Loops {
    innermost: Table<Block, PackedOption<Block>>,
    parent: Table<Block, PackedOption<Block>>,
    depth: Table<Block, u32>,
    reducible: bool,
}

impl Loops {
    /// Finds the loops from the inside out, collapsing each into its header.
    pub fn new(f: &Function, doms: &DomTree) -> Loops {
        let mut innermost = f.block_table(PackedOption::<Block>::default());
        let mut parent = f.block_table(PackedOption::<Block>::default());
        // Each block leads to the outermost header found around it so far.
        let mut collapsed = Forest::new(f.block_count());
        let mut reducible = true;
        let mut stack = Vec::new();
        let preds = |block| {
            f.preds(block).iter().map(|edge| edge.block).filter(|&pred| doms.is_reachable(pred))
        };
        for &header in doms.preorder().iter().rev() {
            for pred in preds(header).filter(|&p| doms.position(p) >= doms.position(header)) {
                if doms.dominates(header, pred) {
                    innermost[header] = header.into();
                    stack.push(pred);
                } else {
                    reducible = false;
                }
            }
            while let Some(block) = stack.pop() {
                let block = Block::from_u32(collapsed.find(block.as_u32()));
                if block != header {
                    collapsed.link(block.as_u32(), header.as_u32());
                    let is_header = innermost[block].is_some();
                    *if is_header { &mut parent[block] } else { &mut innermost[block] } =
                        header.into();
                    stack.extend(preds(block));
                }
            }
        }
        let mut depth = f.block_table(0);
        for &block in doms.preorder() {
            depth[block] = match innermost[block].expand() {
                Some(header) if header == block => {
                    parent[block].expand().map_or(0, |p| depth[p]) + 1
                }
                header => header.map_or(0, |header| depth[header]),
            };
        }
        Loops { innermost, parent, depth, reducible }
    }

    /// The header of the innermost loop that holds `block`.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Block> {
        self.innermost[block].expand()
    }

    /// Whether `block` heads a loop.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.innermost(block) == Some(block)
    }

    /// The header of the loop around the one that `header` heads.
    #[inline]
    pub fn parent(&self, header: Block) -> Option<Block> {
        self.parent[header].expand()
    }

    /// How many loops hold `block`.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.depth[block]
    }

    /// Whether the loop that `header` heads holds `block`.
    pub fn contains(&self, header: Block, block: Block) -> bool {
        let mut around = std::iter::successors(self.innermost(block), |&inner| self.parent(inner));
        around.find(|&found| self.depth(found) <= self.depth(header)) == Some(header)
    }

    /// Whether every cycle is entered through one block.
    pub fn is_reducible(&self) -> bool {
        self.reducible
    }
}
