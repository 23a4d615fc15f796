//! Where the active segments go.

use super::*;

impl Module<'_> {
    /// The mode of an element segment or a data segment.
    pub fn mode(&self, kind: IndexKind, segment: u32) -> &Mode {
        let i = segment as usize;
        if kind == IndexKind::Elem { &self.elems[i].mode } else { &self.datas[i].mode }
    }

    /// The active segments of a kind that are written, each with its table or memory.
    pub fn active(&self, kind: IndexKind) -> impl Iterator<Item = (u32, u32)> + '_ {
        self.order[kind].iter().filter_map(move |&segment| match self.mode(kind, segment) {
            Mode::Active { target, .. } => Some((segment, *target)),
            _ => None,
        })
    }

    /// The address of an active segment, if it is a constant at which the segment cannot trap.
    pub fn safe_address(&self, kind: IndexKind, segment: u32) -> Option<u64> {
        let Mode::Active { target, offset } = self.mode(kind, segment) else { return None };
        let address = offset.number()?.imm;
        let (len, room) = if kind == IndexKind::Elem {
            let len = match &self.elems[segment as usize].items {
                Items::Funcs(funcs) => funcs.len(),
                Items::Exprs(_, exprs) => exprs.len(),
            };
            (len, self.tables[*target as usize].ty.initial)
        } else {
            let memory = &self.memories[*target as usize];
            let room = memory.initial.saturating_mul(1 << memory.page_size_log2.unwrap_or(16));
            (self.datas[segment as usize].bytes.len(), room)
        };
        (address.checked_add(len as u64)? <= room).then_some(address)
    }
}
