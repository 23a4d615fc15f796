//! The one place where the checks call phial as a library.

use std::fmt;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;

use anyhow::Context;
use phial::wasm::{Error, Level, Options, Pipeline};

use crate::features;

/// What phial is asked to do: a level such as `Oz`, or a list of passes such as `sccp,gvn`.
#[derive(Clone, Debug)]
pub enum Setting {
    /// A level, with its own pipeline.
    Level(Level),
    /// The argument of `--passes`.
    Passes(String),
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
        }
    }

    /// Optimizes on one thread, verifying the IR after each pass.
    pub fn optimize(&self, module: &[u8]) -> Result<Vec<u8>, Failure> {
        self.optimize_on(1, module)
    }

    /// Optimizes on `threads` threads, verifying the IR after each pass.
    pub fn optimize_on(&self, threads: usize, module: &[u8]) -> Result<Vec<u8>, Failure> {
        let mut options = Options::default();
        (options.verify, options.threads) = (true, NonZeroUsize::new(threads));
        match self {
            Self::Level(level) => options.level = *level,
            Self::Passes(passes) => {
                options.passes = Some(pipeline(passes).map_err(Failure::Internal)?);
            }
        }
        match catch_unwind(AssertUnwindSafe(|| phial::wasm::optimize(module, &options))) {
            Ok(Ok(optimized)) => match features::check_none_added(module, &optimized.bytes) {
                Ok(()) => Ok(optimized.bytes),
                Err(error) => Err(Failure::Internal(format!("a feature was added: {error}"))),
            },
            Ok(Err(error @ Error::Internal { .. })) => Err(Failure::Internal(error.to_string())),
            Ok(Err(error)) => Err(Failure::Refused(error.to_string())),
            Err(payload) => {
                let literal = payload.downcast_ref::<&str>().copied();
                let message = literal.or(payload.downcast_ref::<String>().map(String::as_str));
                Err(Failure::Panicked(message.unwrap_or("no message").into()))
            }
        }
    }
}

fn pipeline(passes: &str) -> Result<Pipeline, String> {
    passes.parse::<Pipeline>().map_err(|error| error.to_string())
}

impl FromStr for Setting {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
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
