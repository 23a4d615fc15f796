//! The one place where the checks call phial as a library.

use std::fmt;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;

use anyhow::Context;
use clap::ValueEnum;
use phial::wasm::{Error, Level, Options, Pipeline};

use wasmparser::WasmFeatures;

use crate::features;

/// What phial is asked to do: a level such as `Oz` or a list of passes such as `sccp,gvn`, and any
/// flags, as in `Oz+emit-exnref`.
#[derive(Clone, Debug)]
pub enum Setting {
    /// A level, with its own pipeline.
    Level(Level),
    /// The argument of `--passes`.
    Passes(String),
    /// Another setting, and a flag.
    With(Box<Setting>, Flag),
}

/// A flag that transforms a module.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[expect(missing_docs, reason = "each is named as its flag")]
pub enum Flag {
    SignextLowering,
    LlvmMemoryCopyFillLowering,
    LlvmNontrappingFptointLowering,
    EmitExnref,
    Asyncify,
}

/// Why phial gave no module.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// It turned the input down.
    #[error("phial refused the module: {0}")]
    Refused(String),
    /// It reported a fault of its own.
    #[error("phial failed: {0}")]
    Internal(String),
    /// It panicked.
    #[error("phial panicked: {0}")]
    Panicked(String),
}

impl Failure {
    /// Whether this is `--asyncify` turning down a valid module, as it may.
    pub fn is_unfit(&self) -> bool {
        matches!(self, Self::Refused(message) if message.starts_with("--asyncify"))
    }
}

impl Setting {
    /// Only the trip into SSA and out.
    pub fn round_trip() -> Self {
        Self::Passes("none".into())
    }

    /// Every level, then the bare round trip.
    pub fn all() -> Vec<Self> {
        Level::ALL.into_iter().map(Self::Level).chain([Self::round_trip()]).collect()
    }

    /// The three settings that differ most: `-O3`, `-Oz` and the bare round trip.
    pub fn extremes() -> Vec<Self> {
        vec![Self::Level(Level::O3), Self::Level(Level::Oz), Self::round_trip()]
    }

    /// The words that select this setting on the command line of `phial opt`.
    pub fn arguments(&self) -> Vec<String> {
        match self {
            Self::Level(level) => vec![level.to_string()],
            Self::Passes(passes) => vec!["--passes".into(), passes.clone()],
            Self::With(setting, flag) => {
                let name = flag.to_possible_value().expect("none is hidden");
                [setting.arguments(), vec![format!("--{}", name.get_name())]].concat()
            }
        }
    }

    /// Whether it has this flag.
    pub fn has(&self, flag: Flag) -> bool {
        matches!(self, Self::With(rest, own) if *own == flag || rest.has(flag))
    }

    /// The library's options for this setting, which verify the IR after each pass.
    pub fn options(&self) -> Result<Options, Failure> {
        let mut options = Options::default();
        options.verify = true;
        match self {
            Self::Level(level) => options.level = *level,
            Self::Passes(passes) => {
                options.passes = Some(pipeline(passes).map_err(Failure::Internal)?);
            }
            Self::With(setting, flag) => {
                options = setting.options()?;
                let lowerings = &mut options.lowerings;
                match flag {
                    Flag::SignextLowering => lowerings.sign_extension = true,
                    Flag::LlvmMemoryCopyFillLowering => lowerings.memory_copy_fill = true,
                    Flag::LlvmNontrappingFptointLowering => lowerings.nontrapping_fptoint = true,
                    Flag::EmitExnref => lowerings.legacy_exceptions = true,
                    Flag::Asyncify => options.asyncify = Some(Default::default()),
                }
            }
        }
        Ok(options)
    }

    /// Checks that the output needs no feature that is new, or that was to be lowered.
    fn check_features(&self, input: &[u8], output: &[u8]) -> anyhow::Result<()> {
        use WasmFeatures as F;
        let features = |flag: &Flag| match flag {
            _ if !self.has(*flag) => F::empty(),
            Flag::SignextLowering => F::SIGN_EXTENSION,
            Flag::LlvmMemoryCopyFillLowering => F::BULK_MEMORY_OPT,
            Flag::LlvmNontrappingFptointLowering => F::SATURATING_FLOAT_TO_INT,
            Flag::EmitExnref => F::LEGACY_EXCEPTIONS,
            Flag::Asyncify => F::empty(),
        };
        let gone: F = Flag::value_variants().iter().map(features).collect();
        if !gone.is_empty() {
            features::validate_without(gone, output)?;
        }
        // `try_table` brings references, and blocks with several results.
        if self.has(Flag::EmitExnref) { Ok(()) } else { features::check_none_added(input, output) }
    }

    /// Optimizes on one thread, verifying the IR after each pass.
    pub fn optimize(&self, module: &[u8]) -> Result<Vec<u8>, Failure> {
        self.optimize_on(1, module)
    }

    /// Optimizes on `threads` threads, verifying the IR after each pass.
    pub fn optimize_on(&self, threads: usize, module: &[u8]) -> Result<Vec<u8>, Failure> {
        let mut options = self.options()?;
        options.threads = NonZeroUsize::new(threads);
        let output = run(module, &options)?;
        match self.check_features(module, &output) {
            Ok(()) => Ok(output),
            Err(error) => Err(Failure::Internal(format!("a feature was added or kept: {error}"))),
        }
    }
}

/// Calls phial, and tells its ways of failing apart.
fn run(module: &[u8], options: &Options) -> Result<Vec<u8>, Failure> {
    match catch_unwind(AssertUnwindSafe(|| phial::wasm::optimize(module, options))) {
        Ok(Ok(optimized)) => Ok(optimized.bytes),
        Ok(Err(error @ Error::Internal { .. })) => Err(Failure::Internal(error.to_string())),
        Ok(Err(error)) => Err(Failure::Refused(error.to_string())),
        Err(payload) => {
            let literal = payload.downcast_ref::<&str>().copied();
            let message = literal.or(payload.downcast_ref::<String>().map(String::as_str));
            Err(Failure::Panicked(message.unwrap_or("no message").into()))
        }
    }
}

fn pipeline(passes: &str) -> Result<Pipeline, String> {
    passes.parse::<Pipeline>().map_err(|error| error.to_string())
}

impl FromStr for Setting {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        if let Some((rest, flag)) = text.rsplit_once('+') {
            let flag = Flag::from_str(flag, false).map_err(anyhow::Error::msg)?;
            return Ok(Self::With(Box::new(rest.parse()?), flag));
        }
        let flag = format!("-{}", text.trim_start_matches('-'));
        if let Some(level) = Level::ALL.into_iter().find(|level| level.to_string() == flag) {
            return Ok(Self::Level(level));
        }
        pipeline(text).map_err(anyhow::Error::msg).context("not a level or a list of passes")?;
        Ok(Self::Passes(text.into()))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.arguments().join(" "))
    }
}
