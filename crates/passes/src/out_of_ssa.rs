//! The steps of SSA destruction, which each writer combines as it needs.
//!
//! 1. The writer says in a [`Timeline`] when it reads and writes each value. A value that it folds
//!    into its user, or repeats as a literal, needs no variable and is left out.
//! 2. [`Webs`] gives each remaining value a live range, and coalesces those that phis and copies
//!    join where they do not interfere.
//! 3. [`place_copies`] decides where the phi operands that were not coalesced are copied.
//! 4. [`colour`] lets webs that are never live together share a variable.
//! 5. [`sequence`] orders the copies of one edge, which happen all at once.
//!
//! The approach follows Boissinot et al., "Revisiting Out-of-SSA Translation for Correctness, Code
//! Quality, and Efficiency" (2009).

mod colour;
mod copies;
mod isolate;
mod merger;
mod occupancy;
mod parallel_copy;
mod ranges;
mod timeline;
mod webs;

pub use colour::{Colouring, colour};
pub use copies::{PhiCopies, PhiCopy, place_copies, skips_one_arm};
pub use isolate::{isolate_pad_phis, isolate_phi};
pub(crate) use occupancy::Occupancy;
pub use parallel_copy::{Step, sequence};
pub use ranges::{Range, Ranges};
pub use timeline::{Point, Timeline};
pub use webs::{Web, Webs};
