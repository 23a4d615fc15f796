//! Converts the entries that stay, without anything that they say of the old code.
//!
//! A function that has not been inlined keeps its entries. Those of one that has become the abstract
//! instance, which every copy of it refers to. The entries of code that has gone are left out, unless
//! something else needs them.

use super::entries::Kind;
use super::expression::{Expression, Rendered, Term};
use super::instances::Plan;
use super::{Damage, Dwarf, Result, Slice};
use gimli::write::{self, Address, ConvertUnit, FileId, UnitEntryId, UnitId};
use gimli::{Attribute, AttributeValue, LineEncoding, constants::*};

/// What the input's units have become.
pub(super) struct Copies {
    pub units: Vec<CopiedUnit>,
    /// By tree: whether it is now an abstract instance.
    pub is_abstract: Vec<bool>,
}

pub(super) struct CopiedUnit {
    pub id: UnitId,
    /// The offset in the input of each entry, in order.
    pub entries: Vec<(usize, UnitEntryId)>,
    pub files: Vec<FileId>,
}

impl CopiedUnit {
    pub fn entry(&self, offset: usize) -> Option<UnitEntryId> {
        Some(self.entries[self.entries.binary_search_by_key(&offset, |it| it.0).ok()?].1)
    }

    /// An expression for this unit, unless it needs a type of another.
    pub fn expression(&self, rendered: &Rendered) -> Option<write::Expression> {
        if rendered.conversions.is_empty() {
            return Some(write::Expression::raw(rendered.bytes.to_vec()));
        }
        let (mut out, mut conversions) = (write::Expression::new(), &rendered.conversions[..]);
        for position in 0..=rendered.bytes.len() {
            while let Some(&(_, ty)) = conversions.first().filter(|it| it.0 == position) {
                out.op_convert(Some(self.entry(ty)?));
                conversions = &conversions[1..];
            }
            rendered.bytes.get(position).into_iter().for_each(|&byte| out.op(DwOp(byte)));
        }
        Some(out)
    }
}

pub(super) fn copy(
    dwarf: &Dwarf<'_>,
    plans: &[Plan],
    globals: &[Option<u32>],
    out: &mut write::Dwarf,
) -> Result<Copies> {
    let nodes = || plans.iter().flat_map(|plan| &plan.nodes);
    let mut is_abstract = vec![false; dwarf.trees.len()];
    for (tree, _) in nodes().filter(|node| node.is_inlined).filter_map(|node| node.source) {
        is_abstract[tree] = true;
    }
    let mut stays: Vec<Vec<bool>> =
        dwarf.trees.iter().map(|it| vec![false; it.entries.len()]).collect();
    for (tree, entry) in nodes().filter_map(|node| node.source).filter(|it| !is_abstract[it.0]) {
        stays[tree][entry as usize] = true;
    }
    let mut gone = Vec::new();
    for ((tree, mut stays), &is_abstract) in dwarf.trees.iter().zip(stays).zip(&is_abstract) {
        for (i, entry) in tree.entries.iter().enumerate().rev() {
            let is_origin =
                is_abstract && entry.origin.is_none() && (i == 0 || entry.kind == Kind::Member);
            stays[i] |= is_origin || entry.is_pinned || dwarf.referenced.contains(&entry.offset);
            stays[entry.parent as usize] |= stays[i];
        }
        for (i, entry) in tree.entries.iter().enumerate() {
            stays[i] |= entry.kind == Kind::Other && stays[entry.parent as usize];
            gone.extend((!stays[i]).then_some(entry.offset));
        }
    }
    gone.sort_unstable();

    let (mut section, mut units) = (out.convert(&dwarf.sections)?, Vec::new());
    let mut gone = gone.into_iter().peekable();
    while let Some((mut unit, mut entry)) = section.read_unit()? {
        let start = unit.read_unit.header.offset().0;
        let mut files = Vec::new();
        if let Some(header) = unit.read_line_program(None, Some(LineEncoding::default()))? {
            let program;
            (program, files) = header.program();
            unit.set_line_program(program, files.clone());
        }
        let mut entries = Vec::new();
        let mut id = Some(unit.unit.root());
        loop {
            let offset = start + entry.offset.0;
            if let Some(id) = id {
                entries.push((offset, id));
                for attr in &entry.attrs {
                    let value = convert(&mut unit, attr, globals);
                    let value = value.map_err(|damage| damage.within("the entry", offset))?;
                    value
                        .into_iter()
                        .for_each(|value| unit.unit.get_mut(id).set(attr.name(), value));
                }
            }
            let Some(next) = unit.read_entry(&mut entry)? else { break };
            let is_gone = gone.next_if_eq(&(start + entry.offset.0)).is_some();
            id = (!is_gone).then(|| unit.add_entry(next, &entry));
        }
        units.push((entries, files));
    }
    let unit = |(number, (entries, files))| CopiedUnit { id: out.units.id(number), entries, files };
    Ok(Copies { units: units.into_iter().enumerate().map(unit).collect(), is_abstract })
}

/// The new value of an attribute, unless it speaks of the code.
fn convert<'a>(
    unit: &mut ConvertUnit<'_, Slice<'a>>,
    attr: &Attribute<Slice<'a>>,
    globals: &[Option<u32>],
) -> Result<Option<write::AttributeValue>, Damage> {
    use AttributeValue::*;
    match (attr.name(), attr.value()) {
        (DW_AT_high_pc | DW_AT_entry_pc | DW_AT_start_scope | DW_AT_frame_base, _)
        | (DW_AT_GNU_all_call_sites | DW_AT_GNU_all_tail_call_sites | DW_AT_GNU_pubnames, _)
        | (DW_AT_call_all_calls | DW_AT_call_all_tail_calls | DW_AT_call_all_source_calls, _)
        | (DW_AT_macro_info | DW_AT_macros | DW_AT_GNU_macros | DW_AT_GNU_locviews, _)
        | (_, Addr(_) | DebugAddrIndex(_) | RangeListsRef(_) | DebugRngListsIndex(_))
        | (_, LocationListsRef(_) | DebugLocListsIndex(_)) => return Ok(None),
        (name, Exprloc(bytes)) => {
            let expression = Expression::parse(unit.read_unit, bytes.0)?;
            if !expression.is_static() {
                return Ok(None);
            }
            if name == DW_AT_location || expression.0.iter().any(|it| matches!(it, Term::Global(_)))
            {
                let rendered =
                    expression.render_static(globals).filter(|it| it.conversions.is_empty());
                let raw = |it: Rendered| write::Expression::raw(it.bytes.into_vec());
                return Ok(rendered.map(raw).map(write::AttributeValue::Exprloc));
            }
        }
        _ => {}
    }
    let in_memory = |address| Some(Address::Constant(address));
    Ok(Some(unit.convert_attribute_value(unit.read_unit, attr, &in_memory)?))
}
