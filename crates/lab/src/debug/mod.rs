//! Checks that DWARF is still true once its module has been optimized.

mod annotate;
mod expression;
mod info;
mod probes;
mod trace;

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::optimizer::Setting;
use crate::rewrite::without_custom_sections;
pub use annotate::annotate;
pub use info::{Frame, Info};
use trace::Trace;

/// A module with DWARF, and what a debugger sees of it.
pub struct Original<'a> {
    module: &'a [u8],
    info: Info,
    /// What its first steps showed, if it is a WASI command.
    trace: Option<Trace>,
}

/// How much of the debug information is left.
pub struct Figures {
    /// The optimized module.
    pub output: Vec<u8>,
    /// The share of the source lines that still have a row.
    pub lines: f64,
    /// The share of the variables that still have a location somewhere.
    pub variables: f64,
    /// How many values of variables were compared with the original's, and found equal.
    pub values: usize,
}

impl<'a> Original<'a> {
    /// Reads the DWARF of `module`, and runs it if it is a command.
    pub fn new(module: &'a [u8]) -> Result<Self> {
        let info = Info::read(module)?;
        let trace = info.is_command.then(|| Trace::record(module, &info)).transpose()?;
        Ok(Self { module, info, trace })
    }

    /// Optimizes the module. Checks that DWARF has not changed the code, that each function's range is
    /// a body, and that a run shows only frames and values that the original shows at the same line.
    pub fn check(&self, setting: &Setting) -> Result<Figures> {
        let mut options = setting.options()?;
        let optimized = phial::wasm::optimize(self.module, &options)?;
        ensure!(optimized.warnings.is_empty(), "{}", optimized.warnings.join("; "));
        options.strip_dwarf = true;
        let bare = phial::wasm::optimize(self.module, &options)?.bytes;
        let output = optimized.bytes;
        let is_same = without_custom_sections(&bare)? == without_custom_sections(&output)?;
        ensure!(is_same, "the module is another one without its DWARF");

        let info = Info::read(&output).context("cannot read the new DWARF")?;
        let mut bodies: HashSet<_> = info.bodies.iter().collect();
        for (name, range) in info.functions() {
            ensure!(
                bodies.remove(&range),
                "{name} has the range {range:#x?}, which is not its body"
            );
        }
        let (lines, variables) = (
            share(&info.lines(), &self.info.lines())?,
            share(&info.variables(), &self.info.variables())?,
        );
        let values = self.trace.as_ref().map(|trace| trace.compare(&output, &info)).transpose()?;
        Ok(Figures { output, lines, variables, values: values.unwrap_or(0) })
    }
}

fn share<T: Eq + std::hash::Hash + std::fmt::Debug>(
    new: &HashSet<T>,
    old: &HashSet<T>,
) -> Result<f64> {
    let invented = new.difference(old).next();
    ensure!(invented.is_none(), "the original has no {invented:?}");
    Ok(if old.is_empty() { 1.0 } else { new.len() as f64 / old.len() as f64 })
}

/// How many errors `llvm-dwarfdump --verify` finds in a module.
pub fn verifier_errors(dwarfdump: &Path, module: &[u8]) -> Result<usize> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, module)?;
    let run = Command::new(dwarfdump).arg("--verify").arg(file.path()).output();
    let run = run.with_context(|| format!("cannot start {}", dwarfdump.display()))?;
    let text = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
    Ok(text.matches("error:").count().max(usize::from(!run.status.success())))
}

/// Checks each of `paths` at every setting, printing a line for each, and counts the failures.
pub fn run(paths: &[impl AsRef<Path>], settings: &[Setting], dwarfdump: &Path) -> Result<usize> {
    let mut failures = 0;
    for path in paths.iter().map(AsRef::as_ref) {
        let mut module = crate::files::read(path)?;
        if Info::read(&module)?.lines().is_empty() {
            module = annotate(&module)?;
        }
        let original = Original::new(&module).with_context(|| path.display().to_string())?;
        let errors = verifier_errors(dwarfdump, &module)?;
        for setting in settings {
            let check = || {
                let figures = original.check(setting)?;
                let new = verifier_errors(dwarfdump, &figures.output)?;
                ensure!(
                    new <= errors,
                    "the verifier finds {new} errors, and {errors} in the input"
                );
                Ok(figures)
            };
            match check() {
                Ok(Figures { lines, variables, values, .. }) => println!(
                    "ok    {} {setting}: {:.1}% of lines, {:.1}% of variables, {values} values equal",
                    path.display(),
                    100.0 * lines,
                    100.0 * variables,
                ),
                Err(error) => {
                    println!("FAIL  {} {setting}: {error:#}", path.display());
                    failures += 1;
                }
            }
        }
    }
    Ok(failures)
}
