//! Modules from `wasm-smith`, which reaches every instruction, made to instantiate.

use anyhow::Result;
use arbitrary::Unstructured;
use fastrand::Rng;
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    ConstExpr, DataSection, ElementSection, ExportSection, ImportSection, MemoryType, TableType,
};
use wasm_smith::Config;
use wasmparser::types::Types;
use wasmparser::{DataKind, ElementKind, Validator};

use super::tame;
use crate::features::STANDARD;
use crate::rewrite;

/// The most elements in a segment, and so the fewest in a table.
const ELEMENTS: usize = 6;

/// The module for `seed`.
pub fn generate(seed: u64) -> Result<Vec<u8>> {
    let mut rng = Rng::with_seed(seed);
    let mut entropy = vec![0; 16 << 10];
    let module = loop {
        rng.fill(&mut entropy);
        match wasm_smith::Module::new(config(&mut rng), &mut Unstructured::new(&entropy)) {
            // Some draws lead to a dead end, such as a type that can have no value.
            Err(arbitrary::Error::IncorrectFormat) => {}
            module => break module?.to_bytes(),
        }
    };
    let types = Validator::new_with_features(STANDARD).validate_all(&module)?;
    tame::tame(&rewrite::reencode(&mut Fit { types }, &module)?, &mut rng)
}

fn config(rng: &mut Rng) -> Config {
    // Vector instructions are half of all, and would crowd out the rest in every module.
    let simd = rng.u8(..3) == 0;
    let gc = rng.bool();
    Config {
        simd_enabled: simd,
        gc_enabled: gc,
        compact_imports_enabled: false,
        canonicalize_nans: true,
        export_everything: true,
        limit_arrays_in_const_exprs: true,
        min_types: if gc { 6 } else { 2 },
        max_types: 12,
        max_imports: 4,
        min_funcs: 3,
        max_funcs: 6,
        max_instructions: rng.usize(30..120),
        min_memories: rng.u32(..2),
        max_memories: 2,
        min_tables: rng.u32(..2),
        max_tables: 2,
        max_tags: 3,
        max_globals: 8,
        max_elements: ELEMENTS,
        max_element_segments: 3,
        max_data_segments: 3,
        ..Config::default()
    }
}

/// Makes memories and tables small but large enough for their segments, and names plain.
struct Fit {
    types: Types,
}

fn offset(wide: bool, value: u8) -> ConstExpr {
    if wide { ConstExpr::i64_const(value.into()) } else { ConstExpr::i32_const(value.into()) }
}

impl Reencode for Fit {
    type Error = std::convert::Infallible;

    fn memory_type(&mut self, ty: wasmparser::MemoryType) -> Result<MemoryType, Error> {
        Ok(MemoryType { minimum: 1, maximum: Some(2), ..utils::memory_type(self, ty) })
    }

    fn table_type(&mut self, ty: wasmparser::TableType) -> Result<TableType, Error> {
        let minimum = ELEMENTS as u64;
        Ok(TableType { minimum, maximum: Some(2 * minimum), ..utils::table_type(self, ty)? })
    }

    fn parse_imports(
        &mut self,
        out: &mut ImportSection,
        imports: wasmparser::Imports,
    ) -> Result<(), Error> {
        for import in imports {
            out.import("lab", &format!("i{}", out.len()), self.entity_type(import?.1.ty)?);
        }
        Ok(())
    }

    fn parse_export(
        &mut self,
        out: &mut ExportSection,
        export: wasmparser::Export,
    ) -> Result<(), Error> {
        out.export(&format!("e{}", out.len()), self.export_kind(export.kind)?, export.index);
        Ok(())
    }

    fn parse_data(&mut self, out: &mut DataSection, data: wasmparser::Data) -> Result<(), Error> {
        let DataKind::Active { memory_index, .. } = data.kind else {
            return utils::parse_data(self, out, data);
        };
        let wide = self.types.as_ref().memory_at(memory_index).memory64;
        out.active(memory_index, &offset(wide, out.len() as u8), data.data.iter().copied());
        Ok(())
    }

    fn parse_element(
        &mut self,
        out: &mut ElementSection,
        element: wasmparser::Element,
    ) -> Result<(), Error> {
        let ElementKind::Active { table_index, .. } = element.kind else {
            return utils::parse_element(self, out, element);
        };
        let wide = self.types.as_ref().table_at(table_index.unwrap_or(0)).table64;
        out.active(table_index, &offset(wide, 0), self.element_items(element.items)?);
        Ok(())
    }
}
