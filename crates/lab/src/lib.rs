//! The checks and benchmarks of phial. `docs/testing.md` says what each one proves.

pub mod bench;
pub mod corpus;
mod engine;
pub mod files;
mod node;
pub mod optimizer;
pub mod process;
pub mod value;
pub mod wasi;
pub mod wast;
