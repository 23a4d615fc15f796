//! The optimizers under measurement, as command lines.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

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

impl Names {
    fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Drop => &["--strip-debug"],
            Self::Keep => &["-g", "--strip-dwarf"],
        }
    }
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

    /// `phial opt` at `setting`.
    pub fn phial(binary: PathBuf, setting: &Setting) -> Self {
        let words = vec![binary.into(), "opt".into()];
        Self { words, is_wasm_opt: false, limit: Self::LIMIT }.with(setting.arguments())
    }

    /// wasm-opt at `setting`. It does not know phial's passes, so those meet `-Oz`.
    pub fn wasm_opt(binary: PathBuf, setting: &Setting, limit: u64) -> Self {
        let mut arguments = setting.arguments();
        if arguments[0] == "--passes" {
            arguments.splice(..2, ["-Oz".into()]);
        }
        Self { words: vec![binary.into()], is_wasm_opt: true, limit }.with(arguments)
    }

    /// The same with more arguments.
    pub fn with(mut self, flags: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.words.extend(flags.into_iter().map(Into::into));
        self
    }

    /// What tables call this tool when it is the peer.
    pub(super) fn title(&self) -> &'static str {
        if self.is_wasm_opt { "wasm-opt" } else { "baseline" }
    }

    /// Optimizes `input`.
    pub fn optimize(&self, input: &Path, names: Names) -> Result<Vec<u8>> {
        Ok(self.clone().with(names.flags()).run(input, 1)?.0)
    }

    /// Optimizes `input` without its names; returns the module and the best of `runs`.
    pub fn measure(&self, input: &Path, runs: u32) -> Result<(Vec<u8>, Usage)> {
        self.clone().with(Names::Drop.flags()).run(input, runs)
    }

    /// Optimizes `input` with no further flag; returns the output and the best of `runs`.
    pub(super) fn run(&self, input: &Path, runs: u32) -> Result<(Vec<u8>, Usage)> {
        self.on(input, |words| process::measure(words, runs, self.limit))
    }

    /// Optimizes `input` without its names on one thread; returns the module and the instructions
    /// that this took.
    pub(super) fn count(&self, input: &Path) -> Result<(Vec<u8>, f64)> {
        self.clone().with(Names::Drop.flags()).with(["--threads=1"]).on(input, process::count)
    }

    /// The seconds that the library takes for what this phial does, at best, as told by `timer`.
    pub(super) fn time_library(&self, timer: &Path, input: &Path, runs: u32) -> Result<f64> {
        let time = |words: &[OsString]| {
            let after_opt = &words[2..];
            let reply = process::text(Command::new(timer).arg(runs.to_string()).args(after_opt))?;
            Ok(reply.trim().parse()?)
        };
        Ok(self.on(input, time)?.1)
    }

    /// Lets `execute` run the whole command line for `input`; returns the output and its answer.
    fn on<T>(
        &self,
        input: &Path,
        execute: impl FnOnce(&[OsString]) -> Result<T>,
    ) -> Result<(Vec<u8>, T)> {
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("out.wasm");
        let mut words = self.words.clone();
        if self.is_wasm_opt {
            // It takes its flags in order: the level must find the DWARF gone, or it leaves out
            // passes, and must come after `--asyncify` to tidy what that adds.
            words[1..].sort_by_key(|word| word != "--strip-dwarf" && word != "--asyncify");
            let needed = features::for_wasm_opt(&wat::parse_file(input)?)?;
            words.extend(needed.iter().map(|feature| format!("--enable-{feature}").into()));
        }
        words.extend([input.into(), "-o".into(), output.clone().into()]);
        let answer = execute(&words)?;
        Ok((files::read(&output)?, answer))
    }
}

#[test]
fn wasm_opt_gets_the_level_and_the_flags_of_a_setting() {
    let words = |at: &str| Tool::wasm_opt("peer".into(), &at.parse().unwrap(), 1).words;
    assert_eq!(words("O3+emit-exnref"), ["peer", "-O3", "--emit-exnref"]);
    assert_eq!(words("sccp,gvn+asyncify"), ["peer", "-Oz", "--asyncify"]);
}
