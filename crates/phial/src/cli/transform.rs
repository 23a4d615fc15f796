//! `phial ssa`, `phial regalloc`, and `phial opt` on text: the commands that print text again.

use crate::output;
use crate::source::{Language, Source};
use anyhow::{Result, bail};
use phial::passes::regalloc::{MAX_REGISTERS, MIN_REGISTERS};
use phial::{Error, Form, Schedule, Session};
use std::path::{Path, PathBuf};

/// What `ssa` and `regalloc` both take.
#[derive(clap::Args)]
struct Common {
    /// Print only this function; of a module, a name, a part of only one name, or an index
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Say why at each step, in comments
    #[arg(long)]
    explain: bool,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

/// The arguments of `phial ssa`.
#[derive(clap::Args)]
pub struct SsaArgs {
    /// Three-address text, a register listing, a WebAssembly module or an ELF file; `-` is standard input
    file: PathBuf,
    /// Which phis to place
    #[arg(long, value_enum, default_value_t)]
    form: Form,
    #[command(flatten)]
    common: Common,
}

/// The arguments of `phial regalloc`.
#[derive(clap::Args)]
pub struct RegallocArgs {
    /// Three-address text, or `-` for standard input
    file: PathBuf,
    /// The number of registers
    #[arg(short = 'k', long, value_name = "K")]
    #[arg(value_parser = clap::value_parser!(u32).range(i64::from(MIN_REGISTERS)..=i64::from(MAX_REGISTERS)))]
    registers: u32,
    /// Run these passes first
    #[arg(long, value_name = "A,B,C")]
    passes: Option<Schedule>,
    #[command(flatten)]
    common: Common,
}

/// Runs `phial ssa`.
pub fn ssa(args: &SsaArgs) -> Result<()> {
    args.common.apply(&args.common.read(&args.file)?, |session| session.build_ssa(args.form))
}

/// Runs `phial regalloc`.
pub fn regalloc(args: &RegallocArgs) -> Result<()> {
    let source = args.common.read(&args.file)?;
    if !matches!(source.language, Some(Language::Tac) | None) {
        let language = if source.is_wasm() { "WebAssembly" } else { "machine code" };
        bail!("{}: registers are allocated for three-address text, not {language}", source.name);
    }
    args.common.apply(&source, |session| {
        session.run_passes(&args.passes.clone().unwrap_or_default())?;
        session.allocate_registers(args.registers)
    })
}

/// Runs `phial opt` on text.
pub fn opt(
    source: &Source,
    schedule: &Schedule,
    explain: bool,
    output: Option<&Path>,
) -> Result<()> {
    let common =
        Common { function: None, explain, output: output.unwrap_or(Path::new("-")).into() };
    common.apply(source, |session| session.run_passes(schedule))
}

impl Common {
    /// Reads the input. Only the whole of a three-address text may be replaced by its new form.
    fn read(&self, path: &Path) -> Result<Source> {
        let source = Source::read(path)?;
        if self.function.is_some() || source.language != Some(Language::Tac) {
            output::spare(path, &self.output)?;
        }
        Ok(source)
    }

    fn apply(
        &self,
        source: &Source,
        transform: impl FnOnce(&mut Session) -> Result<(), Error>,
    ) -> Result<()> {
        let mut session = source.session(self.function.as_deref())?;
        session.explains = self.explain;
        transform(&mut session).map_err(|error| source.report(error))?;
        output::write(&self.output, session.to_string().as_bytes())
    }
}
