//! Decompiles machine code, WebAssembly and register listings to C that compiles again.
//!
//! Each front end makes a [`Unit`](unit::Unit), and one writer turns any unit into C.

mod c;
mod edit;
mod identifiers;
mod input;
mod listing;
mod passes;
mod query;
mod runtime;
pub mod unit;
#[cfg(feature = "wasm")]
mod wasm;
#[cfg(feature = "x86")]
pub mod x86;

pub use c::{FunctionReport, Output, write_c};
pub use identifiers::Identifiers;
pub use input::{Error, Format, MachineFunction, Options, Variable, decompile, lift};
