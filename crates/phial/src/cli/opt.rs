//! `phial opt`.

use crate::output::{self, tell};
use crate::source::{Language, Source};
use crate::transform;
use anyhow::{Context, Result, ensure};
use phial::Schedule;
use phial::passes::PASSES;
use phial::wasm::{self, Level, Options, Pipeline};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// The arguments of `phial opt`.
#[derive(clap::Args)]
#[command(after_help = passes_help(), args_override_self = true)]
pub struct Args {
    /// The module, as .wasm or .wat, or three-address text
    input: PathBuf,
    /// Where to write the result; it may be the input, or `-` for standard output, where
    /// three-address text goes by default
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The level: 0 to 4 for speed, s or z for size. -O alone is -Os
    #[arg(short = 'O', value_name = "LEVEL", default_value = "s", value_parser = level)]
    level: Level,
    /// Run just these passes; `none` only goes into SSA and out
    #[arg(long, value_name = "A,B,C")]
    passes: Option<String>,
    /// For three-address text, say why at each step, in comments
    #[arg(long)]
    explain: bool,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Keep the names of functions, locals and globals
    #[arg(short = 'g')]
    keep_names: bool,
    /// Drop all debug information, without a message
    #[arg(long)]
    strip_debug: bool,
    /// Assume that nothing scans the shadow stack, and keep its slots in locals
    #[arg(long)]
    private_stack_frames: bool,
    /// Write the text format
    #[arg(short = 'S')]
    text: bool,
    /// Check the IR after each pass
    #[arg(long)]
    verify: bool,
    /// Print the time and the bytes of each pass
    #[arg(long)]
    report: bool,
}

fn level(name: &str) -> Result<Level, &'static str> {
    let found =
        Level::ALL.into_iter().find(|level| level.to_string().strip_prefix("-O") == Some(name));
    found.ok_or("the levels are -O0 to -O4, -Os and -Oz")
}

fn passes_help() -> String {
    let row = |(name, what): (&str, &str)| format!("\n  {name:<16} {what}");
    let rows: String = Pipeline::known_passes().map(row).collect();
    let for_text = PASSES.iter().filter(|pass| pass.leaves_ssa);
    let for_text: String = for_text.map(|pass| row((pass.name, pass.summary))).collect();
    format!(
        "Passes:{rows}\n\nFor three-address text only:{for_text}\n\nEvery standard feature is read without a flag; --enable-* is accepted and ignored."
    )
}

/// Rewrites the spellings that clap cannot express: a bare `-O`, and the open family `--enable-*`.
pub fn normalize(args: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let needed = args.filter(|arg| !arg.as_encoded_bytes().starts_with(b"--enable-"));
    needed.map(|arg| if arg == "-O" { "-Os".into() } else { arg })
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    let source = Source::read(&args.input)?;
    if source.language == Some(Language::Tac) {
        return run_on_text(args, &source);
    }
    let Source { name, bytes: input, .. } = source;
    let destination = args.output.as_ref().context("a module needs --output <FILE>")?;
    ensure!(!args.explain, "--explain is for three-address text, and {name} is WebAssembly");
    let mut options = Options::default();
    options.level = args.level;
    options.passes = args.passes.as_deref().map(str::parse).transpose()?;
    options.threads = args.threads;
    options.keep_names = args.keep_names;
    options.strip_debug = args.strip_debug;
    options.private_stack_frames = args.private_stack_frames;
    options.verify = args.verify;
    options.report = args.report;
    let optimized = wasm::optimize(&input, &options).with_context(|| name.to_string())?;

    let text = args.text.then(|| wasm::to_text(&optimized.bytes)).transpose()?;
    output::write(destination, text.as_ref().map_or(&optimized.bytes, |text| text.as_bytes()))?;
    for warning in &optimized.warnings {
        tell(format_args!("warning: {name}: {warning}"));
    }
    if args.report {
        tell(optimized.report.to_string().trim_end());
    }
    let (before, after) = (optimized.input_size, optimized.bytes.len());
    let change = 100.0 * (after as f64 / before as f64 - 1.0);
    tell(format_args!("{name}: {before} -> {after} bytes ({change:+.1}%)"));
    Ok(())
}

fn run_on_text(args: &Args, source: &Source) -> Result<()> {
    let for_wasm = args.keep_names || args.strip_debug || args.text || args.verify || args.report;
    ensure!(
        !for_wasm,
        "{}: -g, -S, --strip-debug, --verify and --report are for WebAssembly",
        source.name
    );
    let schedule = match (&args.passes, args.level) {
        (Some(list), _) => list.parse()?,
        (None, Level::O0) => Schedule::level(0),
        (None, Level::O1) => Schedule::level(1),
        (None, _) => Schedule::level(2),
    };
    transform::opt(source, &schedule, args.explain, args.output.as_deref())
}
