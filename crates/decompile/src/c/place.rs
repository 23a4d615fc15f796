//! Addresses that are known without running the program.

use crate::unit::Symbol;
use phial_ir::{Function, Op, Value};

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
