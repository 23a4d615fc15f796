//! Runs `.wast` scripts with every module optimized first.

mod machine;
mod pattern;
mod session;
mod unfold;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use wast::Wast;
use wast::lexer::TokenKind;
use wast::parser::{ParseBuffer, parse};

use crate::files;
use crate::node::Node;
use crate::optimizer::{Failure, Flag, Setting};
use machine::{Compiled, Wasmtime};
use session::{Orphan, Session, Verdict};

/// The result of running scripts. Counts are summed over the settings.
#[derive(Debug, Default)]
pub struct Report {
    /// Directives that held.
    pub held: usize,
    /// Directives that say nothing about an optimizer.
    pub skipped: usize,
    /// Directives not run, because their module is in one of the lists below.
    pub orphaned: usize,
    /// `file:line: setting: cause` for each directive that phial broke.
    pub failures: Vec<String>,
    /// `file:line: cause` for each directive that fails on the untouched modules too.
    pub engine_failures: Vec<String>,
}

/// Runs the scripts in or below `roots`, in parallel, once for each setting.
pub fn run(roots: &[PathBuf], settings: &[Setting]) -> Result<Report> {
    let scripts = files::find(roots, "wast")?;
    let run = |path: &PathBuf| run_script(path, settings).context(path.display().to_string());
    let mut total = Report::default();
    for report in scripts.par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>>>()? {
        total.held += report.held;
        total.skipped += report.skipped;
        total.orphaned += report.orphaned;
        total.failures.extend(report.failures);
        total.engine_failures.extend(report.engine_failures);
    }
    Ok(total)
}

fn run_script(path: &Path, settings: &[Setting]) -> Result<Report> {
    let mut script = Script::new(&String::from_utf8(files::read(path)?)?)?;
    let mut report = Report::default();
    let mut errors = Vec::new();
    for setting in settings {
        let failed = script.run(Some(setting), &mut report)?;
        errors.extend(failed.into_iter().map(|(offset, error)| (offset, setting, error)));
    }
    if errors.is_empty() {
        return Ok(report);
    }
    let untouched = script.run(None, &mut Report::default())?;
    let place = |offset: usize| {
        format!("{}:{}", path.display(), script.text[..offset].matches('\n').count() + 1)
    };
    for (offset, setting, error) in errors {
        if error.is::<Failure>() || !untouched.contains_key(&offset) {
            report.failures.push(format!("{}: {setting}: {error:#}", place(offset)));
        }
    }
    let describe = |(offset, error)| format!("{}: {error:#}", place(offset));
    report.engine_failures = untouched.into_iter().map(describe).collect();
    Ok(report)
}

struct Script {
    text: String,
    /// Whether it uses legacy exceptions, and so runs in Node.
    legacy: bool,
    compiled: Compiled,
}

impl Script {
    fn new(source: &str) -> Result<Self> {
        let text = unfold::unfold(source)?;
        let mut legacy = false;
        for token in unfold::lexer(&text).iter(0) {
            let token = token?;
            legacy |= token.kind == TokenKind::Keyword && token.src(&text) == "try";
        }
        Ok(Self { text, legacy, compiled: Compiled::new() })
    }

    /// Runs every directive, counts those that do not fail, and returns the rest by offset.
    fn run(
        &mut self,
        setting: Option<&Setting>,
        counts: &mut Report,
    ) -> Result<BTreeMap<usize, anyhow::Error>> {
        let buffer = ParseBuffer::new_with_lexer(unfold::lexer(&self.text))?;
        let script = parse::<Wast>(&buffer).map_err(|mut error| {
            error.set_text(&self.text);
            error
        })?;
        let mut session;
        if self.legacy && !setting.is_some_and(|setting| setting.has(Flag::EmitExnref)) {
            session = Session::new(Box::new(Node::start()?), setting);
        } else {
            session = Session::new(Box::new(Wasmtime::new(&mut self.compiled)), setting);
            session.register_spectest()?;
        }
        let mut errors = BTreeMap::new();
        for directive in script.directives {
            let offset = directive.span().offset();
            match session.step(directive) {
                Ok(Verdict::Held) => counts.held += 1,
                Ok(Verdict::Skipped) => counts.skipped += 1,
                Err(error) if error.is::<Orphan>() => counts.orphaned += 1,
                Err(error) => drop(errors.insert(offset, error)),
            }
        }
        Ok(errors)
    }
}
