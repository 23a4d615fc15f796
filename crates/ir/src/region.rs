//! The tree of try and catch regions.
//!
//! Each region's blocks are contiguous in the layout and entered only through the first. A pass
//! keeps that true by never moving a block, or an instruction that may throw, to another region.

use crate::{Block, Function, PackedOption, Region};

/// A region and its place in the tree.
#[derive(Clone, Debug)]
pub struct RegionData {
    /// The region that lexically encloses this one. A parent's index is lower than its child's.
    pub parent: PackedOption<Region>,
    /// What the region is.
    pub kind: RegionKind,
    /// The handlers that a try region adds, in the order in which they are tried.
    pub clauses: Vec<Clause>,
}

/// The kinds of region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    /// The body of a `try_table`, whose landing pads lie anywhere after it.
    TryTable,
    /// The body of a legacy `try`, whose catch regions follow it directly.
    Try,
    /// A body whose exceptions go on as if thrown directly in the given region, or in none.
    Delegate(Option<Region>),
    /// One arm of the given legacy `try`. It starts with its landing pad.
    Catch(Region),
}

/// One handler of a try region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clause {
    /// The tag that it catches, or `None` for every exception.
    pub tag: Option<u32>,
    /// Whether the pad also receives a reference to the exception.
    pub with_ref: bool,
    /// The landing pad, which only exceptions enter. It is `None` once nothing can reach it.
    pub pad: PackedOption<Block>,
}

impl Function {
    /// Dissolves the regions that no longer catch anything into their parents, so that their
    /// blocks can merge with their neighbours.
    pub fn dissolve_idle_regions(&mut self) {
        // For each region, the nearest one at or above it that still matters.
        let mut kept: Vec<Option<Region>> = Vec::with_capacity(self.regions.len());
        for (region, data) in self.regions.iter_mut() {
            let nearest = |r: Option<Region>| r.and_then(|r| kept[r.as_u32() as usize]);
            let parent = nearest(data.parent.expand());
            data.parent = parent.into();
            let matters = match &mut data.kind {
                RegionKind::Delegate(target) => {
                    *target = nearest(*target);
                    *target != parent
                }
                RegionKind::Catch(_) => true,
                _ => data.clauses.iter().any(|clause| clause.pad.is_some()),
            };
            kept.push(if matters { Some(region) } else { parent });
        }
        if !kept.is_empty() {
            for block in self.blocks.values_mut() {
                block.region = block.region.expand().and_then(|r| kept[r.as_u32() as usize]).into();
            }
        }
    }
}
