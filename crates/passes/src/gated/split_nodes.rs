//! Node splitting, which makes irreducible flow reducible.
//!
//! ```text
//!     if (c) goto B                   if (c) goto B2
//! A:  ...                         A:  ...
//! B:  ...; goto A            =>   B:  ...; goto A
//!                                 B2: ...; goto A
//! ```
//!
//! After Janssen and Corporaal, "Making Graphs Reducible with Controlled Node Splitting" (1997). Of a
//! cycle's entries one stays, and the others lead to a copy of what lies between them and it. The
//! copies can grow exponentially, so the work is limited. No value may cross between blocks.

use crate::layout::{Moves, copy_block};
use crate::{Event, Listener};
use phial_ir::analysis::{DomTree, GateError};
use phial_ir::{Block, Edge, Function, Table};
use rustc_hash::FxHashMap;

/// The limits on the instructions that are copied, and on the blocks that all rounds look at.
const MAX_COPIED: usize = 1_000_000;
const MAX_VISITED: usize = 20_000_000;

pub(super) fn make_reducible(f: &mut Function, observer: &mut Listener) -> Result<(), GateError> {
    let (size, mut visited) = (f.value_count(), 0);
    loop {
        let doms = DomTree::new(f);
        let retreats = |to: Block, from: Block| {
            doms.position(from) > doms.position(to) && !doms.dominates(to, from)
        };
        let is_entry =
            |&block: &Block| f.preds(block).iter().any(|edge| retreats(block, edge.block));
        let Some(header) = doms.preorder().iter().copied().find(is_entry) else { return Ok(()) };
        visited += f.block_count();
        if visited > MAX_VISITED || f.value_count() - size > MAX_COPIED {
            return Err(GateError::TooLarge);
        }
        split(f, &doms, header, observer);
    }
}

/// Makes `header` the only entry of its cycle.
fn split(f: &mut Function, doms: &DomTree, header: Block, observer: &mut Listener) {
    let above = doms.idom(header).expect("the entry is in no cycle");
    let onward = reach(f, vec![header], Function::succs, |block| {
        block != above && doms.dominates(above, block)
    });
    let cycle = reach(f, vec![header], Function::preds, |block| onward[block]);
    let outside = |block| f.preds(block).iter().copied().filter(|edge| !cycle[edge.block]);
    let others = f.blocks().filter(|&block| cycle[block] && block != header);
    let side_doors: Vec<(Edge, Block)> =
        others.flat_map(|block| outside(block).map(move |e| (e, block))).collect();
    let starts = side_doors.iter().map(|&(_, block)| block).collect();
    let copied = reach(f, starts, Function::succs, |block| cycle[block] && block != header);

    let originals: Vec<Block> = f.blocks().filter(|&block| copied[block]).collect();
    let last = f.blocks().rfind(|&block| cycle[block]).expect("the header is in its cycle");
    let mut twins: Table<Block, Block> = f.blocks().collect();
    let mut moves = Moves::default();
    for &block in &originals {
        observer.tell(f, Event::BlockCopied { block, header });
        twins[block] = copy_block(f, block, &mut FxHashMap::default());
        moves.after(last, twins[block]);
    }
    for &block in &originals {
        f.succs(block)
            .to_vec()
            .iter()
            .for_each(|edge| f.add_edge(twins[block], twins[edge.block], &[]));
    }
    for (edge, block) in side_doors {
        f.redirect_edge(edge.block, edge.index as usize, twins[block], &[]);
    }
    moves.apply(f);
}

/// `starts`, and the `allowed` blocks that `edges` lead to from there through allowed blocks.
fn reach(
    f: &Function,
    mut starts: Vec<Block>,
    edges: fn(&Function, Block) -> &[Edge],
    allowed: impl Fn(Block) -> bool,
) -> Table<Block, bool> {
    let mut reached = f.block_table(false);
    while let Some(block) = starts.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            starts.extend(
                edges(f, block).iter().map(|edge| edge.block).filter(|&next| allowed(next)),
            );
        }
    }
    reached
}
