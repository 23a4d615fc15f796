//! What is known of addresses without running the program.

use super::sum::Sum;
use crate::unit::Symbol;
use phial_ir::{Function, Op, Value};
use phial_passes::access_size;

/// Memory that keeps its layout, or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Owner {
    Symbol(Symbol),
    /// An area of the function's own frame.
    Area(u32),
}

/// A byte at some distance from the start of its owner, perhaps outside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub owner: Owner,
    pub offset: i32,
}

/// The place that an `address` or a `frame` instruction names.
pub(super) fn place_of(f: &Function, value: Value) -> Option<Place> {
    let owner = match f[value].op {
        Op::Address => Owner::Symbol(Symbol::from_u32(f[value].index())),
        Op::Frame => Owner::Area(f[value].index()),
        _ => return None,
    };
    Some(Place { owner, offset: f[value].second_index() as i32 })
}

/// How far the bytes of one load or store start after those of another, if that is known.
pub(super) fn distance(f: &Function, a: Value, b: Value) -> Option<i64> {
    let [x, y] = [a, b].map(|access| Sum::address(f, access, |_| true));
    let fixed = |sum: &Sum| if let [(base, 1)] = sum.terms[..] { place_of(f, base) } else { None };
    match (fixed(&x), fixed(&y)) {
        (Some(p), Some(q)) if p.owner == q.owner => Some(
            x.constant
                .wrapping_sub(y.constant)
                .wrapping_add(i64::from(p.offset) - i64::from(q.offset)),
        ),
        _ => x.distance_from(&y),
    }
}

/// Whether two instructions are plain accesses that surely have no byte in common.
pub(super) fn are_apart(f: &Function, a: Value, b: Value) -> bool {
    let (Some(x), Some(y)) = (access_size(f[a].op), access_size(f[b].op)) else { return false };
    match [a, b].map(|access| place_of(f, f.args(access)[0])) {
        [Some(p), Some(q)] if p.owner != q.owner => true,
        // Addresses of 32 bits wrap, so only a short distance is sure.
        _ => distance(f, a, b)
            .is_some_and(|at| (at >= y as i64 || at <= -(x as i64)) && at.unsigned_abs() < 1 << 30),
    }
}
