//! Run time: the CPU time of both sides' outputs, from instantiation to exit, in two engines.

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use nix::time::ClockId;
use phial::wasm::Level;
use serde_json::json;
use wasmtime::Module;

use super::Pairs;
use super::table::{Cell, Table, is_optimized_build};
use crate::corpus::Program;
use crate::engine::TIMING;
use crate::node::{Node, hex};
use crate::optimizer::Setting;
use crate::wasi::{self, End, Run};

/// Where modules run. Each compiles them with its optimizing compiler before any timing.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Engine {
    /// Cranelift.
    Wasmtime,
    /// V8's TurboFan.
    Node,
}

/// The most that phial's run time may be, as a multiple of wasm-opt's.
#[derive(Clone, Copy)]
pub struct Limits {
    /// For the geometric mean over the optimized builds.
    mean: f64,
    /// For each module.
    each: f64,
}

impl Limits {
    /// The limits at `setting`, if it has any.
    pub fn at(setting: &Setting) -> Option<Self> {
        match setting {
            Setting::Level(Level::O3) => Some(Self { mean: 1.0, each: 1.08 }),
            Setting::Level(Level::Oz) => Some(Self { mean: 1.03, each: 1.15 }),
            _ => None,
        }
    }

    /// The ratios in `column` that are over their limit: each with its name and that limit.
    fn broken(self, table: &Table, column: usize) -> Vec<(&str, f64, f64)> {
        let each = table.ratios(column).map(|(name, ratio)| (name, ratio, self.each));
        let mean = table.mean(column, is_optimized_build).map(|it| ("the mean", it, self.mean));
        each.chain(mean).filter(|(_, ratio, limit)| ratio > limit).collect()
    }
}

/// Prints a table of the best of `runs` for each engine, and counts the `limits` that are broken.
pub fn run(
    pairs: &Pairs,
    engines: &[Engine],
    node: &Path,
    runs: u32,
    limits: Option<Limits>,
) -> Result<usize> {
    const RATIO: usize = 2;
    let mut failures = 0;
    for &engine in engines {
        let mut table =
            Table::new(&format!("{engine:?} | CPU ms | {} | ratio | noise", pairs.title));
        for (program, modules) in &pairs.modules {
            eprintln!("{engine:?}: {}", program.name);
            let [ours, theirs] = match engine {
                Engine::Wasmtime => in_wasmtime(program, modules, runs),
                Engine::Node => in_node(node, program, modules, runs),
            }
            .with_context(|| format!("{} in {engine:?}", program.name))?;
            // How far the median lies above the best run tells how far to trust the ratio.
            let noise = |times: &[f64]| 100.0 * (times[times.len() / 2] / times[0] - 1.0);
            let noise = Cell::text(format!("{:.1}%", noise(&ours).max(noise(&theirs))));
            let [best, peers_best] = [ours[0], theirs[0]].map(|it| Cell::number(it * 1e3, 1));
            table.push(&program.name, [best, peers_best, Cell::Ratio(ours[0] / theirs[0]), noise]);
        }
        let table = table.with_means();
        println!("{table}");
        let Some(limits) = limits else { continue };
        let broken = limits.broken(&table, RATIO);
        for (name, ratio, limit) in &broken {
            println!("FAIL  {name} in {engine:?}: {ratio:.4}x is over {limit:.2}x");
        }
        let Limits { mean, each } = limits;
        let count = broken.len();
        println!(
            "{count} over the limits: {mean:.2}x for the optimized builds' mean, {each:.2}x for each\n"
        );
        failures += count;
    }
    Ok(failures)
}

fn in_wasmtime(
    program: &Program,
    [ours, theirs]: &[Vec<u8>; 2],
    runs: u32,
) -> Result<[Vec<f64>; 2]> {
    let modules = [Module::new(&TIMING, ours)?, Module::new(&TIMING, theirs)?];
    let now = || ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(std::time::Duration::from);
    take_turns(program, runs, |side| {
        let start = now()?;
        let run = wasi::run_compiled(&modules[side], None)?;
        Ok((run, (now()? - start).as_secs_f64()))
    })
}

fn in_node(
    binary: &Path,
    program: &Program,
    modules: &[Vec<u8>; 2],
    runs: u32,
) -> Result<[Vec<f64>; 2]> {
    let (mut node, scratch) = (Node::start_timer(binary)?, tempfile::NamedTempFile::new()?);
    for module in modules {
        node.ask("compile", json!([hex(module)]))?;
    }
    take_turns(program, runs, |side| {
        let (status, seconds) =
            serde_json::from_value(node.ask("time", json!([side, scratch.path()]))?)?;
        let stdout = std::fs::read(&scratch)?;
        Ok((Run { end: End::Exit(status), stdout, stderr: Vec::new() }, seconds))
    })
}

/// The seconds of each side's runs, the least first. Every run must be right.
fn take_turns(
    program: &Program,
    runs: u32,
    mut time: impl FnMut(usize) -> Result<(Run, f64)>,
) -> Result<[Vec<f64>; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    // Each side goes first in turn, so that neither always finds the caches as the other left them.
    for side in [0, 1, 1, 0].into_iter().cycle().take(2 * runs as usize) {
        let (run, seconds) = time(side)?;
        program.judge(&run).context(["phial's output", "the peer's output"][side])?;
        times[side].push(seconds);
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    Ok(times)
}

#[test]
fn every_module_has_a_limit_and_the_optimized_builds_have_one_together() {
    let broken = |ratios: [f64; 3]| {
        let mut table = Table::new("module | ratio");
        for (name, ratio) in ["a-O2", "b-O3", "c-O0"].into_iter().zip(ratios) {
            table.push(name, [Cell::Ratio(ratio)]);
        }
        let limits = Limits::at(&Setting::Level(Level::Oz)).unwrap();
        limits.broken(&table, 0).iter().map(|it| it.0).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(broken([1.1, 0.9, 1.14]), "");
    assert_eq!(broken([1.0, 1.0, 1.2]), "c-O0");
    assert_eq!(broken([1.1, 1.0, 0.5]), "the mean");
}
