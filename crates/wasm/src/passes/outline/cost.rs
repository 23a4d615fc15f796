//! What outlining costs, in bytes and in time. Time is charged in bytes too, as a toll on each call.
//!
//! The guessed frequencies rank code well but exaggerate, so the toll grows only with their roots.
//! The constants were fitted to counts of the calls that the corpus executes.

use super::cursor::Cursor;

/// The least that a helper must gain, after tolls. Less does not show in the compressed size.
pub(super) const MIN_GAIN: i32 = 20;

/// The most results of a helper, where several are allowed. More would not fit in registers.
pub(super) const MAX_RESULTS: u32 = 3;

/// The most constants that a helper takes.
pub(super) const MAX_CONSTANTS: u32 = 6;

/// The toll for a call that runs about once.
const TOLL: f32 = 40.0;

/// Added to each frequency, as code that seems rare may be the common case.
const RARE: f32 = 0.1;

/// The bytes of a `call`.
pub(super) const CALL: i32 = 3;

/// The bytes of a function with no instructions, and of its share of a new type.
pub(super) const DEFINITION: i32 = 6;

/// The bytes that a helper needs to report a branch out.
pub(super) const EXIT: i32 = 9;

/// Code with this many copies is a compiler's idiom, and few of the copies are hot.
const MANY_COPIES: usize = 64;

/// The part that a call's frequency within its function has in its toll.
#[inline]
pub(super) fn weight(frequency: f32) -> f32 {
    (frequency + RARE).sqrt()
}

/// The toll for a call of some weight, in a function that runs `runs` times.
#[inline]
pub(super) fn toll(weight: f32, runs: f32) -> f32 {
    TOLL * (weight * runs).sqrt()
}

/// The share of the toll that a region pays. A call matters less beside another call. A loop inside
/// earns no such relief, as the hottest ones, which compare or copy a few bytes, hardly turn.
#[inline]
pub(super) fn share(region: &Cursor, copies: usize) -> f32 {
    let is_near_call = region.has_call | region.is_before_call;
    let factor = |applies: bool, factor: f32| if applies { factor } else { 1.0 };
    factor(is_near_call, 0.5) * factor(copies >= MANY_COPIES, 0.5)
}
