//! Scale: modules shaped to make compiler algorithms quadratic or recursive.
//!
//! A generator script lists its shapes with `--list` and prints one as text with `SHAPE N`. Each
//! exports `run: (i32) -> i32`, where an argument in `1..=N` may take an early exit.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use wasmtime::{Instance, Module, Store};

use super::Tool;
use super::table::{Cell, Table};
use crate::engine::{GENERAL, refuel};
use crate::process::{self, Usage};
use crate::rewrite::without_custom_sections;
use crate::wasi::AMPLE_FUEL;

/// The large size, as a multiple of the usual one.
const SCALE: usize = 10;
/// The limits at the large size: CPU time over the usual size's, seconds, and MiB.
const GROWTH_LIMIT: f64 = 20.0;
const WALL_LIMIT: f64 = 5.0;
const MEMORY_LIMIT: f64 = 1024.0;

/// Measures the shapes of `script` whose name contains one of `only` (all if that is empty),
/// prints a table, and counts those that break a limit.
pub fn run(script: &Path, only: &[String], phial: &Tool, runs: u32) -> Result<usize> {
    let mut table = Table::new(
        "shape | N | bytes in | bytes out | ratio | CPU s at N/10 | CPU s | growth | wall s \
         | peak MiB | verdict",
    );
    let mut failures = 0;
    for line in generate(script, &["--list"])?.lines() {
        let (name, usual) = line.split_once(' ').context("the list has a line without a size")?;
        if !only.is_empty() && !only.iter().any(|part| name.contains(part)) {
            continue;
        }
        eprintln!("{name}");
        let usual: usize = usual.parse()?;
        let trial = |n| Trial::of(script, name, n, phial, runs);
        let (small, large) = match trial(usual).and_then(|it| Ok((it, trial(usual * SCALE)?))) {
            Ok(trials) => trials,
            Err(error) => {
                println!("FAIL  {name}: {error:#}");
                failures += 1;
                continue;
            }
        };
        let growth = large.usage.cpu / small.usage.cpu;
        let faults = [
            (!small.same_values || !large.same_values, "WRONG VALUES"),
            (small.after > small.before || large.after > large.before, "LARGER"),
            (growth > GROWTH_LIMIT, "SUPERLINEAR"),
            (large.usage.wall >= WALL_LIMIT, "SLOW"),
            (large.usage.memory >= MEMORY_LIMIT, "TOO MUCH MEMORY"),
        ];
        let faults: Vec<_> = faults.iter().filter(|it| it.0).map(|it| it.1).collect();
        failures += usize::from(!faults.is_empty());
        let seconds = |value: f64| Cell::number(value, 3);
        let cells = [
            Cell::text(usual * SCALE),
            Cell::text(large.before),
            Cell::text(large.after),
            Cell::ratio(large.after, large.before),
            seconds(small.usage.cpu),
            seconds(large.usage.cpu),
            Cell::Ratio(growth),
            seconds(large.usage.wall),
            Cell::text(large.usage.memory.round()),
            Cell::text(if faults.is_empty() { "ok".into() } else { faults.join(", ") }),
        ];
        table.push(name, cells);
    }
    println!("{table}");
    Ok(failures)
}

fn generate(script: &Path, arguments: &[&str]) -> Result<String> {
    process::text(Command::new("python3").arg(script).args(arguments))
}

/// One shape at one size.
struct Trial {
    before: usize,
    after: usize,
    usage: Usage,
    same_values: bool,
}

impl Trial {
    fn of(script: &Path, shape: &str, n: usize, phial: &Tool, runs: u32) -> Result<Self> {
        let text = generate(script, &[shape, &n.to_string()])?;
        // Losing the names must not hide growth of the code.
        let input = without_custom_sections(&wat::parse_str(text)?)?;
        let file = tempfile::NamedTempFile::with_suffix(".wasm")?;
        std::fs::write(&file, &input)?;
        let (output, usage) = phial.measure(file.path(), runs)?;
        let same_values = values(&input, n)? == values(&output, n)?;
        Ok(Self { before: input.len(), after: output.len(), usage, same_values })
    }
}

fn values(module: &[u8], n: usize) -> Result<Vec<i32>> {
    let module = Module::new(&GENERAL, module)?;
    let mut store = Store::new(&GENERAL, ());
    refuel(&mut store, AMPLE_FUEL);
    let run = Instance::new(&mut store, &module, &[])?.get_typed_func(&mut store, "run")?;
    [0, 1, 2, n / 3, n / 2, n - 1, n]
        .into_iter()
        .map(|x| Ok(run.call(&mut store, x as i32)?))
        .collect()
}
