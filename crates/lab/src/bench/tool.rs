//! The optimizers under measurement, as command lines.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::features;
use crate::files;
use crate::optimizer::Setting;
use crate::process::{self, Usage};

/// What becomes of the names of functions. DWARF always goes.
#[derive(Clone, Copy)]
pub enum Names {
    /// They go, as in every measurement of size or time.
    Drop,
    /// They stay, to match functions by.
    Keep,
}

/// A command line that lacks only its input and output.
#[derive(Clone)]
pub struct Tool {
    words: Vec<OsString>,
    is_wasm_opt: bool,
    /// Seconds of CPU time for one run.
    limit: u64,
}

impl Tool {
    /// The seconds of CPU time after which a run is ended, unless another limit is given.
    pub const LIMIT: u64 = 600;

    /// `phial opt` at `setting`. Without a `binary`, the workspace's release build is made first.
    pub fn phial(binary: Option<PathBuf>, setting: &Setting) -> Result<Self> {
        let words = vec![binary.map_or_else(build_release, Ok)?.into(), "opt".into()];
        Ok(Self { words, is_wasm_opt: false, limit: Self::LIMIT }.with(&setting.arguments()))
    }

    /// wasm-opt at the level of `setting`. It does not know phial's passes, so those meet `-Oz`.
    pub fn wasm_opt(binary: PathBuf, setting: &Setting, limit: u64) -> Self {
        let level = match setting {
            Setting::Level(level) => level.to_string(),
            _ => "-Oz".into(),
        };
        Self { words: vec![binary.into(), level.into()], is_wasm_opt: true, limit }
    }

    /// The same with more arguments.
    pub fn with(mut self, flags: &[String]) -> Self {
        self.words.extend(flags.iter().map(OsString::from));
        self
    }

    /// What tables call this tool when it is the peer.
    pub(super) fn title(&self) -> &'static str {
        if self.is_wasm_opt { "wasm-opt" } else { "baseline" }
    }

    /// Optimizes `input`.
    pub fn optimize(&self, input: &Path, names: Names) -> Result<Vec<u8>> {
        Ok(self.run(input, names, 1)?.0)
    }

    /// Optimizes `input` without its names; returns the module and the best of `runs`.
    pub fn measure(&self, input: &Path, runs: u32) -> Result<(Vec<u8>, Usage)> {
        self.run(input, Names::Drop, runs)
    }

    fn run(&self, input: &Path, names: Names, runs: u32) -> Result<(Vec<u8>, Usage)> {
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("out.wasm");
        let mut words = self.words.clone();
        if self.is_wasm_opt {
            let needed = features::for_wasm_opt(&files::read(input)?)?;
            words.extend(needed.iter().map(|feature| format!("--enable-{feature}").into()));
        }
        match names {
            Names::Drop => words.push("--strip-debug".into()),
            // wasm-opt leaves out passes while it has DWARF to keep.
            Names::Keep => words.extend(["-g".into(), "--strip-dwarf".into()]),
        }
        words.extend([input.into(), "-o".into(), output.clone().into()]);
        let usage = process::measure(&words, runs, self.limit)?;
        Ok((files::read(&output)?, usage))
    }
}

fn build_release() -> Result<PathBuf> {
    eprintln!("building phial for release");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.args([
        "build",
        "--release",
        "--package=phial",
        "--message-format=json-render-diagnostics",
    ]);
    let messages = String::from_utf8(process::output(&mut cargo)?)?;
    let executable = |line| {
        serde_json::from_str::<serde_json::Value>(line).ok()?["executable"]
            .as_str()
            .map(PathBuf::from)
    };
    messages.lines().rev().find_map(executable).context("cargo built no phial binary")
}
