//! Variables: which locals the marks must follow, and where each location holds in the output.

use super::Dwarf;
use super::entries::Location;
use super::expression::{Expression, Rendered, Surroundings, Term};
use crate::code::{Binding, Home, Mark, Name, View};
use crate::debug::contents::MAX_CELLS;
use std::collections::BTreeMap;
use std::ops::Range;

/// A piece of the output that came from one offset of a function.
#[derive(Clone)]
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
                for &term in &expression.0 {
                    let read =
                        if let Term::FrameBase(_) = term { tree.frame_base } else { Some(term) };
                    if let Some(Term::Local(local)) = read
                        && local < locals
                    {
                        changes.extend([(range.start, local, 1), (range.end, local, -1)]);
                    }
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
    let (mut found, mut results) = (Vec::new(), Vec::<Rendered>::new());
    for (range, expression) in list {
        let before = |offset| visits.partition_point(|visit| visit.offset < offset);
        let inside = &visits[before(range.start)..before(range.end)];
        let Some(left) = budget.checked_sub(inside.len()) else { return Vec::new() };
        *budget = left;
        for run in inside.chunk_by(|a, b| a.view.is_same(b.view)) {
            let Some(result) = expression.render(Surroundings { view: run[0].view, ..around })
            else {
                continue;
            };
            if results.last() != Some(&result) {
                results.push(result);
            }
            found.extend(
                run.iter().map(|visit| (visit.bytes.start, visit.bytes.end, results.len() - 1)),
            );
        }
    }
    found.sort_unstable();
    let mut locations = Locations::new();
    for (start, end, result) in found {
        match locations.last_mut() {
            Some((last, _)) if last.end > start => {}
            Some((last, same)) if last.end == start && *same == results[result] => last.end = end,
            _ => locations.push((start..end, results[result].clone())),
        }
    }
    locations
}
