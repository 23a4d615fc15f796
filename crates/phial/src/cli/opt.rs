//! `phial opt`, which is also the whole command under the name `wasm-opt`.

use crate::output::{tell, warn};
use crate::source::{Language, Source};
use crate::{progress, transform};
use anyhow::{Result, ensure};
use phial::Schedule;
use phial::passes::PASSES;
use phial::wasm::{self, Features, Level, Pipeline};
use phial::wasm_opt::{Job, VERSION};
use std::num::NonZeroUsize;

const EXAMPLES: &str = "\
Examples:
  phial opt -Oz app.wasm -o small.wasm
  phial opt -O3 -g app.wasm -o app.wasm -ism app.map -osm app.map -osu app.map
  phial opt -Os --signext-lowering --disable-simd app.wasm -o old-engines.wasm
  phial opt --passes sccp,dce -S - -o - < app.wat
  phial opt --explain sum.tac";

/// Optimize a WebAssembly module or component, or three-address text
///
/// The default level is -Os. Run through a link named wasm-opt, it is -O0, and no sizes or progress
/// are shown. Three-address text goes to standard output unless -o is given.
#[derive(clap::Parser)]
#[command(name = "wasm-opt", display_name = "wasm-opt", version = VERSION)]
#[command(after_help = EXAMPLES, after_long_help = long_help())]
pub struct Args {
    /// For three-address text, say why at each step, in comments
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    job: Job,
}

/// The name under which the command runs, which decides two defaults.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    Phial,
    WasmOpt,
}

fn long_help() -> String {
    let row = |(name, what): (&str, &str)| format!("\n  {name:<16} {what}");
    let passes: String = Pipeline::known_passes().map(row).collect();
    let for_text = PASSES.iter().filter(|pass| pass.leaves_ssa);
    let for_text: String = for_text.map(|pass| row((pass.name, pass.summary))).collect();
    let features = Features::named().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
    format!(
        "Every standard feature is read without a flag, and none is added. --disable-NAME, or -mvp for \
         all, forbids one in the output; a later --enable-NAME, or -all, allows it again. The names \
         are {features}.\n\n\
         A flag that names one of wasm-opt's optimizations runs the nearest pass here. Any other \
         flag of wasm-opt that matters is refused by name.\n\n\
         Names for --passes and --skip-pass:{passes}\n\n\
         For three-address text only:{for_text}\n\n{EXAMPLES}"
    )
}

/// Runs the command.
pub fn run(args: &Args, name: Name) -> Result<()> {
    let job = &args.job;
    let default = if name == Name::WasmOpt { Level::O0 } else { Level::Os };
    let source = Source::read(&job.input)?;
    if matches!(source.language, Some(Language::Tac | Language::Listing)) {
        return run_on_text(args, &source, default);
    }
    let Source { name: file, bytes: input, .. } = source;
    ensure!(!args.explain, "--explain is for three-address text, and {file} is WebAssembly");
    let mut options = job.flags.options(default)?;
    // This thread works too, which saves starting one.
    let threads = options.threads.take().map_or(0, NonZeroUsize::get);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread();
    pool.build_global().map_err(|error| wasm::Error::Threads(error.to_string()))?;
    let (is_quiet, reports) = (job.quiet || name == Name::WasmOpt, options.report);
    // The bar would mix with a result that is printed on the same terminal.
    let optimized = match is_quiet || job.output.as_ref().is_none_or(|output| output == "-") {
        true => job.execute(&input, options),
        false => progress::showing(|gauge| {
            options.progress = gauge;
            job.execute(&input, options)
        }),
    }?;

    for warning in optimized.warnings.iter().filter(|_| !job.quiet) {
        warn(format_args!("{file}: {warning}"));
    }
    optimized.log.iter().for_each(tell);
    if reports {
        tell(optimized.report.to_string().trim_end());
    }
    if !is_quiet {
        let (before, after) = (optimized.input_size, optimized.bytes.len());
        let change = 100.0 * (after as f64 / before as f64 - 1.0);
        tell(format_args!("{file}: {before} -> {after} bytes ({change:+.1}%)"));
    }
    Ok(())
}

fn run_on_text(args: &Args, source: &Source, default: Level) -> Result<()> {
    let Job { flags, output, .. } = &args.job;
    ensure!(
        !args.job.needs_wasm(),
        "{}: three-address text takes -O, --passes, --explain and -o; the other flags are for WebAssembly",
        source.name
    );
    let schedule = match (&flags.passes, flags.level.unwrap_or(default)) {
        (Some(list), _) => list.parse()?,
        (None, level) => Schedule::from(level),
    };
    transform::opt(source, &schedule, args.explain, output.as_deref())
}
