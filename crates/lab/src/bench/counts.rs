//! Instruction counts of two builds, which show a slowdown however noisy the machine is.

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::Tool;
use super::table::{Cell, Table};
use crate::corpus::Program;
use crate::optimizer::Setting;

/// How far a build may be worse than its baseline, on any one module and setting.
#[derive(Clone, Copy, clap::Args)]
pub struct Tolerance {
    /// Fail if a module takes this many percent more instructions
    #[arg(long, value_name = "PERCENT", default_value_t = 2.0)]
    slower: f64,
    /// Fail if an output is this many percent larger
    #[arg(long, value_name = "PERCENT", default_value_t = 0.2)]
    larger: f64,
}

impl Tolerance {
    /// What is wrong with these ratios of instructions and of bytes.
    fn faults(self, work: f64, size: f64) -> Vec<&'static str> {
        let checks = [(work, self.slower, "SLOWER"), (size, self.larger, "LARGER")];
        checks.iter().filter(|it| it.0 > 1.0 + it.1 / 100.0).map(|it| it.2).collect()
    }
}

/// Prints a table of `tools`, a build and its baseline, and counts the rows past the `tolerance`.
pub fn run(
    programs: &[Program],
    setting: &Setting,
    tools: [Tool; 2],
    tolerance: Tolerance,
) -> Result<usize> {
    let count = |it: &Program| {
        let (ours, theirs) = rayon::join(|| tools[0].count(&it.path), || tools[1].count(&it.path));
        Ok([ours.context(it.name.clone())?, theirs.context(it.name.clone())?])
    };
    let counts = programs.par_iter().with_max_len(1).map(count).collect::<Result<Vec<_>>>()?;
    let mut table = Table::new(&format!(
        "{setting} | million instructions | baseline | ratio | bytes | baseline | ratio | verdict"
    ));
    let mut failures = 0;
    for (program, [(output, work), (old_output, old_work)]) in programs.iter().zip(counts) {
        let (size, old_size) = (output.len(), old_output.len());
        let (work_ratio, size_ratio) = (work / old_work, size as f64 / old_size as f64);
        let faults = tolerance.faults(work_ratio, size_ratio);
        failures += usize::from(!faults.is_empty());
        let verdict = match faults[..] {
            [] if output == old_output => "same bytes".into(),
            [] => "ok".into(),
            _ => faults.join(", "),
        };
        let cells = [
            Cell::number(work / 1e6, 1),
            Cell::number(old_work / 1e6, 1),
            Cell::Ratio(work_ratio),
            Cell::text(size),
            Cell::text(old_size),
            Cell::Ratio(size_ratio),
            Cell::Text(verdict),
        ];
        table.push(&program.name, cells);
    }
    println!("{}", table.with_means());
    Ok(failures)
}

#[test]
fn each_ratio_has_its_own_tolerance() {
    let tolerance = Tolerance { slower: 2.0, larger: 0.2 };
    assert_eq!(tolerance.faults(1.019, 1.001), [""; 0]);
    assert_eq!(tolerance.faults(1.021, 0.5), ["SLOWER"]);
    assert_eq!(tolerance.faults(0.5, 1.003), ["LARGER"]);
}
