//! Moves code that occurs several times into new functions, the helpers.
//!
//! ```text
//! y = load(a + 8) * 3 + 1000; ...        y = helper(a, 1000); ...
//! z = load(b + 8) * 3 + 2000; ...   =>   z = helper(b, 2000); ...
//! ```
//!
//! A region is a run of instructions in one arm, with whole constructs nested in it. Regions match
//! if they differ only in their locals, as in Baker's parameterized matching, and in constants. The
//! values that enter a region become parameters, and those that leave it results. If it branches
//! out, always to one label, a last result tells the caller to take that branch.
//!
//! 1. [`listing`] has a [`token`] for each instruction, from the [`reader`]. [`flow`] finds the live
//!    locals, and [`frequency`] the hot code.
//! 2. [`search`] grows equal regions from [`seeds`], each under a [`cursor`], and weighs their [`cost`].
//! 3. [`select`] takes the best first, once [`helper`] has compared them and found their signature.
//! 4. [`emit`] writes the helpers and the calls, and [`marks`] keeps debug information true.
//!
//! Short idioms, such as the prologue of a call, need no rule of their own: many copies and a call
//! nearby both lower the toll for running a helper.
//!
//! It needs final bodies: inlining would undo it. No helper calls another, so each frame of the
//! call stack has at most one helper's frame above it.

mod cost;
mod cursor;
mod emit;
mod flow;
mod frequency;
mod helper;
mod listing;
mod marks;
mod reader;
mod region;
mod search;
mod seeds;
mod select;
mod token;

use crate::Options;
use crate::features::Features;
use crate::limits::MAX_DEFINITIONS;
use crate::module::Module;
use crate::parallel::discard;
use listing::Survey;

/// Where a region starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    /// The position of the function's listing.
    body: u32,
    /// The first token.
    start: u32,
}

pub(super) fn run(module: &mut Module<'_>, _: &Options) {
    let multi_value = module.features.contains(Features::MULTI_VALUE);
    let max_results = if multi_value { cost::MAX_RESULTS } else { 1 };
    let room = MAX_DEFINITIONS.saturating_sub(module.funcs.len().max(module.types.len()));

    let mut survey = Survey::new(module);
    let candidates = search::candidates(&mut survey, max_results);
    let Survey { listings, seeds, .. } = survey;
    drop(seeds);
    let helpers = select::select(module, &listings, candidates, max_results, room);
    emit::emit(module, &listings, &helpers);
    discard(listings);
}
