//! Writes each unit, with what the plans say of the new code: ranges, locations, and the entries for
//! inlined calls.

use super::encode::Encoder;
use super::entries::{Entry, Kind, Location};
use super::expression::Rendered;
use super::instances::{Node, Place, Plan};
use super::line_table::LineTable;
use super::offset_set::OffsetSet;
use super::part::{Encoded, Target, unsigned};
use super::{Dwarf, Result, Slice};
use gimli::UnitRef;
use gimli::constants::*;
use std::borrow::Cow;

/// What the writers of all units share.
pub(super) struct Job<'d, 'a> {
    pub dwarf: &'d Dwarf<'a>,
    /// The new index of each global.
    pub globals: Vec<Option<u32>>,
    /// By tree: whether it is now an abstract instance.
    pub is_abstract: Vec<bool>,
    /// The input's strings that have been named.
    pub strings: OffsetSet,
}

/// Writes one unit.
pub(super) struct Writer<'d, 'a> {
    pub job: &'d Job<'d, 'a>,
    pub number: usize,
    pub unit: UnitRef<'d, Slice<'a>>,
    pub lines: LineTable<'d, 'a>,
    pub out: Encoder,
}

impl Job<'_, '_> {
    /// Writes the unit with this number, which describes the functions of `plans`.
    pub fn unit(&self, number: usize, plans: &[Plan]) -> Result<Encoded> {
        let unit = self.dwarf.units[number].read.unit_ref(&self.dwarf.sections);
        let mut lines = LineTable::new(self.dwarf, number)?;
        plans.iter().for_each(|plan| lines.add(plan));
        let out = Encoder::new(unit.encoding(), unit.header.length_including_self());
        let mut writer = Writer { job: self, number, unit, lines, out };
        writer.entries(plans)?;
        let (lines, paths) = writer.lines.finish()?;
        Ok(writer.out.finish(lines, paths))
    }
}

impl<'d, 'a> Writer<'d, 'a> {
    fn entry(&self, node: &Node) -> Option<&'d Entry<'a>> {
        node.source.map(|(tree, i)| &self.job.dwarf.trees[tree].entries[i as usize])
    }

    /// Adds the entries for these nodes and all below them, but for those that the input has.
    pub fn add_instances(&mut self, plan: &Plan, nodes: &[u32]) {
        let mut pending = smallvec::SmallVec::<[_; 16]>::from_elem(nodes.iter(), 1);
        while let Some(siblings) = pending.last_mut() {
            let Some(&index) = siblings.next() else {
                pending.pop();
                if !pending.is_empty() {
                    self.out.close();
                }
                continue;
            };
            let node = &plan.nodes[index as usize];
            let is_copied = node.source.is_some_and(|(tree, _)| !self.job.is_abstract[tree]);
            // A static variable is in the abstract instance, once for all.
            if !is_copied
                && !self.entry(node).is_some_and(|it| it.kind == Kind::Member && it.is_pinned)
            {
                self.open_instance(node);
                self.describe(plan, index);
                pending.push(plan.children.get(index).iter());
            }
        }
    }

    /// Starts a concrete instance of an entry.
    fn open_instance(&mut self, node: &Node) {
        let (entry, is_root) = (self.entry(node), node.source.is_none_or(|(_, index)| index == 0));
        let tag = entry.map_or(DW_TAG_subprogram, |entry| entry.tag);
        self.out
            .open(if is_root && node.is_inlined { DW_TAG_inlined_subroutine } else { tag }, None);
        if let Some(entry) = entry {
            let own = (is_root || entry.kind == Kind::Member).then_some(entry.offset);
            if let Some(origin) = entry.origin.or(own) {
                self.reference(DW_AT_abstract_origin, origin);
            }
            if let Location::Constant(form, bytes) = &entry.location {
                self.out.raw(DW_AT_const_value, *form, bytes);
            }
        } else if let Some(name) = node.body.and_then(|body| self.job.dwarf.names.get(&body)) {
            self.out.string(DW_AT_name, name.as_bytes());
        }
        if let Some(call) = node.call.or(entry.and_then(|entry| entry.call))
            && let Some(file) = self.lines.file_number(call.file)
        {
            self.out.number(DW_AT_call_file, file);
            self.out.number(DW_AT_call_line, call.line.into());
            self.out.number(DW_AT_call_column, call.column.into());
        }
    }

    /// Refers to what the input's entry at `offset` becomes.
    #[inline]
    pub fn reference(&mut self, name: DwAt, offset: usize) {
        let header = &self.unit.header;
        let is_own = offset.wrapping_sub(header.offset().0) < header.length_including_self();
        let offset = offset.try_into().unwrap_or(u32::MAX);
        self.out
            .offset(name, if is_own { Target::Entry(offset) } else { Target::AnyEntry(offset) });
    }

    /// Gives the unit's root its code.
    pub fn describe_unit(&mut self, plans: &[Plan]) {
        if !plans.is_empty() {
            self.out.address(DW_AT_low_pc, 0);
            self.out.ranges(plans.iter().map(|plan| plan.body.clone()));
        }
    }

    /// Gives the last entry the code and the location of a node.
    pub fn describe(&mut self, plan: &Plan, index: u32) {
        let node = &plan.nodes[index as usize];
        match &node.ranges[..] {
            [] => {}
            [only] => {
                self.out.address(DW_AT_low_pc, only.start);
                match self.entry(node).map(|entry| entry.kind) {
                    Some(Kind::Member) => {}
                    _ if self.out.encoding.version < 4 => self.out.address(DW_AT_high_pc, only.end),
                    _ => self.out.number(DW_AT_high_pc, only.len() as u64),
                }
            }
            ranges => self.out.ranges(ranges.iter().cloned()),
        }
        match &node.location {
            Place::Nowhere => {}
            Place::Fixed(rendered) => self.expression(DW_AT_location, rendered),
            Place::List(list) => {
                for (range, rendered) in list {
                    if let Some(bytes) = self.resolve(rendered) {
                        self.out.push_location(range.clone(), &bytes);
                    }
                }
                self.out.end_locations();
            }
        }
        if let (0, Some(base)) = (index, &plan.frame_base) {
            self.expression(DW_AT_frame_base, base);
        }
        if index == 0 && plan.has_new_signature {
            self.out.number(DW_AT_calling_convention, DW_CC_nocall.0.into());
        }
    }

    pub fn expression(&mut self, name: DwAt, rendered: &Rendered) {
        if let Some(bytes) = self.resolve(rendered) {
            self.out.expression(name, &bytes);
        }
    }

    /// The bytes of an expression, unless it converts to a type that this unit has not written yet.
    /// LLVM puts those first, as the length of their offsets must be known.
    fn resolve<'r>(&self, rendered: &'r Rendered) -> Option<Cow<'r, [u8]>> {
        if rendered.conversions.is_empty() {
            return Some(Cow::Borrowed(&rendered.bytes));
        }
        let (mut bytes, mut done) = (Vec::new(), 0);
        for &(position, ty) in &rendered.conversions {
            bytes.extend(&rendered.bytes[std::mem::replace(&mut done, position)..position]);
            bytes.push(
                if self.out.encoding.version < 5 { DW_OP_GNU_convert } else { DW_OP_convert }.0,
            );
            unsigned(&mut bytes, self.out.new_offset(ty)?.into());
        }
        bytes.extend(&rendered.bytes[done..]);
        Some(Cow::Owned(bytes))
    }
}
