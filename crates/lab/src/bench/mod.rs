//! The benchmark: phial beside wasm-opt on a corpus, as whole processes.

pub mod asyncify;
pub mod build;
pub mod compare;
pub mod counts;
pub mod jobs;
mod peer;
pub mod peers;
pub mod shapes;
mod sizes;
pub mod speed;
mod table;
mod tool;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::corpus::Program;
use crate::features;
use crate::process::{OutOfTime, Usage};
pub use peer::{Pairs, Peer, save};
use sizes::Sizes;
use table::{Cell, Table};
pub use tool::{Names, Tool};

/// How often a command is timed. Its fastest run counts.
#[derive(Clone, Copy, clap::Args)]
pub struct Runs {
    /// Time each command this often, and keep its fastest run
    #[arg(long = "runs", value_name = "N", default_value_t = 1)]
    pub ours: u32,
    /// Time the peer this often instead
    #[arg(long, value_name = "N")]
    peer_runs: Option<u32>,
}

impl Runs {
    fn of_peer(self) -> u32 {
        self.peer_runs.unwrap_or(self.ours)
    }
}

/// Prints phial's time on one thread and on two, which must write the same bytes.
pub fn scaling(programs: &[Program], phial: &Tool, runs: u32) -> Result<()> {
    let mut table = Table::new("module | input KB | one thread, ms | two | faster | more CPU");
    let mut large = Vec::new();
    for Program { name, path } in programs {
        let on = |threads| phial.clone().with(["--threads", threads]).measure(path, runs);
        let ((output, one), (same, two)) = (on("1")?, on("2")?);
        ensure!(output == same, "{name}: one thread and two give different bytes");
        let kilobytes = path.metadata()?.len().div_ceil(1000);
        large.extend((kilobytes > 1000).then_some(name.as_str()));
        let [on_one, on_two] = [one, two].map(|it| Cell::number(it.wall * 1e3, 1));
        let [faster, cpu] = [one.wall / two.wall, two.cpu / one.cpu].map(Cell::Ratio);
        table.push(name, [Cell::text(kilobytes), on_one, on_two, faster, cpu]);
    }
    table.push_mean("geometric mean", |_| true);
    table.push_mean("over 1 MB", |name| large.contains(&name));
    println!("{table}");
    Ok(())
}

/// Prints the sizes of phial's outputs, beside those in `folder`'s `peers.tsv` if it has one.
pub fn sizes(folder: &Path, programs: &[Program], phial: &Tool) -> Result<()> {
    let measure = |program: &Program| {
        Sizes::of(&phial.optimize(&program.path, Names::Drop).context(program.name.clone())?)
    };
    let sizes = programs.par_iter().with_max_len(1).map(measure).collect::<Result<Vec<_>>>()?;
    print_sizes(folder, programs, &sizes)
}

/// Prints time, memory and size for both sides, and counts phial's wrong outputs and the modules
/// that the peer fails on. Time and memory are those of `pacer`, if there is one, and not the peer's.
pub fn run(
    folder: &Path,
    programs: &[Program],
    phial: &Tool,
    peer: &Peer,
    pacer: Option<&Tool>,
    runs: Runs,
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
        let (module, usage) = phial.measure(&program.path, runs.ours)?;
        let ours = Trial::of(program, &module, Some(usage))?;
        let theirs = match pacer {
            Some(pacer) => pacer
                .measure(&program.path, runs.of_peer())
                .and_then(|(_, usage)| Ok((peer.output(program, Names::Drop)?, Some(usage)))),
            None => peer.measure(program, runs.of_peer()),
        };
        // One module that the peer cannot do must not cost the rest of a long run.
        let (theirs, their_verdict) = match theirs {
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
        let cells = [cost(|it| it.wall, 4), cost(|it| it.cpu, 4), cost(|it| it.memory, 0)];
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
