//! The flags that phial carries out, and the [`Options`] that they make.

use super::foreign::Foreign;
use super::{Error, Treatment, pass_args, table};
use crate::wasm::{Emscripten, Level, Options, PassName, UnknownPass};
use std::num::NonZeroUsize;

/// The variable from which wasm-opt takes its number of threads.
const CORES: &str = "BINARYEN_CORES";

pub(super) const DEBUG_HEADING: &str = "Debug information and custom sections";

/// The flags of a command line that name no file.
#[derive(Clone, Debug, clap::Args)]
#[command(args_override_self = true, next_help_heading = "Passes")]
#[non_exhaustive]
pub struct Flags {
    /// The level: 0 to 4 for speed, s or z for size. -O alone is -Os, and the last one counts
    #[arg(short = 'O', value_name = "LEVEL", value_parser = level)]
    pub level: Option<Level>,
    /// Run just these passes; `none` only goes into SSA and out
    #[arg(long, value_name = "A,B,C")]
    pub passes: Option<String>,
    /// How many threads to use [default: $BINARYEN_CORES, or one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    #[command(flatten)]
    wasm: WasmFlags,
}

/// The flags that mean nothing for three-address text.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
struct WasmFlags {
    /// Run the passes again for as long as the code shrinks
    #[arg(short, long)]
    converge: bool,
    /// Leave a pass out, by its name here or in wasm-opt (also -sp)
    #[arg(long, value_name = "PASS", value_parser = skipped)]
    skip_pass: Vec<Skipped>,
    /// Never inline the functions with this name, in which * is any text
    #[arg(long, value_name = "PATTERN", alias = "no-full-inline")]
    no_inline: Vec<String>,
    /// Let the program unwind its stack, and rewind it later
    #[arg(long)]
    asyncify: bool,
    /// An argument for --asyncify or --post-emscripten (also -pa)
    #[arg(long, value_name = "KEY[@VALUE]")]
    pass_arg: Vec<String>,
    /// Remove the exports and data that only emcc reads
    #[arg(long)]
    post_emscripten: bool,
    /// Check the IR after each pass
    #[arg(long)]
    verify: bool,
    /// Print the time and the bytes of each pass
    #[arg(long)]
    report: bool,
    #[arg(long, hide = true, value_parser = clap::value_parser!(u8).range(..=4))]
    optimize_level: Option<u8>,
    #[arg(short, long, hide = true, value_parser = clap::value_parser!(u8).range(..=2))]
    shrink_level: Option<u8>,
    #[command(flatten)]
    lowerings: Lowerings,
    #[command(flatten)]
    assumptions: Assumptions,
    #[command(flatten)]
    sections: Sections,
    #[command(flatten)]
    foreign: Foreign,
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Lowering")]
struct Lowerings {
    /// Write sign extensions as shifts
    #[arg(long)]
    signext_lowering: bool,
    /// Write memory.copy and memory.fill as loops
    #[arg(long)]
    llvm_memory_copy_fill_lowering: bool,
    /// Write saturating conversions of floats as guarded ones
    #[arg(long)]
    llvm_nontrapping_fptoint_lowering: bool,
    /// Write legacy exceptions with try_table
    #[arg(long, aliases = ["translate-to-exnref", "translate-to-new-eh", "experimental-new-eh"])]
    emit_exnref: bool,
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Assumptions")]
struct Assumptions {
    /// The program never traps (also -tnh)
    #[arg(long)]
    traps_never_happen: bool,
    /// The program never touches the first 1024 bytes of memory (also -lmu)
    #[arg(long)]
    low_memory_unused: bool,
    /// An imported memory starts as zeros (also -uim)
    #[arg(long)]
    zero_filled_memory: bool,
    /// Nothing scans the shadow stack, so its slots can live in locals
    #[arg(long)]
    private_stack_frames: bool,
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = DEBUG_HEADING)]
struct Sections {
    /// Say in the output that its source map is at this URL (also -osu)
    #[arg(long, value_name = "URL")]
    output_source_map_url: Option<String>,
    /// Keep the names of functions, locals and globals
    #[arg(short = 'g', long)]
    debuginfo: bool,
    /// Drop the names and all other debug information
    #[arg(long, alias = "strip")]
    strip_debug: bool,
    /// Drop DWARF
    #[arg(long)]
    strip_dwarf: bool,
    /// Drop the `producers` section
    #[arg(long)]
    strip_producers: bool,
    /// Drop the `target_features` section
    #[arg(long)]
    strip_target_features: bool,
    /// Drop Binaryen's annotations of the code
    #[arg(long)]
    strip_toolchain_annotations: bool,
}

/// The pass that a `--skip-pass` names; none for one of wasm-opt's that has no counterpart.
#[derive(Clone, Debug, PartialEq)]
struct Skipped(Option<PassName>);

fn skipped(name: &str) -> Result<Skipped, UnknownPass> {
    match (name.parse(), table::treatment(name)) {
        (Ok(pass), _) => Ok(Skipped(Some(pass))),
        (_, Some(Treatment::Passes(ours))) => Ok(Skipped(Some(ours[0].parse()?))),
        (_, Some(_)) => Ok(Skipped(None)),
        (Err(error), None) => Err(error),
    }
}

fn level(name: &str) -> Result<Level, &'static str> {
    let found =
        Level::ALL.into_iter().find(|level| level.to_string().strip_prefix("-O") == Some(name));
    found.ok_or("the levels are -O0 to -O4, -Os and -Oz")
}

impl Flags {
    pub(super) fn need_wasm(&self) -> bool {
        self.wasm != WasmFlags::default()
    }

    /// What the flags ask for, at the level `default` unless they name one.
    pub fn options(&self, default: Level) -> Result<Options, Error> {
        let WasmFlags { lowerings, assumptions, sections, foreign, .. } = &self.wasm;
        let mut options = Options::default();
        options.level = self.wasm.adjust(self.level.unwrap_or(default));
        let passes = self.passes.as_deref().map(str::parse).transpose();
        options.passes = passes.map_err(|error: UnknownPass| Error::Usage(error.to_string()))?;
        options.threads = self.threads.map_or_else(threads_from_environment, |n| Ok(Some(n)))?;
        options.extra_passes = foreign.passes.clone();
        options.skipped_passes = self.wasm.skip_pass.iter().filter_map(|pass| pass.0).collect();
        options.converge = self.wasm.converge;
        options.no_inline = self.wasm.no_inline.clone();
        options.emscripten = self.wasm.post_emscripten.then_some(Emscripten::MainModule);
        options.verify = self.wasm.verify;
        options.report = self.wasm.report;
        options.asyncify = self.wasm.asyncify.then(Default::default);

        options.disabled_features = foreign.disabled;
        options.lowerings.sign_extension = lowerings.signext_lowering;
        options.lowerings.memory_copy_fill = lowerings.llvm_memory_copy_fill_lowering;
        options.lowerings.nontrapping_fptoint = lowerings.llvm_nontrapping_fptoint_lowering;
        options.lowerings.legacy_exceptions = lowerings.emit_exnref;

        options.traps_never_happen = assumptions.traps_never_happen;
        options.low_memory_unused = assumptions.low_memory_unused;
        options.zero_filled_memory = assumptions.zero_filled_memory;
        options.private_stack_frames = assumptions.private_stack_frames;

        options.keep_names = sections.debuginfo;
        options.strip_debug = sections.strip_debug;
        options.strip_dwarf = sections.strip_dwarf;
        options.source_map_url = sections.output_source_map_url.clone();
        let stripped = [
            (sections.strip_producers, "producers"),
            (sections.strip_target_features, "target_features"),
            (sections.strip_toolchain_annotations, "binaryen.*"),
        ];
        options.strip_sections =
            stripped.into_iter().filter(|row| row.0).map(|row| row.1.into()).collect();

        self.wasm.pass_arg.iter().try_for_each(|arg| pass_args::apply(arg, &mut options))?;
        Ok(options)
    }
}

impl WasmFlags {
    /// The level after `--optimize-level` and `--shrink-level`, which start no passes themselves,
    /// and after the flags that stand for `-O2`.
    fn adjust(&self, level: Level) -> Level {
        let level = match level {
            Level::O0 | Level::O1 if self.foreign.wants_level => Level::O2,
            level => level,
        };
        let (speed, shrink) = match level {
            Level::O0 => return level,
            Level::O1 => (1, 0),
            Level::O2 => (2, 0),
            Level::O3 => (3, 0),
            Level::O4 => (4, 0),
            Level::Os => (2, 1),
            Level::Oz => (2, 2),
        };
        match self.shrink_level.unwrap_or(shrink) {
            0 => Level::ALL[usize::from(self.optimize_level.unwrap_or(speed))],
            1 => Level::Os,
            _ => Level::Oz,
        }
    }
}

fn threads_from_environment() -> Result<Option<NonZeroUsize>, Error> {
    let value = std::env::var_os(CORES).unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => Ok(None),
        // To wasm-opt this means no threads besides its own.
        "0" => Ok(Some(NonZeroUsize::MIN)),
        count => count.parse().map(Some).map_err(|_| {
            Error::Usage(format!("{CORES} must be a number of threads, but is {count:?}"))
        }),
    }
}
