//! The sizes of a module.

use anyhow::Result;
use brotli::enc::BrotliEncoderParams;
use wasm_encoder::SectionId;
use wasmparser::Parser;

/// The sizes of one module, in bytes.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The contents of the code section.
    pub code: usize,
    /// The whole module.
    pub file: usize,
    /// The whole module after brotli at quality 9.
    pub brotli: usize,
}

impl Sizes {
    /// Measures `module`.
    pub fn of(module: &[u8]) -> Result<Self> {
        let parameters = BrotliEncoderParams { quality: 9, ..Default::default() };
        let brotli = brotli::BrotliCompress(&mut &*module, &mut std::io::sink(), &parameters)?;
        Ok(Self { code: code_size(module)?, file: module.len(), brotli })
    }
}

/// The size of the contents of the code section.
pub fn code_size(module: &[u8]) -> Result<usize> {
    let mut code = 0;
    for payload in Parser::new(0).parse_all(module) {
        if let Some((id, range)) = payload?.as_section()
            && id == SectionId::Code as u8
        {
            code += range.count();
        }
    }
    Ok(code)
}
