//! Copying code with some of its bytes replaced.

use super::{Code, Encoder};
use std::ops::Range;

/// A copy in the making. It costs nothing until the first replacement.
pub(crate) struct Splice<'a> {
    code: &'a Code,
    copied: usize,
    out: Option<Encoder>,
}

impl Code {
    /// Starts a copy.
    pub fn splice(&self) -> Splice<'_> {
        Splice { code: self, copied: 0, out: None }
    }
}

impl Splice<'_> {
    /// Leaves out `range`, which follows all earlier ones, and gives the place to write instead.
    pub fn replace(&mut self, range: Range<usize>) -> &mut Encoder {
        let out = self.out.get_or_insert_with(|| Encoder::with_capacity(self.code.bytes.len()));
        out.copy(self.code, self.copied..range.start);
        self.copied = range.end;
        out
    }

    /// The copy, unless nothing was replaced.
    pub fn finish(self) -> Option<Code> {
        let mut out = self.out?;
        out.copy(self.code, self.copied..self.code.bytes.len());
        Some(out.finish())
    }
}
