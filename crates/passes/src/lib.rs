//! The SSA algorithms: construction, the optimizations, and destruction.
//!
//! Every optimization is a row of [`PASSES`]. It takes a function in SSA form and a [`Context`],
//! and says how much it [`Changed`](phial_ir::analysis::Changed).

mod adce;
mod context;
mod copy_prop;
mod dce;
mod gvn;
mod into_ssa;
pub mod out_of_ssa;
mod rules;
mod sccp;
mod simplify_cfg;
mod table;

pub use context::{Context, Event, Listener, Observer, Target};
pub use into_ssa::{Copies, Placement, into_ssa};
pub use sccp::Lattice;
pub use table::{PASSES, Pass};
