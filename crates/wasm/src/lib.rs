//! Optimizes WebAssembly: reads a module, takes every function through SSA, and writes it again.
//!
//! ```
//! let text = br#"(module (func (export "f") (result i32) (i32.add (i32.const 2) (i32.const 3))))"#;
//! let optimized = phial_wasm::optimize(text, &phial_wasm::Options::default())?;
//! assert!(phial_wasm::to_text(&optimized.bytes)?.contains("i32.const 5"));
//! # Ok::<(), phial_wasm::Error>(())
//! ```

pub mod anatomy;
mod asyncify;
mod calls;
mod choose;
mod code;
mod component;
mod debug;
mod error;
mod features;
mod functions;
mod inspect;
mod labelled;
mod lift;
mod limits;
mod lower;
mod lowerings;
mod module;
mod optimize;
mod options;
mod parallel;
pub mod parts;
mod passes;
mod pipeline;
mod prepare;
mod progress;
mod report;
mod rewrite;
mod snippet;
mod symbols;
mod text;
pub mod trace;
mod types;
mod validate;

pub use asyncify::{Asyncify, BadAsyncifyArgument};
pub use choose::{Candidate, choose};
pub use error::Error;
pub use features::Features;
pub use inspect::function;
pub use lowerings::Lowerings;
pub use optimize::{Optimized, optimize};
pub use options::Options;
pub use passes::emscripten::Emscripten;
pub use pipeline::{Level, PassName, Pipeline, UnknownPass};
pub use progress::Progress;
pub use report::{Report, ReportRow};
pub use symbols::demangle;
pub use text::to_text;
