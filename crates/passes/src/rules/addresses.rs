//! Rules that move constants from an address into the static offset.
//!
//! An addition wraps and an offset does not, so the sum must be known to stay in range. If low
//! memory is unused, a small one does: had it wrapped, the access would have been to low memory.

use super::Shape::*;
use super::{Outcome, Rewriter};
use phial_ir::Op::*;
use phial_ir::Type;
use smallvec::SmallVec;

/// An offset below this takes one byte.
const SHORT_OFFSET: u64 = 128;

/// The bytes that [`Target::low_memory_unused`](crate::Target::low_memory_unused) is about.
const LOW_MEMORY: u64 = 1024;

impl Rewriter<'_> {
    pub(super) fn address(&mut self) -> Option<Outcome> {
        let (mut access, address) = (self.f[self.value], self.f.args(self.value)[0]);
        let (base, c) = match self.shape(address) {
            _ if self.ty != Type::I32 => return None,
            WithInt(I32Add, base, c) => (base, self.unsigned(c)),
            WithInt(I32Sub, base, c) => (base, self.unsigned(c.wrapping_neg())),
            WithInt(I32Or, base, c) if self.ones(base) & self.unsigned(c) == 0 => {
                (base, self.unsigned(c))
            }
            _ => return None,
        };
        access.imm += c;
        let pays = self.once(address) || access.imm < SHORT_OFFSET;
        let is_low =
            self.target.low_memory_unused && access.mem.memory == 0 && access.imm < LOW_MEMORY;
        let may_wrap = || (self.interval(base).max() + c).max(access.imm) > u32::MAX.into();
        if !pays || (!is_low && may_wrap()) {
            return None;
        }
        let mut args = SmallVec::<[_; 3]>::from_slice(self.f.args(self.value));
        args[0] = base;
        self.becomes(access, &args)
    }
}
