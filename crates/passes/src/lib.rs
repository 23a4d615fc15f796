//! The SSA algorithms: construction, the optimizations, and destruction.
//!
//! Every optimization is a row of [`PASSES`]. It takes a function in SSA form and a [`Context`],
//! and says how much it [`Changed`](phial_ir::analysis::Changed).

mod adce;
mod address_uses;
mod alias;
mod context;
mod copy_prop;
mod dce;
mod dead_stores;
mod event;
mod gated;
mod gvn;
mod interference;
mod into_ssa;
mod layout;
pub mod out_of_ssa;
mod pre;
mod prune_traps;
pub mod regalloc;
mod rules;
mod sccp;
mod simplify_cfg;
mod stack_slots;
mod table;
mod thread_jumps;
mod to_variables;

pub use address_uses::{AddressUses, Escape, Reach, address_uses};
pub use alias::access_size;
pub use context::{Context, Listener, Observer, Target};
pub use event::Event;
pub use gated::into_gated_ssa;
pub use interference::interference;
pub use into_ssa::{Copies, Placement, into_ssa, into_ssa_within, non_local_names};
pub use layout::unsplittable_terminator;
pub use prune_traps::prune_traps;
pub use rules::{narrow, sized};
pub use sccp::Lattice;
pub use table::{PASSES, Pass};
pub use thread_jumps::thread_jumps;
