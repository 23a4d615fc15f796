//! The optimizers under measurement, as command lines.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::files;
use crate::optimizer::Setting;
use crate::process::{self, Usage};

/// wasm-opt needs each feature named: with `-all` it may write what engines reject.
const WASM_OPT_FEATURES: [&str; 7] = [
    "bulk-memory",
    "sign-ext",
    "nontrapping-float-to-int",
    "multivalue",
    "reference-types",
    "simd",
    "exception-handling",
];

/// A command line that lacks only its input and output.
pub struct Tool(Vec<OsString>);

impl Tool {
    /// `phial opt` at `setting`. Without a `binary`, the workspace's release build is made first.
    pub fn phial(binary: Option<PathBuf>, setting: &Setting) -> Result<Self> {
        let mut words = vec![binary.map_or_else(build_release, Ok)?.into(), "opt".into()];
        words.extend(setting.arguments().into_iter().map(OsString::from));
        Ok(Self(words))
    }

    /// wasm-opt at the level of `setting`. It does not know phial's passes, so those meet `-Oz`.
    pub fn wasm_opt(binary: PathBuf, setting: &Setting) -> Self {
        let level = match setting {
            Setting::Level(level) => level.to_string(),
            Setting::Passes(_) => "-Oz".into(),
        };
        let mut words = vec![binary.into(), level.into()];
        words.extend(WASM_OPT_FEATURES.map(|feature| format!("--enable-{feature}").into()));
        Self(words)
    }

    /// Optimizes `input` without its debug information; returns the module and the best of `runs`.
    pub fn run(&self, input: &Path, runs: u32) -> Result<(Vec<u8>, Usage)> {
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("out.wasm");
        let mut words = self.0.clone();
        words.extend(["--strip-debug".into(), input.into(), "-o".into(), output.clone().into()]);
        let usage = process::measure(&words, runs)?;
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
