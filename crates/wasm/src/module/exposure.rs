//! Who can get at a definition.

use super::*;
use crate::code::Role;

/// How far a reference to a function can travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exposure {
    /// There is none: every use is a direct call.
    Called,
    /// It starts the module or sits in a table that is only called through. Its type matters.
    Anonymous,
    /// The host may come to hold it, and tell it from every other function.
    Identified,
}

impl Module<'_> {
    /// Whether each definition of a kind is imported or exported.
    pub fn external(&self, kind: IndexKind) -> Vec<bool> {
        let mut external = vec![false; self.count(kind)];
        external[..self.imported[kind] as usize].fill(true);
        let exports = self.exports.iter().filter(|export| export.kind == kind);
        exports.for_each(|export| external[export.index as usize] = true);
        external
    }

    /// Whether each table is external, or named by an instruction, other than a call, whose
    /// operator passes `test`.
    pub fn tables_open_to(&self, test: impl Fn(Op) -> bool) -> Vec<bool> {
        let mut open = self.external(IndexKind::Table);
        for r in self.mentions(IndexKind::Table) {
            open[r.index as usize] |= matches!(r.role, Role::Of(op) if test(op));
        }
        open
    }

    /// The exposure of each function.
    pub fn exposures(&self) -> Vec<Exposure> {
        let mut exposures = vec![Exposure::Called; self.funcs.len()];
        let mut raise = |kind, index: u32, to: Exposure| {
            if kind == IndexKind::Func {
                exposures[index as usize] = exposures[index as usize].max(to);
            }
        };
        let read = self.tables_open_to(reads_table);
        for kind in [IndexKind::Table, IndexKind::Global, IndexKind::Elem] {
            for &index in &self.order[kind] {
                let table = (kind == IndexKind::Elem).then(|| self.elems[index as usize].filled());
                let is_hidden = table.flatten().is_some_and(|table| !read[table as usize]);
                let to = if is_hidden { Exposure::Anonymous } else { Exposure::Identified };
                self.each_use(kind, index, &mut |kind, index| raise(kind, index, to));
            }
        }
        self.start.into_iter().for_each(|func| raise(IndexKind::Func, func, Exposure::Anonymous));
        self.exports.iter().for_each(|e| raise(e.kind, e.index, Exposure::Identified));
        self.mentions(IndexKind::Func).for_each(|r| raise(r.kind, r.index, Exposure::Identified));
        exposures
    }
}

/// Whether an operator can take a reference out of a table.
pub(crate) fn reads_table(op: Op) -> bool {
    matches!(op, Op::TableGet | Op::TableCopy)
}

impl Elem {
    /// The table that this segment fills, if it is active and a plain list of functions.
    pub fn filled(&self) -> Option<u32> {
        match (&self.mode, &self.items) {
            (Mode::Active { target, .. }, Items::Funcs(_)) => Some(*target),
            _ => None,
        }
    }
}
