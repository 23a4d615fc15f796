//! Carrying a body's marks into the IR: as origins, as hints, and as the sites of a watch.

use super::Lifter;
use crate::code::{Code, Mark, Origin};
use crate::debug::Site;

/// How far the marks of one body have been read.
pub(super) struct Marks<'a> {
    marks: &'a [Mark],
    read: usize,
    /// The offset of the next one.
    pub next: usize,
    /// The origin of the call that the body replaces, and that for its first mark.
    inlined: Option<(Origin, Option<Origin>)>,
    depth: u32,
    /// The number of the call's site, and that site.
    caller: Option<(usize, Site)>,
}

impl<'m> Lifter<'m> {
    /// Starts on the marks of a body, which is the function's own unless a frame is open.
    pub(super) fn begin_marks(&mut self, code: &'m Code) -> Marks<'m> {
        let next = code.marks.first().map_or(usize::MAX, |first| first.offset as usize);
        let mut marks =
            Marks { marks: &code.marks, read: 0, next, inlined: None, depth: 0, caller: None };
        if let Some(inlinings) = self.module.inlinings.as_ref().filter(|_| !self.frames.is_empty())
        {
            let call = Origin(std::mem::take(&mut self.b.origin));
            marks.inlined = Some((call, inlinings.add(call, code)));
            marks.depth = inlinings.trail(call).len() as u32;
            let site = self.watch.as_ref().and_then(|watch| watch.site());
            marks.caller = site.map(|(number, site)| (number, site.clone()));
        }
        marks
    }

    /// Takes the marks up to the instruction at `offset`, which is lifted next.
    #[cold]
    pub(super) fn reach_marks(&mut self, marks: &mut Marks<'_>, offset: usize) {
        let rest = &marks.marks[marks.read..];
        marks.read += rest.iter().take_while(|mark| mark.offset as usize <= offset).count();
        marks.next = marks.marks.get(marks.read).map_or(usize::MAX, |next| next.offset as usize);
        let mark = &marks.marks[marks.read - 1];
        self.hint = mark.hint;
        self.b.origin = match marks.inlined {
            Some((_, Some(first))) if mark.origin != Origin::NONE => {
                first.0 + marks.read as u32 - 1
            }
            Some(_) => Origin::NONE.0,
            None => mark.origin.0,
        };
        if let Some(watch) = &mut self.watch {
            let (view, first_local) = (mark.view.clone(), self.activation.first_local);
            let caller = marks.caller.as_ref().map(|&(number, _)| number);
            watch.enter(self.b.func(), Site { view, first_local, depth: marks.depth, caller });
        }
    }

    /// Goes back to the call, if the body was inlined.
    pub(super) fn end_marks(&mut self, marks: Marks<'_>) {
        marks.inlined.into_iter().for_each(|(call, _)| self.b.origin = call.0);
        if let (Some(watch), Some((_, site))) = (&mut self.watch, marks.caller) {
            watch.enter(self.b.func(), site);
        }
    }
}
