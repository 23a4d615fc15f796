//! One round trip, and the tally of many.

use crate::tools::{Build, expect};
use anyhow::{Context, Result, anyhow};
use phial_decompile::{FunctionReport, Options, Output};
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

/// What all kinds of trip share.
pub struct Trip {
    /// Where each case gets a folder, with its program, our C in `out.c`, and what that builds.
    pub folder: PathBuf,
    /// What builds our C. The cases take turns with them.
    pub rebuilds: Vec<Build>,
    /// Only the cases whose names contain this are run.
    pub only: String,
}

/// How a case ended.
pub(crate) enum Verdict {
    /// The C behaves as the program does.
    Same,
    /// It names functions that it could not translate.
    Refused(String),
    /// The program itself does not end, so there is nothing to compare.
    Unproven,
}

impl Trip {
    /// The folder of a case, unless it is not to be run.
    pub(crate) fn folder_of(&self, case: &str) -> Option<PathBuf> {
        case.contains(&self.only).then(|| self.folder.join(case))
    }

    pub(crate) fn rebuild(&self, turn: usize) -> &Build {
        &self.rebuilds[turn % self.rebuilds.len()]
    }

    /// Decompiles `input`, builds the C with the files `more`, and expects its output. The C must
    /// build even if functions are refused.
    pub(crate) fn check(
        &self,
        (folder, turn): (&Path, usize),
        input: &Path,
        more: &[&Path],
        expected: &[u8],
    ) -> Result<(Verdict, Vec<FunctionReport>)> {
        let (functions, rebuilt) = (decompile(input, folder)?.functions, folder.join("rebuilt"));
        let (source, rebuild) = (folder.join("out.c"), self.rebuild(turn));
        rebuild.compile(&[&[source.as_path()], more].concat(), &rebuilt)?;
        if let Some(refusal) = first_refusal(&functions) {
            return Ok((Verdict::Refused(refusal), functions));
        }
        expect(&rebuilt, expected).with_context(|| format!("WRONG with {rebuild}"))?;
        Ok((Verdict::Same, functions))
    }
}

/// Decompiles a file to `out.c` in `folder`.
pub(crate) fn decompile(input: &Path, folder: &Path) -> Result<Output> {
    let bytes = fs::read(input).with_context(|| format!("cannot read {}", input.display()))?;
    let output =
        std::panic::catch_unwind(|| phial_decompile::decompile(&bytes, &Options::default()))
            .map_err(|_| anyhow!("the decompiler panicked"))??;
    fs::create_dir_all(folder)?;
    fs::write(folder.join("out.c"), &output.text)?;
    Ok(output)
}

/// The name and the reason of the first refused function.
pub(crate) fn first_refusal(functions: &[FunctionReport]) -> Option<String> {
    functions.iter().find_map(|f| Some(format!("{}: {}", f.name, f.refused.as_ref()?)))
}

/// The figures by which C is judged as text.
pub(crate) fn readability(functions: &[FunctionReport]) -> String {
    let written = || functions.iter().filter(|f| f.refused.is_none());
    let total = |of: fn(&FunctionReport) -> f64| written().map(of).sum::<f64>();
    let (lines, gotos) = (total(|f| f.lines as f64), total(|f| f.gotos as f64));
    let count = written().count() as f64;
    format!(
        "{count} of {} functions ({:.1}%); each has {:.1} lines, {:.2} gotos and {:.1} casts; \
         {:.0} lines to a goto",
        functions.len(),
        100.0 * count / functions.len() as f64,
        lines / count,
        gotos / count,
        total(|f| f.casts as f64) / count,
        lines / gotos,
    )
}

/// How many cases ended in each way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// The C behaves as the program does.
    pub same: usize,
    /// Functions were refused by name.
    pub refused: usize,
    /// The program itself does not end.
    pub unproven: usize,
    /// The C is wrong, or was not written, or does not build.
    pub failed: usize,
}

impl Tally {
    /// The tally of one case, which is printed unless all is well.
    pub(crate) fn of(folder: &Path, verdict: Result<Verdict>) -> Tally {
        let mut tally = Tally::default();
        match verdict {
            Ok(Verdict::Same) => tally.same = 1,
            Ok(Verdict::Unproven) => tally.unproven = 1,
            Ok(Verdict::Refused(reason)) => {
                println!("refused {}: {reason}", folder.display());
                tally.refused = 1;
            }
            Err(error) => {
                println!("FAILED {}: {error:#}", folder.display());
                tally.failed = 1;
            }
        }
        tally
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Tally>>(tallies: I) -> Tally {
        tallies.fold(Tally::default(), |a, b| Tally {
            same: a.same + b.same,
            refused: a.refused + b.refused,
            unproven: a.unproven + b.unproven,
            failed: a.failed + b.failed,
        })
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { same, refused, unproven, failed } = self;
        write!(f, "{same} same, {refused} refused, {failed} failed, {unproven} unproven")
    }
}
