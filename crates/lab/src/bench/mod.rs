//! The benchmark: phial beside wasm-opt on a corpus, as whole processes.

pub mod asyncify;
pub mod compare;
mod peer;
pub mod peers;
pub mod shapes;
mod sizes;
pub mod speed;
mod table;
mod tool;

use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::corpus::Program;
use crate::features;
use crate::process::{OutOfTime, Usage};
pub use peer::{Pairs, Peer, save};
use sizes::Sizes;
use table::{Cell, Table};
pub use tool::{Names, Tool};

/// Prints the sizes of phial's outputs, beside those in `folder`'s `peers.tsv` if it has one.
pub fn sizes(folder: &Path, programs: &[Program], phial: &Tool) -> Result<()> {
    let measure = |program: &Program| {
        Sizes::of(&phial.optimize(&program.path, Names::Drop).context(program.name.clone())?)
    };
    let sizes = programs.par_iter().with_max_len(1).map(measure).collect::<Result<Vec<_>>>()?;
    print_sizes(folder, programs, &sizes)
}

/// Prints time, memory and size for both sides, and counts phial's wrong outputs and the modules
/// that the peer fails on.
pub fn run(
    folder: &Path,
    programs: &[Program],
    phial: &Tool,
    peer: &Peer,
    runs: u32,
) -> Result<usize> {
    let other = peer.title();
    let mut costs = Table::new(&format!(
        "module | wall s | {other} | faster | CPU s | {other} | less CPU \
         | peak MiB | {other} | less memory"
    ));
    let mut bytes = Table::new(&format!(
        "module | code | {other} | ratio | file | {other} | ratio | brotli | {other} | ratio \
         | output | {other}'s"
    ));
    let (mut all_sizes, mut failures) = (Vec::new(), 0);
    for program in programs {
        eprintln!("{}", program.name);
        let (module, usage) = phial.measure(&program.path, runs)?;
        let ours = Trial::of(program, &module, Some(usage))?;
        // One module that the peer cannot do must not cost the rest of a long run.
        let (theirs, their_verdict) = match peer.measure(program, runs) {
            Ok((module, usage)) => {
                let trial = Trial::of(program, &module, usage)?;
                (Some(trial), trial.verdict)
            }
            Err(error) if error.is::<OutOfTime>() => (None, "out of time"),
            Err(error) => {
                eprintln!("  {error:#}");
                failures += 1;
                (None, "FAILED")
            }
        };
        let cost = |of: fn(Usage) -> f64, digits: usize| {
            let (ours, theirs) = (of(usage), theirs.and_then(|it| it.usage).map(of));
            beside(
                Cell::number(ours, digits),
                theirs.map(|it| [Cell::number(it, digits), Cell::Ratio(it / ours)]),
            )
        };
        let cells = [cost(|it| it.wall, 3), cost(|it| it.cpu, 3), cost(|it| it.memory, 0)];
        costs.push(&program.name, cells.concat());
        let size = |of: fn(Sizes) -> usize| {
            let (ours, theirs) = (of(ours.sizes), theirs.map(|it| of(it.sizes)));
            beside(Cell::text(ours), theirs.map(|it| [Cell::text(it), Cell::ratio(ours, it)]))
        };
        let cells = [size(|it| it.code), size(|it| it.file), size(|it| it.brotli)].concat();
        let verdicts = [ours.verdict, their_verdict];
        bytes.push(&program.name, cells.into_iter().chain(verdicts.map(Cell::text)));
        all_sizes.push(ours.sizes);
        failures += usize::from(ours.verdict == WRONG);
    }
    println!("{}\n{}", costs.with_means(), bytes.with_means());
    print_sizes(folder, programs, &all_sizes)?;
    Ok(failures)
}

/// Our figure, then the peer's and the ratio where it has one.
fn beside(ours: Cell, theirs: Option<[Cell; 2]>) -> [Cell; 3] {
    let [theirs, ratio] = theirs.unwrap_or(["-", "-"].map(Cell::text));
    [ours, theirs, ratio]
}

const WRONG: &str = "WRONG";

/// What one side made of one program.
#[derive(Clone, Copy)]
struct Trial {
    usage: Option<Usage>,
    sizes: Sizes,
    verdict: &'static str,
}

impl Trial {
    fn of(program: &Program, module: &[u8], usage: Option<Usage>) -> Result<Self> {
        let checked = match program.is_runnable() {
            true => program.check(module).map(|()| "runs right"),
            false => features::validate(module).map(|()| "valid, not run"),
        };
        let verdict = checked.inspect_err(|error| eprintln!("  {error:#}")).unwrap_or(WRONG);
        Ok(Self { usage, sizes: Sizes::of(module)?, verdict })
    }
}

fn print_sizes(folder: &Path, programs: &[Program], sizes: &[Sizes]) -> Result<()> {
    let path = folder.join("peers.tsv");
    let peers = path.exists().then(|| peers::read(&path)).transpose()?;
    let mut table = Table::new(match peers {
        Some(_) => {
            "module | code | file | brotli | / plain_code | / oz_code | / oz_file | / oz_brotli"
        }
        None => "module | code | file | brotli",
    });
    for (Program { name, .. }, ours) in programs.iter().zip(sizes) {
        let mut cells = [ours.code, ours.file, ours.brotli].map(Cell::text).to_vec();
        if let Some(peers) = &peers {
            let peer = peers.get(name).with_context(|| format!("peers.tsv lacks {name}"))?;
            cells.extend([
                Cell::ratio(ours.code, peer.plain_code),
                Cell::ratio(ours.code, peer.oz.code),
                Cell::ratio(ours.file, peer.oz.file),
                Cell::ratio(ours.brotli, peer.oz.brotli),
            ]);
        }
        table.push(name, cells);
    }
    match peers {
        Some(_) => println!("{}", table.with_means()),
        None => println!("{table}"),
    }
    Ok(())
}
