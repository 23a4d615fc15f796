//! Differential testing: generated modules must behave the same once optimized.

mod check;
mod coverage;
mod host;
mod program;
mod shrink;
mod smith;
mod tame;
mod trace;

use anyhow::Result;

use crate::campaign::{Attempt, Campaign, Tally};
use crate::optimizer::Setting;
use crate::rewrite::without_custom_sections;
pub use check::{Fault, Optimizer, Verdict, check};
pub use coverage::Coverage;
use program::Dialect;
pub use trace::Engines;

/// A source of modules.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Generator {
    /// Our own programs, rich in locals and control flow
    Program,
    /// wasm-smith's modules, which reach every instruction
    Smith,
    /// Our own programs with legacy exceptions, run in Node
    Legacy,
}

impl Generator {
    /// The default mix, in which each appears as often as it is chosen.
    pub const MIX: [Self; 5] =
        [Self::Program, Self::Smith, Self::Program, Self::Smith, Self::Legacy];

    /// The module for `seed`.
    pub fn generate(self, seed: u64) -> Result<Vec<u8>> {
        let dialect = match self {
            Self::Program => Dialect::Standard,
            Self::Legacy => Dialect::Legacy,
            Self::Smith => return smith::generate(seed),
        };
        // The shrinker's printer garbles label names that repeat or that follow a `delegate`.
        without_custom_sections(&wat::parse_str(program::generate(seed, dialect))?)
    }

    /// How much code runs in the modules for `seeds`.
    pub fn coverage(self, seeds: impl Iterator<Item = u64>) -> Result<Coverage> {
        let (mut engines, mut sum) = (Engines::default(), Coverage::default());
        for seed in seeds {
            let one = coverage::measure(&self.generate(seed)?, &mut engines)?;
            sum = Coverage { executed: sum.executed + one.executed, total: sum.total + one.total };
        }
        Ok(sum)
    }
}

/// Checks one module for each seed, which also picks its generator and its setting. A module that
/// fails is shrunk and kept.
pub fn run(campaign: &Campaign, generators: &[Generator], settings: &[Setting]) -> Tally {
    campaign.run(|engines: &mut Engines, seed| {
        let (round, place) = (seed / generators.len() as u64, seed % generators.len() as u64);
        let generator = generators[place as usize];
        let setting = &settings[(round % settings.len() as u64) as usize];
        let module = generator.generate(seed)?;
        let optimize = |module: &[u8]| setting.optimize(module);
        Ok(match check(&module, &optimize, engines)? {
            Verdict::Same => Attempt::Passed,
            Verdict::Unproven => Attempt::Unproven,
            Verdict::Fault(fault) => {
                let (text, fault) = shrink(&module, fault, &optimize, engines)?;
                let summary = format!("{generator:?} at {setting}: {fault}");
                let comment = summary.replace('\n', "\n;; ");
                let path = campaign.keep(format!("{seed}.wat"), format!(";; {comment}\n{text}"))?;
                Attempt::Failed(format!("{summary}\n  kept as {}", path.display()))
            }
        })
    })
}

/// The text of a small module with the same symptom as `fault` of `module`, and its own fault.
pub fn shrink(
    module: &[u8],
    mut fault: Fault,
    optimize: Optimizer,
    engines: &mut Engines,
) -> Result<(String, Fault)> {
    let symptom = fault.symptom();
    let text = shrink::shrink(module, |smaller| match check(smaller, optimize, engines) {
        Ok(Verdict::Fault(found)) if found.symptom() == symptom => {
            fault = found;
            true
        }
        _ => false,
    })?;
    Ok((text, fault))
}
