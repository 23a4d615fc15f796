//! A corpus's `peers.tsv`: the recorded sizes to compare with.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wasm_encoder::reencode::RoundtripReencoder;

use super::sizes::{Sizes, code_size};
use crate::corpus::Program;
use crate::files;
use crate::rewrite::{reencode, without_custom_sections};

/// One row of a `peers.tsv`.
pub(super) struct Row {
    /// The code section only re-encoded, with shortest integers.
    pub plain_code: usize,
    /// The module after `wasm-opt -Oz --strip-debug`.
    pub oz: Sizes,
}

/// Prints a `peers.tsv`. Each size after wasm-opt is the least among the folders of `outputs`.
pub fn print(programs: &[Program], outputs: &[PathBuf]) -> Result<()> {
    println!("module\tinput_file\tinput_code\tplain_code\toz_code\toz_file\toz_brotli");
    for program in programs {
        let input = files::read(&program.path)?;
        let plain = reencode(&mut RoundtripReencoder, &without_custom_sections(&input)?)?;
        let sizes = outputs.iter().map(|folder| Sizes::of(&files::read(&program.path_in(folder))?));
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        let least = |of: fn(&Sizes) -> usize| sizes.iter().map(of).min().context("no outputs");
        let (code, file, brotli) =
            (least(|it| it.code)?, least(|it| it.file)?, least(|it| it.brotli)?);
        let row = [input.len(), code_size(&input)?, code_size(&plain)?, code, file, brotli];
        println!("{}\t{}", program.name, row.map(|size| size.to_string()).join("\t"));
    }
    Ok(())
}

/// Reads a `peers.tsv` into rows by module name.
pub(super) fn read(path: &Path) -> Result<HashMap<String, Row>> {
    let text = String::from_utf8(files::read(path)?)?;
    let header = text.lines().next().unwrap_or_default();
    let row = |line: &str| {
        let fields: HashMap<_, _> = header.split('\t').zip(line.split('\t')).collect();
        let field = |name| fields.get(name).with_context(|| format!("peers.tsv lacks {name}"));
        let size = |name| anyhow::Ok(field(name)?.parse()?);
        let oz =
            Sizes { code: size("oz_code")?, file: size("oz_file")?, brotli: size("oz_brotli")? };
        Ok((field("module")?.to_string(), Row { plain_code: size("plain_code")?, oz }))
    };
    text.lines().skip(1).map(row).collect()
}
