//! The limits on what phial reads and writes. The validator enforces those that engines set.

/// The most bytes of input, which is what engines allow a module.
pub(crate) const MAX_INPUT_SIZE: usize = 1 << 30;

/// The most edges from throwing instructions to handlers in one function.
pub(crate) const MAX_HANDLER_EDGES: usize = 4_000_000;

/// The most phis and operands of phis in one function. Past this it keeps its body.
pub(crate) const MAX_PHI_SIZE: usize = 8_000_000;

/// The most instructions that `--asyncify` moves past calls in one function, counting each time.
pub(crate) const MAX_WAITING_OPERANDS: usize = 4_000_000;

/// The most locals that a function which may recurse can be given, by the locals and bytes it had.
pub(crate) fn max_grown_locals(locals: usize, bytes: usize) -> usize {
    3 * locals + 32 + bytes / 128
}

/// The most locals, with parameters, that engines allow in a function.
pub(crate) const MAX_LOCALS: usize = 50_000;

/// The most bytes that engines allow in a body.
pub(crate) const MAX_BODY_SIZE: usize = 7_654_321;

/// The most parameters that engines allow in a function.
pub(crate) const MAX_PARAMS: usize = 1_000;

/// The most data segments that engines allow.
pub(crate) const MAX_DATA_SEGMENTS: usize = 100_000;

/// The most functions, types or globals that engines allow in a module.
pub(crate) const MAX_DEFINITIONS: usize = 1_000_000;
