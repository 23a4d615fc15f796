//! What a caller can ask of the optimizer.

use crate::{Asyncify, Emscripten, Features, Level, Lowerings, PassName, Pipeline, Progress};
use std::num::NonZeroUsize;

/// What [`optimize`](crate::optimize()) does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which passes run, unless `passes` is set.
    pub level: Level,
    /// Exactly these passes. No function then keeps its original body for being smaller.
    pub passes: Option<Pipeline>,
    /// Passes to run even if the level has none of them, where the higher levels run them.
    pub extra_passes: Vec<PassName>,
    /// Passes to leave out, wherever they would run.
    pub skipped_passes: Vec<PassName>,
    /// Run the passes again for as long as that makes the code smaller.
    pub converge: bool,
    /// Never inline a function whose name matches one of these, in which `*` is any text.
    pub no_inline: Vec<String>,
    /// The features that the output must not use, and that `target_features` no longer declares.
    /// It is an error if the program cannot do without one.
    pub disabled_features: Features,
    /// The features to replace by other instructions. They count as disabled.
    pub lowerings: Lowerings,
    /// Let the program unwind its stack, and rewind it later.
    pub asyncify: Option<Asyncify>,
    /// Drop the custom sections whose name matches one of these, in which `*` is any text.
    pub strip_sections: Vec<String>,
    /// Remove the exports and the data that only `emcc` reads.
    pub emscripten: Option<Emscripten>,
    /// How many threads work; by default, those of the current `rayon` pool. The output is the same.
    pub threads: Option<NonZeroUsize>,
    /// Keep the name section, unless `strip_debug` is set.
    pub keep_names: bool,
    /// Drop the names and all other debug information, without a warning.
    pub strip_debug: bool,
    /// Drop DWARF, which is otherwise rewritten for the new code.
    pub strip_dwarf: bool,
    /// The JSON text of the input's source map.
    pub input_source_map: Option<String>,
    /// Fill in [`Optimized::source_map`](crate::Optimized::source_map), from `input_source_map` or
    /// else from the input's DWARF, even if that is stripped.
    pub output_source_map: bool,
    /// Where the output says that its source map is, in a `sourceMappingURL` section.
    pub source_map_url: Option<String>,
    /// Assume that nothing touches a function's frame on LLVM's shadow stack but through an address
    /// that the function made. A garbage collector that scans the stack breaks this.
    pub private_stack_frames: bool,
    /// Assume that the program never traps. Code that can only trap goes, and so does code whose
    /// only effect is that it may. Nothing is moved to where it could trap anew.
    pub traps_never_happen: bool,
    /// Assume that the program never touches the first 1024 bytes of the first memory.
    pub low_memory_unused: bool,
    /// Assume that an imported memory starts as zeros.
    pub zero_filled_memory: bool,
    /// Check the IR after each pass.
    pub verify: bool,
    /// Fill in [`Optimized::report`](crate::Optimized::report). Measuring the bytes after each pass
    /// takes extra time.
    pub report: bool,
    /// A gauge to move as the work goes on.
    pub progress: Option<Progress>,
}

impl Options {
    /// The passes that one round runs.
    pub(crate) fn pipeline(&self) -> Pipeline {
        let all = match &self.passes {
            Some(passes) => passes.clone().followed_by(&self.extra_passes),
            None => self.level.pipeline_with(&self.extra_passes),
        };
        all.without(&self.skipped_passes)
    }

    /// The features that the output must not use.
    pub(crate) fn forbidden_features(&self) -> Features {
        self.disabled_features | self.lowerings.removed()
    }

    /// The features that the output may need, beside those that the input `has`.
    pub(crate) fn added_features(&self, has: Features) -> Features {
        let asyncify = self.asyncify.as_ref().map(Asyncify::features).unwrap_or_default();
        (self.lowerings.added(has) | asyncify) - self.forbidden_features()
    }

    /// Says on the gauge that a step starts, and how many bytes of code it will count.
    pub(crate) fn begin(&self, step: &'static str, bytes: usize) {
        self.progress.iter().for_each(|progress| progress.begin(step, bytes));
    }
}
