//! Variables: which locals the marks must follow, and where each location holds in the output.

use super::Dwarf;
use super::entries::Location;
use super::expression::{Expression, Rendered, Surroundings};
use crate::code::{Binding, Home, Mark, Name, View};
use crate::debug::contents::MAX_CELLS;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;

/// A piece of the output that came from one offset of a function.
pub(super) struct Visit<'m> {
    pub offset: u32,
    pub bytes: Range<u32>,
    pub view: &'m View,
}

/// A location list for the output, in order.
pub(super) type Locations = Vec<(Range<u32>, Rendered)>;

impl Dwarf<'_> {
    /// Binds each local of the input's body at `position` to itself, wherever a location reads it.
    /// The body has this many `locals`.
    pub(in crate::debug) fn bind(&self, position: usize, locals: u32, marks: &mut [Mark]) {
        let Some(tree) = self.tree(position) else { return };
        let mut changes = Vec::new();
        for entry in &tree.entries {
            let Location::List(list) = &entry.location else { continue };
            for (range, expression) in list {
                for local in expression.locals(tree.frame_base).filter(|&local| local < locals) {
                    changes.extend([(range.start, local, 1), (range.end, local, -1)]);
                }
            }
        }
        changes.sort_unstable();
        let (mut changes, mut readers) = (&changes[..], BTreeMap::<u32, i32>::new());
        let mut view = marks[0].view.clone();
        for mark in marks {
            let due;
            (due, changes) = changes.split_at(changes.partition_point(|it| it.0 <= mark.origin.0));
            for &(_, local, change) in due {
                *readers.entry(local).or_default() += change;
                if readers[&local] == 0 {
                    readers.remove(&local);
                }
            }
            if !due.is_empty() {
                let own = |&index| Binding {
                    name: Name { depth: 0, local: index },
                    home: Home::Local { index, since: None },
                };
                view.bind(&readers.keys().take(MAX_CELLS).map(own).collect::<Vec<_>>());
            }
            mark.view = view.clone();
        }
    }
}

/// Where the entries of `list` hold among `visits`, which are in the order of their offsets. Each
/// visit that is looked at takes one from `budget`, and without any left the variable has no location.
pub(super) fn locate(
    list: &[(Range<u32>, Expression<'_>)],
    visits: &[Visit<'_>],
    around: Surroundings<'_>,
    budget: &mut usize,
) -> Locations {
    let (mut found, mut results) = (Vec::<(u32, u32, usize)>::new(), Vec::<Rendered>::new());
    for (range, expression) in list {
        let before = |offset| visits.partition_point(|visit| visit.offset < offset);
        let inside = &visits[before(range.start)..before(range.end)];
        let Some(left) = budget.checked_sub(inside.len()) else { return Vec::new() };
        *budget = left;
        let mut homes: SmallVec<[_; 2]> =
            expression.locals(around.frame_base).map(|local| (local, None)).collect();
        let (mut flags, mut holds) = (None, false);
        for run in inside.chunk_by(|a, b| a.view.is_same(b.view)) {
            // From one view to the next, it is mostly other variables that have moved.
            let (at, view) = (Surroundings { view: run[0].view, ..around }, run[0].view);
            let now = Some((view.has_state, view.has_stack));
            let mut is_new = std::mem::replace(&mut flags, now) != now;
            for (local, home) in &mut homes {
                is_new |= std::mem::replace(home, at.home(*local)) != *home;
            }
            if is_new {
                let result = expression.render(at);
                holds = result.is_some();
                results.extend(result.filter(|result| results.last() != Some(result)));
            }
            for Visit { bytes, .. } in run.iter().filter(|_| holds) {
                match found.last_mut() {
                    Some((_, end, result))
                        if (*end, *result + 1) == (bytes.start, results.len()) =>
                    {
                        *end = bytes.end
                    }
                    _ => found.push((bytes.start, bytes.end, results.len() - 1)),
                }
            }
        }
    }
    found.sort_unstable();
    let mut locations = Locations::new();
    for (start, end, result) in found {
        // Where the input's entries overlap, the earlier one holds.
        let start = locations.last().map_or(start, |(last, _)| last.end.max(start));
        match locations.last_mut() {
            _ if start >= end => {}
            Some((last, same)) if last.end == start && *same == results[result] => last.end = end,
            _ => locations.push((start..end, results[result].clone())),
        }
    }
    locations
}
