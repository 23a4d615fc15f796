//! What grew and what shrank between two modules.

use super::{Function, Sizes};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Indices mean nothing from one build to the next, so the functions without names are one row.
const UNNAMED: &str = "(functions without names)";

/// Two modules compared. It serializes as the JSON of `phial size OLD NEW`.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// The binaries.
    pub total: Change,
    /// Every section of either, the greatest change first. They add up to the total.
    pub sections: Vec<Change>,
    /// The functions whose size differs, the greatest change first. Those of one name are one row.
    pub functions: Vec<Change>,
}

/// The size of one thing in both modules; 0 where it is absent.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Change {
    /// What it is.
    pub name: String,
    /// Its bytes in the first module.
    pub before: usize,
    /// Its bytes in the second.
    pub after: usize,
    /// How much its compressed size grew, if that was measured.
    pub compressed_growth: Option<isize>,
}

impl Change {
    /// How many bytes it grew by.
    pub fn growth(&self) -> isize {
        self.after as isize - self.before as isize
    }
}

impl Difference {
    /// Compares two modules by the names of their sections and functions.
    pub fn between(before: &Sizes, after: &Sizes) -> Difference {
        let both = [before, after];
        let total = changes(both.map(|it| [("total", it.bytes, it.compressed)])).remove(0);
        let sections = both.map(|it| it.sections.iter().map(|s| (&*s.name, s.bytes, s.compressed)));
        let mut functions = changes(both.map(|it| it.functions.iter().map(row)));
        functions.retain(|change| change.growth() != 0);
        Difference { total, sections: changes(sections), functions }
    }
}

/// A name, its bytes, and those after compression.
type Row<'a> = (&'a str, usize, Option<usize>);

fn row(function: &Function) -> Row<'_> {
    let name = if function.symbol.is_some() { &function.name } else { UNNAMED };
    (name, function.bytes, function.compressed)
}

fn changes<'a>(sides: [impl IntoIterator<Item = Row<'a>>; 2]) -> Vec<Change> {
    let mut by_name = BTreeMap::<&str, Change>::new();
    for (rows, sign) in sides.into_iter().zip([-1, 1]) {
        for (name, bytes, compressed) in rows {
            let change = by_name.entry(name).or_default();
            *(if sign < 0 { &mut change.before } else { &mut change.after }) += bytes;
            if let Some(bytes) = compressed {
                *change.compressed_growth.get_or_insert(0) += sign * bytes as isize;
            }
        }
    }
    let named = |(name, change): (&str, Change)| Change { name: name.into(), ..change };
    let mut changes: Vec<Change> = by_name.into_iter().map(named).collect();
    changes.sort_by_key(|change| Reverse(change.growth().abs()));
    changes
}
