//! The runs of addresses that each become one symbol: stretches of data, exports and imports.

use super::elf::MAX_SIZE;
use super::{Form, GAP, Image, Role};
use std::ops::Range;

/// Addresses that become one symbol of the unit, other than a function of this file.
pub(in crate::x86) struct Region {
    pub range: Range<u64>,
    pub name: String,
    pub kind: RegionKind,
}

pub(in crate::x86) enum RegionKind {
    /// Data whose contents are at `source`.
    Data {
        role: Role,
        source: u64,
        align: u64,
        is_exported: bool,
    },
    Import(Import),
}

pub(in crate::x86) struct Import {
    /// An `STT_` constant, which is `STT_NOTYPE` in an object file.
    pub kind: u8,
    pub is_weak: bool,
    pub version: Option<String>,
}

impl Image<'_> {
    /// Makes up `size` addresses.
    pub(super) fn allocate(&mut self, size: u64) -> u64 {
        let start = (self.end + GAP).next_multiple_of(GAP);
        self.end = start + size;
        start
    }

    pub(super) fn add_region(&mut self, name: &str, size: u64, kind: RegionKind) -> u64 {
        let start = self.allocate(size);
        self.regions.push(Region { range: start..start + size, name: name.into(), kind });
        start
    }

    /// Makes one region of each run of data sections that have the same role.
    pub(super) fn add_stretches(&mut self) {
        self.sections.sort_by_key(|section| (section.range.start, section.range.end));
        for run in self.sections.chunk_by(|a, b| a.role == b.role) {
            let (role, range) = (run[0].role, run[0].range.start..run[run.len() - 1].range.end);
            let name = match role {
                Role::Constant => "rodata",
                Role::Relocated => "tables",
                Role::Writable => "data",
                Role::ThreadLocal => "thread_data",
                _ => continue,
            };
            let align = run.iter().map(|section| section.align).max().unwrap_or(1);
            // The alignment of a later section holds only if the whole starts at a multiple of it.
            let start = range.start / align * align;
            let is_free = self.regions.last().is_none_or(|last| last.range.end < start);
            let range = if is_free { start..range.end } else { range };
            let kind = RegionKind::Data { role, source: range.start, align, is_exported: false };
            self.regions.push(Region { range, name: name.into(), kind });
        }
        self.regions.sort_by_key(|region| region.range.start);
    }

    /// The index of the region that holds `address` or is nearest to it, and the offset in that.
    pub fn region(&self, address: u64) -> Option<(usize, i32)> {
        let after = self.regions.partition_point(|region| region.range.start <= address);
        let distance = |&index: &usize| {
            let range = &self.regions[index].range;
            range.start.saturating_sub(address) + address.saturating_sub(range.end)
        };
        let index =
            (after.saturating_sub(1)..self.regions.len().min(after + 1)).min_by_key(distance)?;
        let offset = address.wrapping_sub(self.regions[index].range.start) as i64;
        Some((index, offset.try_into().ok()?))
    }

    /// The index and name of the import at `address`.
    pub fn import(&self, address: u64) -> Option<(usize, &str)> {
        let (index, 0) = self.region(address)? else { return None };
        let region = &self.regions[index];
        matches!(region.kind, RegionKind::Import(_)).then_some((index, &region.name))
    }

    /// How many of the first regions are stretches of a linked file, and one region that holds them
    /// all at their own distances; if there are several. Nothing in it counts as constant.
    pub fn joined_stretches(&self) -> Option<(usize, Region)> {
        let is_stretch = |region: &&Region| match region.kind {
            RegionKind::Data { role, is_exported, .. } => !is_exported && role != Role::ThreadLocal,
            RegionKind::Import(_) => false,
        };
        let count = self.regions.iter().take_while(is_stretch).count();
        let [first, .., last] = &self.regions[..count] else { return None };
        let align = self.sections.iter().filter(|s| s.role.is_data()).map(|s| s.align).max()?;
        let range = first.range.start / align * align..last.range.end;
        let kind = RegionKind::Data {
            role: Role::Writable,
            source: range.start,
            align,
            is_exported: false,
        };
        let fits = self.form != Form::Relocatable && range.end - range.start <= MAX_SIZE;
        fits.then(|| (count, Region { range, name: "data".into(), kind }))
    }
}
