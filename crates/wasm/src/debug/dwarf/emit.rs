//! Adds to the copied units what the plans say of the new code: lines, ranges, locations, and the
//! entries for inlined calls.

use super::copy::Copies;
use super::entries::{Entry, Kind, Location};
use super::instances::{Node, Place, Plan};
use super::lines::{FileRef, Position};
use super::{Damage, Dwarf, MAX_DEPTH, Result};
use gimli::constants::*;
use gimli::write::{
    self, Address, AttributeValue, DebugInfoRef, FileId, FileInfo, LineString, LineStringTable,
    Unit, UnitEntryId,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

struct Emitter<'e, 'a> {
    dwarf: &'e Dwarf<'a>,
    copies: &'e Copies,
    /// The offset that is DWARF's address 0.
    base: u32,
    number: usize,
    unit: &'e mut Unit,
    strings: &'e mut LineStringTable,
    /// The files of other units that have been added to this one.
    borrowed: FxHashMap<FileRef, Option<FileId>>,
}

pub(super) fn emit(
    dwarf: &Dwarf<'_>,
    plans: &[Plan],
    copies: &Copies,
    base: u32,
    out: &mut write::Dwarf,
) -> Result<()> {
    let mut owned = vec![Vec::new(); copies.units.len()];
    plans.iter().for_each(|plan| plan.unit.into_iter().for_each(|unit| owned[unit].push(plan)));
    for (number, plans) in owned.into_iter().enumerate() {
        let (unit, strings) = (out.units.get_mut(copies.units[number].id), &mut out.line_strings);
        let (root, borrowed) = (unit.root(), FxHashMap::default());
        let mut emitter = Emitter { dwarf, copies, base, number, unit, strings, borrowed };
        for plan in &plans {
            emitter.lines(plan);
            emitter.nodes(plan)?;
        }
        if !plans.is_empty() {
            emitter.set(root, DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
            emitter
                .range_list(root, &plans.iter().map(|plan| plan.body.clone()).collect::<Vec<_>>());
        }
    }
    for (number, tree) in dwarf.trees.iter().enumerate() {
        let (unit, root) = (&copies.units[tree.unit], &tree.entries[0]);
        if let (true, None, Some(id)) =
            (copies.is_abstract[number], root.origin, unit.entry(root.offset))
        {
            out.units
                .get_mut(unit.id)
                .get_mut(id)
                .set(DW_AT_inline, AttributeValue::Inline(DW_INL_inlined));
        }
    }
    Ok(())
}

impl Emitter<'_, '_> {
    fn set(&mut self, id: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.unit.get_mut(id).set(name, value);
    }

    fn address(&self, offset: u32) -> u64 {
        (offset - self.base).into()
    }

    /// This unit's number for a file of any unit.
    fn file(&mut self, file: FileRef) -> Option<FileId> {
        let known = self.dwarf.files[file.unit as usize].get(file.index as usize)?.as_ref()?;
        if file.unit as usize == self.number {
            return self.copies.units[self.number].files.get(file.index as usize).copied();
        }
        let (program, strings) = (&mut self.unit.line_program, &mut *self.strings);
        *self.borrowed.entry(file).or_insert_with(|| {
            (!program.is_none() && !known.name.is_empty()).then_some(())?;
            let encoding = program.encoding();
            let directory = match &known.directory[..] {
                [] => program.default_directory(),
                path => program.add_directory(LineString::new(path, encoding, strings)),
            };
            program.file_has_md5 &= known.md5.is_some();
            let info = known.md5.map(|md5| FileInfo { md5, ..FileInfo::default() });
            Some(program.add_file(LineString::new(known.name, encoding, strings), directory, info))
        })
    }

    /// Writes one sequence for a function that has any line.
    fn lines(&mut self, plan: &Plan) {
        let first = plan.rows.iter().find_map(|(_, row)| self.file(row.as_ref()?.position.file));
        let Some(first) = first else { return };
        let start = self.address(plan.body.start);
        self.unit.line_program.begin_sequence(Some(Address::Constant(start)));
        self.unit.line_program.row().file = first;
        let (mut last_line, mut is_past_prologue) = (None, false);
        for &(offset, old) in &plan.rows {
            let old = old.and_then(|old| Some((old, self.file(old.position.file)?)));
            let row = self.unit.line_program.row();
            row.address_offset = (offset - plan.body.start).into();
            (row.line, row.column, row.is_statement) = (0, 0, false);
            if let Some((old, file)) = old {
                let Position { line, column, .. } = old.position;
                (row.file, row.line, row.column) = (file, line.into(), column.into());
                row.discriminator = old.discriminator.into();
                // The instruction that started the line may have gone.
                row.is_statement =
                    last_line.replace((file, line)) != Some((file, line)) || old.is_statement;
                row.prologue_end = old.is_past_prologue && !is_past_prologue;
                is_past_prologue |= old.is_past_prologue;
            }
            self.unit.line_program.generate_row();
        }
        self.unit.line_program.end_sequence(plan.body.len() as u64);
    }

    fn nodes(&mut self, plan: &Plan) -> Result<()> {
        // Variables go before the scopes beside them, and parameters keep their order.
        let dwarf = self.dwarf;
        let entry =
            |node: &Node| node.source.map(|(tree, i)| &dwarf.trees[tree].entries[i as usize]);
        let mut children = vec![Vec::new(); plan.nodes.len()];
        plan.nodes.iter().enumerate().skip(1).for_each(|(i, node)| children[node.parent].push(i));
        let mut pending = Vec::from_iter(plan.nodes.first().map(|_| (0, self.unit.root(), 0)));
        while let Some((index, parent, depth)) = pending.pop() {
            if depth > MAX_DEPTH {
                return Err(Damage(format!(
                    "inlined scopes are nested more than {MAX_DEPTH} deep"
                )));
            }
            let node = &plan.nodes[index];
            let id = match (node.source, entry(node)) {
                (Some((tree, _)), Some(entry)) if !self.copies.is_abstract[tree] => {
                    self.copies.units[self.number].entry(entry.offset).expect("it has stayed")
                }
                // A static variable is in the abstract instance, once for all.
                (_, Some(entry)) if entry.kind == Kind::Member && entry.is_pinned => continue,
                (_, entry) => self.instance(node, entry, parent)?,
            };
            match &node.ranges[..] {
                [first] if entry(node).is_some_and(|entry| entry.kind == Kind::Member) => {
                    let address = Address::Constant(self.address(first.start));
                    self.set(id, DW_AT_low_pc, AttributeValue::Address(address));
                }
                ranges => self.ranges(id, ranges),
            }
            self.location(id, &node.location);
            if index == 0 {
                self.function(id, plan);
            }
            children[index]
                .sort_by_key(|&i| entry(&plan.nodes[i]).is_none_or(|it| it.kind == Kind::Scope));
            pending.extend(children[index].iter().rev().map(|&child| (child, id, depth + 1)));
        }
        Ok(())
    }

    /// Makes a concrete instance of an entry.
    fn instance(
        &mut self,
        node: &Node,
        entry: Option<&Entry<'_>>,
        parent: UnitEntryId,
    ) -> Result<UnitEntryId> {
        let is_root = node.source.is_none_or(|(_, index)| index == 0);
        let tag = entry.map_or(DW_TAG_subprogram, |entry| entry.tag);
        let id = self
            .unit
            .add(parent, if is_root && node.is_inlined { DW_TAG_inlined_subroutine } else { tag });
        if let (None, Some(name)) = (entry, node.body.and_then(|body| self.dwarf.names.get(&body)))
        {
            self.set(id, DW_AT_name, AttributeValue::String(name.replace('\0', "").into()));
        }
        if let Some(entry) = entry {
            let own = (is_root || entry.kind == Kind::Member).then_some(entry.offset);
            if let Some(origin) = entry.origin.or(own) {
                let reference = self.reference(origin).ok_or_else(|| {
                    Damage(format!(
                        "the entry at {:#x} refers to {origin:#x}, where there is none",
                        entry.offset
                    ))
                })?;
                self.set(id, DW_AT_abstract_origin, reference);
            }
            if let Location::Constant(value) = &entry.location {
                self.set(id, DW_AT_const_value, value.clone());
            }
        }
        if let Some(call) = node.call.or(entry.and_then(|entry| entry.call))
            && let Some(file) = self.file(call.file)
        {
            self.set(id, DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
            self.set(id, DW_AT_call_line, AttributeValue::Udata(call.line.into()));
            self.set(id, DW_AT_call_column, AttributeValue::Udata(call.column.into()));
        }
        Ok(id)
    }

    /// A reference to what the input's entry at `offset` has become.
    fn reference(&self, offset: usize) -> Option<AttributeValue> {
        let units = &self.copies.units;
        let number = units.partition_point(|unit| unit.entries[0].0 <= offset).checked_sub(1)?;
        let id = units[number].entry(offset)?;
        Some(match number == self.number {
            true => AttributeValue::UnitRef(id),
            false => AttributeValue::DebugInfoRef(DebugInfoRef::Entry(units[number].id, id)),
        })
    }

    fn function(&mut self, id: UnitEntryId, plan: &Plan) {
        if let Some(base) = &plan.frame_base {
            let base = write::Expression::raw(base.bytes.to_vec());
            self.set(id, DW_AT_frame_base, AttributeValue::Exprloc(base));
        }
        if plan.has_new_signature {
            self.set(id, DW_AT_calling_convention, AttributeValue::CallingConvention(DW_CC_nocall));
        }
    }

    fn ranges(&mut self, id: UnitEntryId, ranges: &[Range<u32>]) {
        let address = |offset| AttributeValue::Address(Address::Constant(self.address(offset)));
        match ranges {
            [] => {}
            [only] => {
                let size = AttributeValue::Udata(only.len() as u64);
                let high = if self.unit.version() < 4 { address(only.end) } else { size };
                self.set(id, DW_AT_low_pc, address(only.start));
                self.set(id, DW_AT_high_pc, high);
            }
            _ => self.range_list(id, ranges),
        }
    }

    fn range_list(&mut self, id: UnitEntryId, ranges: &[Range<u32>]) {
        let pair = |range: &Range<u32>| write::Range::OffsetPair {
            begin: self.address(range.start),
            end: self.address(range.end),
        };
        let list = write::RangeList(ranges.iter().map(pair).collect());
        let list = self.unit.ranges.add(list);
        self.set(id, DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn location(&mut self, id: UnitEntryId, place: &Place) {
        let unit = &self.copies.units[self.number];
        let value = match place {
            Place::Nowhere => None,
            Place::Fixed(rendered) => unit.expression(rendered).map(AttributeValue::Exprloc),
            Place::List(list) => {
                let pairs = list.iter().filter_map(|(range, rendered)| {
                    let (begin, end) = (self.address(range.start), self.address(range.end));
                    Some(write::Location::OffsetPair {
                        begin,
                        end,
                        data: unit.expression(rendered)?,
                    })
                });
                let list = Some(write::LocationList(pairs.collect())).filter(|it| !it.0.is_empty());
                list.map(|list| AttributeValue::LocationListRef(self.unit.locations.add(list)))
            }
        };
        value.into_iter().for_each(|value| self.set(id, DW_AT_location, value));
    }
}
