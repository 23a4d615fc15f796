//! Taking whole modules apart, and making small changes to them.

use anyhow::Result;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{GlobalType, ImportSection, Module, SectionId, ValType};
use wasmparser::{Operator, Parser, Payload};

/// The instructions of each body.
pub fn operators(module: &[u8]) -> Result<Vec<Vec<Operator<'_>>>> {
    let mut bodies = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionEntry(body) = payload? {
            bodies.push(body.get_operators_reader()?.into_iter().collect::<Result<_, _>>()?);
        }
    }
    Ok(bodies)
}

/// Drops names and every other custom section.
pub fn without_custom_sections(module: &[u8]) -> Result<Vec<u8>> {
    let mut stripped = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(module) {
        if let Some((id @ 1.., range)) = payload?.as_section() {
            let data = &module[range.start as usize..range.end as usize];
            stripped.section(&wasm_encoder::RawSection { id, data });
        }
    }
    Ok(stripped.finish())
}

/// Imports a mutable `i32` from `lab` for each of `names`. They become globals 0, 1 and so on.
pub fn prepend_globals(module: &[u8], names: &[String]) -> Result<Vec<u8>> {
    reencode(&mut Prepend { names, written: false }, module)
}

/// Passes a whole module through `reencoder`.
pub fn reencode<R: Reencode>(reencoder: &mut R, module: &[u8]) -> Result<Vec<u8>>
where
    R::Error: std::fmt::Display,
{
    let mut output = Module::new();
    let outcome = reencoder.parse_core_module(&mut output, Parser::new(0), module);
    outcome.map_err(|error| anyhow::anyhow!("{error}"))?;
    Ok(output.finish())
}

struct Prepend<'a> {
    names: &'a [String],
    written: bool,
}

impl Prepend<'_> {
    fn write(&mut self, imports: &mut ImportSection) {
        let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        for name in self.names {
            imports.import("lab", name, ty);
        }
        self.written = true;
    }
}

impl Reencode for Prepend<'_> {
    type Error = std::convert::Infallible;

    fn global_index(&mut self, global: u32) -> Result<u32, Error> {
        Ok(global + self.names.len() as u32)
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: wasmparser::ImportSectionReader<'_>,
    ) -> Result<(), Error> {
        self.write(imports);
        wasm_encoder::reencode::utils::parse_import_section(self, imports, section)
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        _: Option<SectionId>,
        next: Option<SectionId>,
    ) -> Result<(), Error> {
        if !self.written && !matches!(next, Some(SectionId::Type | SectionId::Import)) {
            let mut imports = ImportSection::new();
            self.write(&mut imports);
            module.section(&imports);
        }
        Ok(())
    }
}
