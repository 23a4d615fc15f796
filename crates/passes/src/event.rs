//! The decisions that passes report to an [`Observer`](crate::Observer).

use crate::Lattice;
use crate::regalloc::Location;
use phial_ir::{Block, Value, Var};

/// A decision that a pass made.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// SSA construction placed `phi` in `block`.
    PhiPlaced {
        /// The new phi, which names its variable.
        phi: Value,
        /// The join.
        block: Block,
    },
    /// Renaming reached `block`, having popped the versions of the blocks that it has left.
    Entered {
        /// The block.
        block: Block,
        /// How many blocks strictly dominate it.
        depth: usize,
    },
    /// Renaming made `value` the current version of `var`.
    Renamed {
        /// The variable.
        var: Var,
        /// Its new version.
        value: Value,
    },
    /// Constant propagation lowered a value in the lattice.
    Lowered {
        /// The value.
        value: Value,
        /// Where it is now.
        to: Lattice,
    },
    /// Constant propagation found that an edge can run.
    EdgeRuns {
        /// The source.
        from: Block,
        /// The target.
        to: Block,
    },
    /// `value` is about to be replaced by `by`, which is equal to it.
    Replaced {
        /// The instruction that goes.
        value: Value,
        /// The one that its uses get.
        by: Value,
    },
    /// Dead-code elimination found that `value` is needed.
    Live {
        /// The instruction that stays.
        value: Value,
        /// The live instruction that needs it, or `None` if its own effects do.
        because: Option<Value>,
    },
    /// Node splitting is about to copy `block`, to leave its cycle one entry.
    BlockCopied {
        /// The block.
        block: Block,
        /// The entry that stays.
        header: Block,
    },
    /// A loop's test is about to be copied in front of it.
    Rotated {
        /// The block with the test.
        header: Block,
        /// An instruction that can then leave the loop.
        invariant: Value,
    },
    /// An expression that was missing on an edge is now computed there.
    Inserted {
        /// The new instruction.
        value: Value,
        /// The source.
        from: Block,
        /// The target.
        to: Block,
    },
    /// An expression is now available on every edge into `block`, and `phi` holds it.
    Merged {
        /// The new phi.
        phi: Value,
        /// The join.
        block: Block,
    },
    /// Coalescing considered a phi and one of its operands.
    Coalescing {
        /// The phi.
        phi: Value,
        /// The operand.
        source: Value,
        /// Whether they share a variable; if not, their webs interfere.
        merged: bool,
    },
    /// A write on an edge now does the work of a phi.
    PhiCopied {
        /// The write.
        copy: Value,
        /// The phi.
        phi: Value,
        /// Its operand on the edge.
        source: Value,
        /// The source of the edge.
        from: Block,
    },
    /// The copies on an edge need each other's old values, so one is saved first.
    CycleBroken {
        /// The write to the spare variable.
        copy: Value,
        /// The value that is saved.
        source: Value,
        /// The source of the edge.
        from: Block,
    },
    /// More values needed a register than there are, and `value` went to memory.
    Spilled {
        /// The cheapest value that could go.
        value: Value,
        /// Its moves to and from memory, weighted by loop depth.
        cost: u64,
        /// The phi or instruction where it happened.
        at: Value,
        /// How many values needed a register there.
        pressure: usize,
        /// The next cheapest, with its cost.
        runner_up: Option<(Value, u64)>,
    },
    /// Spilling made a copy between a register and memory.
    Moved {
        /// The new copy.
        copy: Value,
        /// The value that it moves.
        value: Value,
        /// Whether it is a store.
        to_memory: bool,
    },
    /// Register allocation gave `value` its place.
    Located {
        /// The value.
        value: Value,
        /// Its place.
        location: Location,
    },
}
