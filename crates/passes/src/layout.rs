//! Helpers for the passes that add blocks.

use phial_ir::analysis::Changed;
use phial_ir::{Block, EntityRef, Function, Op, Value};
use rustc_hash::FxHashMap;

/// Changes to the order of blocks, saved up so that the blocks are renumbered once.
#[derive(Default)]
pub(crate) struct Moves(Vec<(Block, Block, bool)>);

impl Moves {
    /// Puts `block` just after the place that `anchor` has now.
    pub fn after(&mut self, anchor: Block, block: Block) {
        self.0.push((block, anchor, false));
    }

    /// The block whose end is on the given edge alone: its source, or a new block directly after it.
    pub fn own_edge(&mut self, f: &mut Function, from: Block, index: usize) -> Block {
        if f[f.terminator(from)].op == Op::Jump {
            return from;
        }
        // Of several new blocks, the one on the fall-through goes last and falls through in turn.
        let falls_through = f.succs(from)[index].block == from.next();
        let middle = f.split_edge(from, index);
        self.0.push((middle, from, falls_through));
        middle
    }

    pub fn apply(self, f: &mut Function) -> Changed {
        if self.0.is_empty() {
            return Changed::Nothing;
        }
        let mut keys: Vec<_> = f.blocks().map(|block| (block, false, 0, block)).collect();
        for (i, (block, anchor, is_last)) in self.0.into_iter().enumerate() {
            keys[block.index()] = (anchor, is_last, i + 1, block);
        }
        keys.sort();
        f.reorder_blocks(&keys.into_iter().map(|key| key.3).collect::<Vec<_>>());
        Changed::Cfg
    }
}

/// Whether the edges out of `block` can be split: no exception or incoming value travels on them.
pub(crate) fn has_plain_edges(f: &Function, block: Block) -> bool {
    f.succs(block).is_empty()
        || matches!(f[f.terminator(block)].op, Op::Jump | Op::Branch | Op::Switch)
}

/// A terminator whose edges cannot hold code, if `f` has one.
pub fn unsplittable_terminator(f: &Function) -> Option<Op> {
    f.blocks().find(|&block| !has_plain_edges(f, block)).map(|block| f[f.terminator(block)].op)
}

/// A new block with the instructions of `block`, but not its phis or edges. `copies` says what stands
/// for a value there, and gains each new instruction.
pub(crate) fn copy_block(
    f: &mut Function,
    block: Block,
    copies: &mut FxHashMap<Value, Value>,
) -> Block {
    let twin = f.add_block();
    f[twin].region = f[block].region;
    for i in 0..f[block].insts.len() {
        let value = f[block].insts[i];
        let args: Vec<Value> =
            f.args(value).iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
        let copy = f.make(f[value], &args);
        f.origins[copy] = f.origins[value];
        f[twin].insts.push(copy);
        copies.insert(value, copy);
    }
    twin
}
