//! The table of passes over a whole module.

mod direct_calls;
pub(crate) mod emscripten;
mod grouping;
mod merge_identical;
mod merge_similar;
mod outline;
mod pack_data;
pub(crate) mod promote_frames;
mod remove_unused;
mod reorder;
mod share_constants;
mod simplify_globals;

use crate::Options;
use crate::module::Module;

/// An optimization of a module's definitions.
#[derive(Debug)]
pub(crate) struct ModulePass {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: fn(&mut Module<'_>, &Options),
}

pub(crate) static MODULE_PASSES: &[ModulePass] = &[
    ModulePass {
        name: "remove-unused",
        summary: "remove the functions and other definitions that nothing reaches",
        run: remove_unused::run,
    },
    ModulePass {
        name: "simplify-globals",
        summary: "make constants of unwritten globals, and drop writes to unread ones",
        run: simplify_globals::run,
    },
    ModulePass {
        name: "direct-calls",
        summary: "call directly through a constant slot of a table that never changes",
        run: direct_calls::run,
    },
    ModulePass {
        name: "merge-identical",
        summary: "merge functions that are the same, and repeated imports",
        run: merge_identical::run,
    },
    ModulePass {
        name: "merge-similar",
        summary: "merge functions that differ only in constants",
        run: merge_similar::run,
    },
    ModulePass {
        name: "outline",
        summary: "move code that occurs several times into new functions",
        run: outline::run,
    },
    ModulePass {
        name: "share-constants",
        summary: "keep long constants that occur often in immutable globals",
        run: share_constants::run,
    },
    ModulePass {
        name: "promote-frames",
        summary: "turn shadow-stack slots into values; assumes --private-stack-frames",
        run: promote_frames::run,
    },
    ModulePass {
        name: "pack-data",
        summary: "leave runs of zeros out of the data, and join segments across short gaps",
        run: pack_data::run,
    },
    ModulePass {
        name: "reorder",
        summary: "number the busiest definitions first, and keep similar functions together",
        run: reorder::run,
    },
];
