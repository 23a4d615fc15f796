//! Real programs: a folder of WASI commands, each `NAME.wasm` beside the `NAME.stdout` it prints.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::optimizer::Setting;
use crate::{files, wasi};

/// One command of a corpus.
#[derive(Clone)]
pub struct Program {
    /// The file's name without its extension.
    pub name: String,
    /// Where the module is.
    pub path: PathBuf,
}

impl Program {
    /// The programs in `folder` whose name contains one of `only`, or all if that is empty.
    pub fn list(folder: &Path, only: &[String]) -> Result<Vec<Self>> {
        let named = |path: PathBuf| Self {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            path,
        };
        let mut programs: Vec<_> = files::find(&[folder], "wasm")?.into_iter().map(named).collect();
        programs.retain(|it| only.is_empty() || only.iter().any(|part| it.name.contains(part)));
        ensure!(!programs.is_empty(), "no module's name contains any of {only:?}");
        Ok(programs)
    }

    /// Whether there is a `.stdout` to check a run against.
    pub fn is_runnable(&self) -> bool {
        self.stdout().exists()
    }

    /// Checks that `module`, a version of this program, prints the right text and exits with 0.
    pub fn check(&self, module: &[u8]) -> Result<()> {
        self.judge(&wasi::run(module, wasi::AMPLE_FUEL)?)
    }

    /// Checks that `run` printed the right text and exited with 0.
    pub fn judge(&self, run: &wasi::Run) -> Result<()> {
        let expected = files::read(&self.stdout())?;
        ensure!(run.end == wasi::End::Exit(0) && run.stdout == expected, "the run gave {run}");
        Ok(())
    }

    /// Where a folder of outputs has this program's.
    pub fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.wasm", self.name))
    }

    fn stdout(&self) -> PathBuf {
        self.path.with_extension("stdout")
    }
}

/// Checks every program at every setting, printing a line for each, and counts the failures.
pub fn run(programs: &[Program], settings: &[Setting]) -> Result<usize> {
    let failures = programs.par_iter().with_max_len(1).map(|program| {
        let input = files::read(&program.path)?;
        let mut proven = HashSet::new();
        let mut failures = 0;
        for setting in settings {
            match check(program, &input, setting, &mut proven) {
                Ok(size) => println!("ok    {} {setting}: {size} bytes", program.name),
                Err(error) => {
                    println!("FAIL  {} {setting}: {error:#}", program.name);
                    failures += 1;
                }
            }
        }
        Ok(failures)
    });
    failures.sum()
}

/// Returns the output's size. `proven` holds the outputs that have run correctly.
fn check(
    program: &Program,
    input: &[u8],
    setting: &Setting,
    proven: &mut HashSet<Vec<u8>>,
) -> Result<usize> {
    let output = setting.optimize_on(1, input)?;
    ensure!(output == setting.optimize_on(4, input)?, "one thread and four give different bytes");
    let size = output.len();
    if !proven.contains(&output) {
        program.check(&output)?;
        proven.insert(output);
    }
    Ok(size)
}
