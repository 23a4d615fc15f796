//! `phial size`.

use crate::output;
use crate::source::{Language, Source};
use anyhow::{Context, Result, bail};
use phial::size::{Difference, Options, Order, Sizes};
use std::path::{Path, PathBuf};

/// Show where the bytes of a WebAssembly module go, or how two modules differ
///
/// A function retains its own bytes, and those of every function that is reached only through it.
#[derive(clap::Args)]
pub struct Args {
    /// A module or a component (.wasm, .wat); `-` is standard input
    file: PathBuf,
    /// A later build, to compare with the first
    other: Option<PathBuf>,
    /// Also measure the file, and each section and function alone, after Brotli
    #[arg(short, long)]
    compressed: bool,
    /// Say what keeps this function alive: a name, a part of only one name, or an index
    #[arg(long, value_name = "NAME", conflicts_with_all = ["other", "html", "top", "sort"])]
    function: Option<String>,
    /// How many functions get a row of their own
    #[arg(long, value_name = "N", default_value_t = 20, conflicts_with_all = ["json", "html"])]
    top: usize,
    /// Which functions come first
    #[arg(long, value_enum, default_value_t, conflicts_with_all = ["other", "json", "html"])]
    sort: Order,
    /// Print JSON, with every function
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write a page with a treemap
    #[arg(long)]
    html: bool,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    if args.html {
        output::expect_page(&args.output)?;
    }
    let (name, sizes) = measure(&args.file, args)?;
    let text = if let Some(other) = &args.other {
        let (other_name, other) = measure(other, args)?;
        let difference = Difference::between(&sizes, &other);
        match args {
            Args { json: true, .. } => json(&difference)?,
            Args { html: true, .. } => difference.to_html(&format!("{name} → {other_name}")),
            _ => difference.to_text(args.top),
        }
    } else if let Some(function) = &args.function {
        let why = sizes.why(sizes.find(function).context(name)?);
        if args.json { json(&why)? } else { why.to_string() }
    } else {
        match args {
            Args { json: true, .. } => json(&sizes)?,
            Args { html: true, .. } => sizes.to_html(&name),
            _ => sizes.to_text(args.top, args.sort),
        }
    };
    output::write(&args.output, text.as_bytes())
}

fn measure(path: &Path, args: &Args) -> Result<(String, Sizes)> {
    output::spare(path, &args.output)?;
    let source = Source::read(path)?;
    if source.language.is_some_and(|language| language != Language::Wasm) {
        bail!("{}: this is not WebAssembly, which is what `size` measures", source.name);
    }
    let mut options = Options::default();
    options.compressed = args.compressed;
    let sizes = Sizes::of(&source.code(), &options).with_context(|| source.name.clone())?;
    Ok((source.name, sizes))
}

fn json(report: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(report)? + "\n")
}
