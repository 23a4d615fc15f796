//! The decompiler's round trip: build a program, decompile it, build that C, and compare the runs.

pub mod binaries;
pub mod csmith;
pub mod libraries;
pub mod modules;
pub mod programs;
pub mod scripts;
mod tools;
mod trip;

pub use tools::Build;
pub use trip::{Tally, Trip};
