//! Copying code with some of its bytes replaced.

use super::{Code, Encoder, Mark};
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
    /// What is written there has the mark of the last instruction that it replaces, or if there is
    /// none, of the next.
    pub fn replace(&mut self, range: Range<usize>) -> &mut Encoder {
        let out = self.out.get_or_insert_with(|| Encoder::with_capacity(self.code.bytes.len()));
        out.copy(self.code, self.copied..range.start);
        self.copied = range.end;
        if let Some(mark) = self.code.mark_at(range.end.max(range.start + 1) - 1) {
            let mut view = mark.view.clone();
            view.has_stack = false;
            // An index is replaced inside its instruction, which has its mark already.
            if self.code.refs.binary_search_by_key(&(range.start as u32), |r| r.offset).is_err() {
                out.mark(Mark { hint: None, view, ..*mark });
            }
        }
        out
    }

    /// The copy, unless nothing was replaced.
    pub fn finish(self) -> Option<Code> {
        let mut out = self.out?;
        out.copy(self.code, self.copied..self.code.bytes.len());
        Some(out.finish())
    }
}
