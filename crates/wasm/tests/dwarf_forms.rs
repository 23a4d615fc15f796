//! DWARF of each version and width keeps its entries, its references and its strings.

use gimli::write::{
    self, Address, AttributeValue, DebugInfoRef, EndianVec, Expression, LineProgram, Sections,
};
use gimli::{DwAt, Encoding, EndianSlice, Format, LittleEndian, constants::*};
use phial_wasm::{Level, Options, optimize};
use wasm_encoder::{CustomSection, Section};
use wasmparser::{Parser, Payload};

/// More entries than one byte can number the abbreviations of.
const TYPES: usize = 200;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// A module with two units. In each, every type has an abbreviation of its own, and refers to the next
/// type and to its twin in the other unit. A function that the linker has discarded has a name too.
fn module(encoding: Encoding) -> Vec<u8> {
    let mut dwarf = write::Dwarf::new();
    let units = [0, 1].map(|_| {
        let id = dwarf.units.add(write::Unit::new(encoding, LineProgram::none()));
        let unit = dwarf.units.get_mut(id);
        (id, Vec::from_iter((0..TYPES).map(|_| unit.add(unit.root(), DW_TAG_typedef))))
    });
    for (side, (id, types)) in units.iter().enumerate() {
        let (unit, (other, twins)) = (dwarf.units.get_mut(*id), &units[1 - side]);
        let mut name = |text: String| AttributeValue::StringRef(dwarf.strings.add(text));
        for (i, &ty) in types.iter().enumerate() {
            let (entry, twin) = (unit.get_mut(ty), DebugInfoRef::Entry(*other, twins[i]));
            entry.set(DW_AT_name, name(format!("type {side}.{i}")));
            entry.set(DwAt(0x3000 + i as u16), AttributeValue::Data2(i as u16));
            entry.set(DW_AT_type, AttributeValue::UnitRef(types[(i + 1) % TYPES]));
            entry.set(DW_AT_specification, AttributeValue::DebugInfoRef(twin));
            let offset = Expression::raw(vec![DW_OP_plus_uconst.0, 8]);
            entry.set(DW_AT_data_member_location, AttributeValue::Exprloc(offset));
        }
        let discarded = unit.add(unit.root(), DW_TAG_subprogram);
        unit.get_mut(discarded).set(DW_AT_name, name("discarded".into()));
        unit.get_mut(discarded).set(DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
    }
    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    dwarf.write(&mut sections).unwrap();
    let mut bytes = wasm_encoder::Module::new().finish();
    let append = |id: gimli::SectionId, section: &EndianVec<_>| {
        let custom = CustomSection { name: id.name().into(), data: section.slice().into() };
        (!custom.data.is_empty()).then(|| custom.append_to(&mut bytes));
        Ok::<_, ()>(())
    };
    sections.for_each(append).unwrap();
    bytes
}

fn section<'a>(module: &'a [u8], name: &str) -> &'a [u8] {
    let found = Parser::new(0).parse_all(module).find_map(|payload| match payload.unwrap() {
        Payload::CustomSection(custom) if custom.name() == name => Some(custom.data()),
        _ => None,
    });
    found.unwrap_or_default()
}

/// Each attribute of each type, with names in the place of references.
fn types(module: &[u8]) -> Vec<String> {
    let load =
        |id: gimli::SectionId| Ok::<_, ()>(Slice::new(section(module, id.name()), LittleEndian));
    let dwarf = gimli::Dwarf::load(load).unwrap();
    let (mut headers, mut entries) = (dwarf.units(), std::collections::BTreeMap::new());
    while let Some(header) = headers.next().unwrap() {
        let (unit, start) = (dwarf.unit(header).unwrap(), header.offset().0);
        let mut cursor = unit.entries();
        while let Some(entry) = cursor.next_dfs().unwrap() {
            if entry.tag == DW_TAG_typedef {
                let name = dwarf.attr_string(&unit, entry.attr_value(DW_AT_name).unwrap()).unwrap();
                entries
                    .insert(start + entry.offset.0, (name.to_string_lossy(), start, entry.clone()));
            }
        }
    }
    let mut lines = Vec::new();
    for (name, start, entry) in entries.values() {
        lines.extend(entry.attrs.iter().skip(1).map(|attr| match attr.value() {
            gimli::AttributeValue::UnitRef(it) => {
                format!("{name} -> {}", entries[&(start + it.0)].0)
            }
            gimli::AttributeValue::DebugInfoRef(it) => format!("{name} => {}", entries[&it.0].0),
            value => format!("{name} {} {value:?}", attr.name()),
        }));
    }
    lines
}

#[test]
fn entries_survive_and_unused_strings_go() {
    for (version, format) in (2..=5).flat_map(|it| [(it, Format::Dwarf32), (it, Format::Dwarf64)]) {
        let input = module(Encoding { format, version, address_size: 4 });
        let mut options = Options::default();
        options.level = Level::O0;
        let output = optimize(&input, &options).unwrap();
        assert_eq!(output.warnings, [""; 0]);
        assert_eq!(types(&input).len(), 2 * TYPES * 4);
        assert_eq!(types(&output.bytes), types(&input), "version {version}, {format:?}");
        let [before, after] = [&input, &output.bytes].map(|it| section(it, ".debug_str").len());
        assert_eq!(before - after, "discarded\0".len());
    }
}
