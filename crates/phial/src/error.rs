//! What can go wrong in the library's core.

use phial_ir::analysis::GateError;
use phial_ir::{Op, VerifyError};
use phial_passes::regalloc::AllocationError;

/// Why a function was not transformed or shown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A text has a mistake.
    #[error(transparent)]
    Text(#[from] phial_text::Error),
    /// The function is not well formed.
    #[error("the function is malformed {0}")]
    Malformed(#[from] VerifyError),
    /// A list of passes names one that does not exist.
    #[error("unknown pass `{name}`; did you mean `{nearest}`?")]
    UnknownPass {
        /// The name as given.
        name: String,
        /// The most similar name that exists.
        nearest: &'static str,
    },
    /// This pass is listed after `out-of-ssa`.
    #[error("`{0}` works on SSA form, so it must come before `out-of-ssa`")]
    AfterSsa(&'static str),
    /// The edges of this operator cannot hold the copies that replace phis.
    #[error("`out-of-ssa` cannot put copies on the edges of `{0}`")]
    Unsplittable(Op),
    /// The function has no gated form.
    #[error(transparent)]
    Gates(#[from] GateError),
    /// Registers could not be allocated.
    #[error(transparent)]
    Allocation(#[from] AllocationError),
    /// A table would be too large to be of use.
    #[error("this table is too large: the limit is {} entries", crate::show::MAX_ENTRIES)]
    TableTooLarge,
}
