//! What a caller can ask of the optimizer.

use crate::{Level, Pipeline};
use std::num::NonZeroUsize;

/// What [`optimize`](crate::optimize()) does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which passes run, unless `passes` is set.
    pub level: Level,
    /// Exactly these passes. No function then keeps its original body for being smaller.
    pub passes: Option<Pipeline>,
    /// How many threads work; by default, those of the current `rayon` pool. The output is the same.
    pub threads: Option<NonZeroUsize>,
    /// Keep the name section, unless `strip_debug` is set.
    pub keep_names: bool,
    /// Drop the names and all other debug information, without a warning.
    pub strip_debug: bool,
    /// Assume that nothing touches a function's frame on LLVM's shadow stack but through an address
    /// that the function made. A garbage collector that scans the stack breaks this.
    pub private_stack_frames: bool,
    /// Check the IR after each pass.
    pub verify: bool,
    /// Fill in [`Optimized::report`](crate::Optimized::report). Measuring the bytes after each pass
    /// takes extra time.
    pub report: bool,
}
