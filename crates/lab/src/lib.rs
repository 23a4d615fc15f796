//! The checks and benchmarks of phial. `docs/testing.md` says what each one proves.

pub mod bench;
pub mod campaign;
pub mod corpus;
pub mod csmith;
pub mod debug;
pub mod driver;
mod engine;
mod features;
pub mod files;
pub mod fuzz;
mod node;
pub mod optimizer;
pub mod process;
mod rewrite;
pub mod value;
pub mod wasi;
pub mod wast;
