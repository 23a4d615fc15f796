//! Copies the entries that stay, without anything that they say of the old code.
//!
//! A function that has not been inlined keeps its entries. Those of one that has become the abstract
//! instance, which every copy of it refers to. The entries of code that has gone are left out, unless
//! something else needs them.

use super::emit::Writer;
use super::entries::{Kind, target};
use super::expression::Expression;
use super::instances::Plan;
use super::lines::FileRef;
use super::part::{LINES, Target};
use super::{Damage, Result, Slice};
use gimli::{Abbreviation, Attribute, AttributeValue, EntriesRaw, Section, constants::*};
use smallvec::SmallVec;

/// What becomes of an entry, if it is not just copied.
#[derive(Clone, Copy)]
enum Fate<'p> {
    Gone,
    /// It is the function that inlined copies refer to.
    Abstract,
    /// It describes this node of a function.
    Node(&'p Plan, u32),
}

impl<'a> Writer<'_, 'a> {
    /// The fates of the unit's entries, in the order of their offsets.
    fn fates<'p>(&self, plans: &'p [Plan]) -> Vec<(usize, Fate<'p>)> {
        let (dwarf, is_abstract) = (self.job.dwarf, &self.job.is_abstract);
        let trees = dwarf.units[self.number].trees.clone();
        let mut owners = vec![None; trees.len()];
        for plan in plans {
            if let Some((tree, _)) = plan.nodes.first().and_then(|root| root.source) {
                owners[tree - trees.start] = Some(plan).filter(|_| !is_abstract[tree]);
            }
        }
        let (mut fates, mut stays) = (Vec::new(), Vec::new());
        for (number, owner) in trees.zip(owners) {
            let entries = &dwarf.trees[number].entries;
            stays.clear();
            stays.resize(entries.len(), false);
            for (index, node) in (0..).zip(owner.map_or(&[][..], |plan| &plan.nodes)) {
                if let (Some(plan), Some((_, entry)), false) = (owner, node.source, node.is_inlined)
                {
                    stays[entry as usize] = true;
                    fates.push((entries[entry as usize].offset, Fate::Node(plan, index)));
                }
            }
            for (i, entry) in entries.iter().enumerate().rev() {
                let is_origin = is_abstract[number]
                    && entry.origin.is_none()
                    && (i == 0 || entry.kind == Kind::Member);
                fates.extend((is_origin && i == 0).then_some((entry.offset, Fate::Abstract)));
                stays[i] |= is_origin || entry.is_pinned || dwarf.referenced.contains(entry.offset);
                stays[entry.parent as usize] |= stays[i];
            }
            for (i, entry) in entries.iter().enumerate() {
                stays[i] |= entry.kind == Kind::Other && stays[entry.parent as usize];
                fates.extend((!stays[i]).then_some((entry.offset, Fate::Gone)));
            }
        }
        fates.sort_unstable_by_key(|it| it.0);
        fates
    }

    /// Writes all entries of the unit, which describes the functions of `plans`.
    pub(super) fn entries(&mut self, plans: &[Plan]) -> Result<()> {
        let mut fates = self.fates(plans).into_iter().peekable();
        let unit = self.unit;
        let (mut input, start) = (unit.entries_raw(None)?, unit.header.offset().0);
        // The entries that are open below the root: each with its depth, and any node that it is.
        let (mut open, mut has_root) = (Vec::new(), false);
        while !input.is_empty() {
            let (depth, offset) = (input.next_depth(), start + input.next_offset().0);
            let Some(abbreviation) = input.read_abbreviation()? else { continue };
            let fate = fates.next_if(|it| it.0 == offset).map(|it| it.1);
            if let Some(Fate::Gone) = fate {
                input.skip_attributes(abbreviation.attributes())?;
                continue;
            }
            while let Some((_, fate)) = open.pop_if(|(level, _)| *level >= depth) {
                self.close(fate);
            }
            self.out.open(abbreviation.tag(), Some(offset));
            match fate {
                Some(Fate::Node(plan, node)) => self.describe(plan, node),
                Some(Fate::Abstract) => self.out.number(DW_AT_inline, DW_INL_inlined.0.into()),
                _ if !has_root => self.describe_unit(plans),
                _ => {}
            }
            self.attributes(&mut input, abbreviation)
                .map_err(|it| it.within("the entry", offset))?;
            open.extend(std::mem::replace(&mut has_root, true).then_some((depth, fate)));
        }
        open.into_iter().rev().for_each(|(_, fate)| self.close(fate));
        for plan in plans.iter().filter(|plan| !plan.nodes.is_empty()) {
            self.add_instances(plan, &[0]);
        }
        self.out.close();
        Ok(())
    }

    #[inline]
    fn close(&mut self, fate: Option<Fate<'_>>) {
        if let Some(Fate::Node(plan, node)) = fate {
            self.add_instances(plan, plan.children.get(node));
        }
        self.out.close();
    }

    /// Copies the attributes of an entry, but for those that it has been given anew.
    fn attributes(
        &mut self,
        input: &mut EntriesRaw<'_, Slice<'a>>,
        abbreviation: &Abbreviation,
    ) -> Result<()> {
        let given: SmallVec<[DwAt; 8]> = self.out.names().collect();
        let section = self.unit.dwarf.debug_info.reader().slice();
        let bytes = &section[self.unit.header.offset().0..];
        for &spec in abbreviation.attributes() {
            let start = input.next_offset().0;
            let attr = input.read_attribute_inline(spec)?;
            if given.contains(&spec.name()) || self.translate(&attr)? {
                continue;
            }
            match spec.implicit_const_value() {
                Some(value) => self.out.implicit(spec.name(), value),
                None => {
                    self.out.raw(spec.name(), spec.form(), &bytes[start..input.next_offset().0])
                }
            }
        }
        Ok(())
    }

    /// Writes or drops an attribute whose bytes would not mean the same, and says whether it is one.
    #[inline(always)]
    fn translate(&mut self, attr: &Attribute<Slice<'a>>) -> Result<bool> {
        use AttributeValue::*;
        let (unit, name) = (self.unit, attr.name());
        match (name, attr.value()) {
            // These speak of the old code, or of tables that go.
            (DW_AT_high_pc | DW_AT_entry_pc | DW_AT_start_scope | DW_AT_frame_base, _)
            | (DW_AT_GNU_all_call_sites | DW_AT_GNU_all_tail_call_sites | DW_AT_GNU_pubnames, _)
            | (DW_AT_call_all_calls | DW_AT_call_all_tail_calls | DW_AT_call_all_source_calls, _)
            | (DW_AT_macro_info | DW_AT_macros | DW_AT_GNU_macros | DW_AT_GNU_locviews, _)
            | (DW_AT_sibling | DW_AT_dwo_name | DW_AT_GNU_dwo_name, _)
            | (_, Addr(_) | DebugAddrIndex(_) | RangeListsRef(_) | DebugRngListsIndex(_))
            | (_, LocationListsRef(_) | DebugLocListsIndex(_) | DebugLocListsBase(_))
            | (_, DebugAddrBase(_) | DebugRngListsBase(_) | DebugStrOffsetsBase(_)) => {}
            (_, value) if let Some(entry) = target(unit, value) => self.reference(name, entry),
            (_, DebugStrRef(offset)) => self.string(name, offset.0)?,
            (_, DebugStrOffsetsIndex(index)) => self.string(name, unit.string_offset(index)?.0)?,
            (_, DebugLineStrRef(offset)) => self.out.string(name, &unit.line_string(offset)?),
            (_, DebugLineRef(_)) => self.out.offset(name, Target::Part(LINES, 0)),
            (_, FileIndex(0)) if unit.encoding().version < 5 => return Ok(false),
            (_, FileIndex(index)) => {
                let file = FileRef { unit: self.number as u32, index: index.try_into()? };
                let number = self.lines.file_number(file);
                let number = number.ok_or_else(|| Damage(format!("there is no file {index}")))?;
                match attr.form() {
                    DW_FORM_implicit_const => self.out.implicit(name, number as i64),
                    _ => self.out.number(name, number),
                }
            }
            // One form for lines and sizes makes for fewer abbreviations.
            (_, Udata(value) | AddressClass(gimli::DwAddr(value)))
                if attr.form() != DW_FORM_implicit_const =>
            {
                self.out.number(name, value)
            }
            (_, Exprloc(bytes)) => {
                let expression = Expression::parse(unit, bytes.0)?;
                if expression.is_static()
                    && let Some(rendered) = expression.render_static(&self.job.globals)
                {
                    self.expression(name, &rendered);
                }
            }
            (_, SecOffset(_)) => {
                return Err(Damage(format!("{name} points into an unknown section")));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn string(&mut self, name: DwAt, offset: usize) -> Result<()> {
        if offset >= self.unit.dwarf.debug_str.reader().len() {
            return Err(Damage(format!("no string starts at {offset:#x}")));
        }
        self.job.strings.insert(offset);
        self.out.offset(name, Target::String(offset as u32));
        Ok(())
    }
}
