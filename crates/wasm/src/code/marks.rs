//! What debug information needs to know of each instruction: where it came from, which way it
//! probably branches, and where the input's locals are while it runs.
//!
//! Code has marks only if the module has debug information to keep, and no pass decides anything by
//! them. [`Encoder::copy`] and a splice carry them along. A pass that encodes instructions one by
//! one calls [`Encoder::continue_at`] before each; code that it leaves unmarked has no line.

use super::{Code, Encoder};
use std::ops::Range;
use std::sync::Arc;

/// An instruction of the input, as its offset in the module; or past those, an inlined copy of one,
/// which [`Inlinings`](crate::debug::Inlinings) explains. The IR keeps the same number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Origin(pub u32);

impl Origin {
    /// That of code which is new, or stands for several places.
    pub const NONE: Origin = Origin(0);
}

/// What holds from one instruction up to the next mark.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mark {
    pub offset: u32,
    pub origin: Origin,
    /// For an `if` or a `br_if` at just this offset, whether its condition is likely to be true.
    pub hint: Option<bool>,
    pub view: View,
    /// A number that grows along the body, and which a splice leaves as it is.
    pub serial: u32,
}

/// What a debugger can still see of the input's state, as it was just before the origin ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct View {
    /// Sorted by name.
    pub bindings: Option<Arc<[Binding]>>,
    /// Whether memories and globals hold what they did.
    pub has_state: bool,
    /// Whether the operand stack does.
    pub has_stack: bool,
}

/// Where the value of one of the input's locals is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    pub name: Name,
    pub home: Home,
}

/// One of the input's locals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Name {
    /// How many inlined calls lie between the function at hand and the local's own.
    pub depth: u32,
    pub local: u32,
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Home {
    /// In a local, with the serial number of the place that put it there if that is known.
    Local { index: u32, since: Option<u32> },
    /// Nowhere, but it has these bits.
    Constant(u64),
}

impl View {
    pub fn bindings(&self) -> &[Binding] {
        self.bindings.as_deref().unwrap_or_default()
    }

    /// A quick test for equality, which misses bindings that are equal but not shared.
    pub fn is_same(&self, other: &View) -> bool {
        std::ptr::eq(self.bindings(), other.bindings())
            && (self.has_state, self.has_stack) == (other.has_state, other.has_stack)
    }

    /// Takes `bindings`, and goes on sharing the present ones if they are the same.
    pub fn bind(&mut self, bindings: &[Binding]) {
        if self.bindings() != bindings {
            self.bindings = (!bindings.is_empty()).then(|| bindings.into());
        }
    }
}

impl Mark {
    /// The mark of code that comes from `origin`, and says nothing else.
    pub fn at(origin: Origin) -> Mark {
        Mark { origin, ..Mark::default() }
    }

    /// Whether this mark would add nothing to the one before it.
    pub fn repeats(&self, last: &Mark) -> bool {
        (self.origin, &self.view) == (last.origin, &last.view) && self.hint.or(last.hint).is_none()
    }
}

impl Code {
    /// The mark that covers a byte.
    #[inline]
    pub fn mark_at(&self, offset: usize) -> Option<&Mark> {
        self.marks[..self.marks.partition_point(|mark| mark.offset as usize <= offset)].last()
    }

    /// Leaves only the branch hints, as the code now stands for several places.
    pub fn forget_origins(&mut self) {
        self.marks.retain(|mark| mark.hint.is_some());
        self.marks.iter_mut().for_each(|mark| mark.origin = Origin::NONE);
        self.forget_variables();
    }

    /// Keeps the lines, and says nothing any more of where the input's values are.
    pub fn forget_variables(&mut self) {
        self.marks.iter_mut().for_each(|mark| mark.view = View::default());
    }

    /// Drops the bindings to each local for which `is_stale` holds, given what [`Home::Local`] has.
    pub fn unbind(&mut self, is_stale: impl Fn(u32, Option<u32>) -> bool) {
        let holds = |binding: &&Binding| match binding.home {
            Home::Local { index, since } => !is_stale(index, since),
            Home::Constant(_) => true,
        };
        let (mut before, mut after) = (None, View::default());
        for view in self.marks.iter_mut().map(|mark| &mut mark.view) {
            if view.bindings != before {
                after.bind(&view.bindings().iter().filter(holds).copied().collect::<Vec<_>>());
            }
            before = std::mem::replace(&mut view.bindings, after.bindings.clone());
        }
    }

    /// Gives a body's declarations and its last `end` the origins that they have in `old`, which
    /// are those of the function's first and last lines.
    pub fn frame_like(&mut self, old: &Code) {
        let framing = |old_offset, offset| {
            old.mark_at(old_offset).map(|mark| Mark { offset, ..Mark::at(mark.origin) })
        };
        if self.mark_at(0).is_none() {
            self.marks.splice(..0, framing(0, 0));
        }
        let end = self.bytes.len() as u32 - 1;
        if self.marks.last().is_none_or(|last| last.offset < end) {
            let last = framing(old.bytes.len() - 1, end);
            self.marks.extend(last.map(|last| Mark { serial: u32::MAX, ..last }));
        }
    }
}

impl Encoder {
    /// Marks the instructions that follow.
    pub fn mark(&mut self, mark: Mark) {
        let offset = self.position() as u32;
        self.marks.pop_if(|last| last.offset == offset);
        if self.marks.last().is_none_or(|last| !mark.repeats(last)) {
            self.marks.push(Mark { offset, ..mark });
        }
    }

    /// Says that what follows does the work of the instruction at `offset` in `code`. It keeps the
    /// line and the hint but no variable, so the locals may be other ones.
    #[inline]
    pub fn continue_at(&mut self, code: &Code, offset: usize) {
        if let Some(mark) = code.mark_at(offset) {
            let hint = mark.hint.filter(|_| mark.offset as usize == offset);
            self.mark(Mark { hint, ..Mark::at(mark.origin) });
        }
    }

    /// Carries over the marks for `range` of `code`, whose bytes are written next.
    pub(super) fn copy_marks(&mut self, code: &Code, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        let first = code.mark_at(range.start).cloned().unwrap_or_default();
        let hint = first.hint.filter(|_| first.offset as usize == range.start);
        self.mark(Mark { hint, ..first });
        let rest = code.marks.partition_point(|mark| mark.offset as usize <= range.start);
        let shift = (self.position() as u32).wrapping_sub(range.start as u32);
        let inside = code.marks[rest..].iter().take_while(|m| (m.offset as usize) < range.end);
        self.marks
            .extend(inside.map(|m| Mark { offset: m.offset.wrapping_add(shift), ..m.clone() }));
    }
}
