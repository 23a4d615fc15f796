//! Decompiles machine code, WebAssembly and register listings to C that compiles again.
//!
//! Each front end makes a [`Unit`](unit::Unit), and one writer turns any unit into C.

mod c;
mod identifiers;
mod runtime;
pub mod unit;

pub use c::{FunctionReport, Output, write_c};
pub use identifiers::Identifiers;
