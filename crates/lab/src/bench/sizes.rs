//! The sizes of modules, and the table of them.

use std::path::Path;

use anyhow::{Context, Result};
use brotli::enc::BrotliEncoderParams;
use rayon::prelude::*;
use wasm_encoder::SectionId;
use wasmparser::Parser;

use super::table::{Cell, Table};
use super::{Names, Tool, peers};
use crate::corpus::Program;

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

/// Prints the sizes of phial's outputs, beside those in `folder`'s `peers.tsv` if it has one.
pub fn run(folder: &Path, programs: &[Program], phial: &Tool) -> Result<()> {
    let measure = |program: &Program| {
        Sizes::of(&phial.optimize(&program.path, Names::Drop).context(program.name.clone())?)
    };
    let sizes = programs.par_iter().with_max_len(1).map(measure).collect::<Result<Vec<_>>>()?;
    print(folder, programs, &sizes)
}

/// The same for `sizes` that are known.
pub(super) fn print(folder: &Path, programs: &[Program], sizes: &[Sizes]) -> Result<()> {
    let path = folder.join("peers.tsv");
    let peers = path.exists().then(|| peers::read(&path)).transpose()?;
    let mut table = Table::new(match peers {
        Some(_) => {
            "module | code | file | brotli | / plain_code | / oz_code | / oz_file | / oz_brotli"
        }
        None => "module | code | file | brotli",
    });
    for (Program { name, .. }, ours) in programs.iter().zip(sizes) {
        let mut cells = [ours.code, ours.file, ours.brotli].map(Cell::text).to_vec();
        if let Some(peers) = &peers {
            let peer = peers.get(name).with_context(|| format!("peers.tsv lacks {name}"))?;
            cells.extend([
                Cell::ratio(ours.code, peer.plain_code),
                Cell::ratio(ours.code, peer.oz.code),
                Cell::ratio(ours.file, peer.oz.file),
                Cell::ratio(ours.brotli, peer.oz.brotli),
            ]);
        }
        table.push(name, cells);
    }
    match peers {
        Some(_) => println!("{}", table.with_means()),
        None => println!("{table}"),
    }
    Ok(())
}
