//! Decompiles machine code, WebAssembly and register listings to C that compiles again.
//!
//! Each front end makes a [`Unit`](unit::Unit), and one writer turns any unit into C.

mod identifiers;
#[allow(dead_code)]
mod runtime;
pub mod unit;

pub use identifiers::Identifiers;
