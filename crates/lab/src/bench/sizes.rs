//! The sizes of a module, and the recorded sizes to compare them with.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use brotli::enc::BrotliEncoderParams;
use wasm_encoder::SectionId;
use wasmparser::Parser;

use crate::files;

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
        let mut code = 0;
        for payload in Parser::new(0).parse_all(module) {
            if let Some((id, range)) = payload?.as_section()
                && id == SectionId::Code as u8
            {
                code += range.count();
            }
        }
        let parameters = BrotliEncoderParams { quality: 9, ..Default::default() };
        let brotli = brotli::BrotliCompress(&mut &*module, &mut std::io::sink(), &parameters)?;
        Ok(Self { code, file: module.len(), brotli })
    }
}

/// One row of a corpus's `peers.tsv`.
pub struct Peer {
    /// The code section only re-encoded, with shortest integers.
    pub plain_code: usize,
    /// The module after `wasm-opt -Oz --strip-debug`.
    pub oz: Sizes,
}

/// Reads a `peers.tsv` into rows by module name.
pub fn read_peers(path: &Path) -> Result<HashMap<String, Peer>> {
    let text = String::from_utf8(files::read(path)?)?;
    let header = text.lines().next().unwrap_or_default();
    let row = |line: &str| {
        let fields: HashMap<_, _> = header.split('\t').zip(line.split('\t')).collect();
        let field = |name| fields.get(name).with_context(|| format!("peers.tsv lacks {name}"));
        let size = |name| anyhow::Ok(field(name)?.parse()?);
        let oz =
            Sizes { code: size("oz_code")?, file: size("oz_file")?, brotli: size("oz_brotli")? };
        Ok((field("module")?.to_string(), Peer { plain_code: size("plain_code")?, oz }))
    };
    text.lines().skip(1).map(row).collect()
}
