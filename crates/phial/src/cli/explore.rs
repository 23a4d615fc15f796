//! `phial explore`.

use crate::output;
use crate::source::{Language, Source};
use anyhow::{Result, anyhow};
use phial::decompile::Format;
use phial::explore::{Error, Exploration, Options};
use phial::wasm::Level;
use std::path::PathBuf;

/// Write a page that follows one function through every pass
///
/// The page needs no other file and no network. It has each step's changes and their reasons, the
/// control-flow graph, the dominator tree and the live ranges.
#[derive(clap::Args)]
pub struct Args {
    /// Three-address text, a register listing, a WebAssembly module or an ELF file; `-` is standard input
    file: PathBuf,
    /// A name, a Wasm index or an ELF address; by default `main`, the first of a text, or the only export
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The level of optimization: 0 to 4, s or z
    #[arg(short = 'O', value_name = "LEVEL", default_value = "s", value_parser = level)]
    level: Level,
    /// Run exactly these passes
    #[arg(long, value_name = "A,B,C", conflicts_with = "level")]
    passes: Option<String>,
    /// For three-address text, end by allocating this many registers
    #[arg(short = 'k', long, value_name = "K")]
    registers: Option<u32>,
    /// Where to write the page
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

fn level(text: &str) -> Result<Level, &'static str> {
    let found = Level::ALL.into_iter().find(|level| level.to_string() == format!("-O{text}"));
    found.ok_or("the levels are 0 to 4, s and z")
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    output::expect_page(&args.output)?;
    output::spare(&args.file, &args.output)?;
    let source = Source::read(&args.file)?;
    let mut options = Options::default();
    (options.function, options.passes) = (args.function.clone(), args.passes.clone());
    (options.level, options.registers) = (args.level, args.registers);
    let explored = match source.language {
        Some(Language::Wasm) => Exploration::of_wasm(&source.code(), &options),
        Some(Language::Elf) => Exploration::of_code(&source.bytes, Format::Elf, &options),
        Some(Language::Listing) => Exploration::of_code(&source.code(), Format::Listing, &options),
        Some(Language::Tac) | None => Exploration::of_text(&source.text(), &options),
    };
    let exploration = explored.map_err(|error| match error {
        Error::Core(error) => source.report(error),
        Error::Code(error) => source.report_code(error),
        error => anyhow!("{}: {error}", source.name),
    })?;
    output::write(&args.output, exploration.to_html().as_bytes())
}
