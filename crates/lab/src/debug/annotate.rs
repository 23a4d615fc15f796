//! Makes up DWARF for a module that has none: each instruction is a line, and each local a variable.
//! That takes the checks to code that no compiler with DWARF writes.

use anyhow::Result;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, Expression, LineProgram, LineString, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};
use wasm_encoder::{CustomSection, Section};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

/// A function's later locals get no variable, as each makes every probe slower.
const MAX_VARIABLES: u32 = 24;

/// The module with such DWARF.
pub fn annotate(module: &[u8]) -> Result<Vec<u8>> {
    let types = Validator::new_with_features(WasmFeatures::all()).validate_all(module)?;
    let encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 4 };
    let string = |text: &str| LineString::String(text.into());
    let mut lines = LineProgram::new(
        encoding,
        LineEncoding::default(),
        string("."),
        None,
        string("module"),
        None,
    );
    lines.add_file(string("module"), lines.default_directory(), None);
    let (mut dwarf, mut base, mut func) = (DwarfUnit::new(encoding), 0, 0);
    for payload in Parser::new(0).parse_all(module) {
        let body = match payload? {
            Payload::CodeSectionEntry(body) => body,
            Payload::CodeSectionStart { unchecked_range, count, .. } => {
                (base, func) = (unchecked_range.start, types.as_ref().function_count() - count);
                continue;
            }
            _ => continue,
        };
        let (start, size) = (body.range().start, body.range().end - body.range().start);
        lines.begin_sequence(Some(Address::Constant(start - base)));
        for operator in body.get_operators_reader()?.into_iter_with_offsets() {
            let (row, offset) = (lines.row(), operator?.1);
            (row.address_offset, row.line) = (offset - start, offset);
            lines.generate_row();
        }
        lines.end_sequence(size);

        let unit = &mut dwarf.unit;
        let subprogram = unit.add(unit.root(), gimli::DW_TAG_subprogram);
        let entry = unit.get_mut(subprogram);
        entry.set(gimli::DW_AT_name, AttributeValue::String(format!("f{func}").into()));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(start - base)));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(size));
        let params = types[types.as_ref().core_function_at(func)].unwrap_func().params().len();
        let declared = body.get_locals_reader()?.into_iter().flatten().map(|(count, _)| count);
        for local in 0..MAX_VARIABLES.min(params as u32 + declared.sum::<u32>()) {
            let (variable, mut location) =
                (unit.add(subprogram, gimli::DW_TAG_variable), Expression::new());
            location.op_wasm_local(local);
            location.op(gimli::DW_OP_stack_value);
            let entry = unit.get_mut(variable);
            entry.set(gimli::DW_AT_name, AttributeValue::String(format!("f{func}.{local}").into()));
            entry.set(gimli::DW_AT_location, AttributeValue::Exprloc(location));
        }
        func += 1;
    }
    dwarf.unit.line_program = lines;
    let (mut sections, mut out) = (Sections::new(EndianVec::new(LittleEndian)), module.to_vec());
    dwarf.write(&mut sections)?;
    sections.for_each(|id, section| {
        if !section.slice().is_empty() {
            CustomSection { name: id.name().into(), data: section.slice().into() }
                .append_to(&mut out);
        }
        anyhow::Ok(())
    })?;
    Ok(out)
}
