//! The benchmark: phial beside wasm-opt on a corpus, as whole processes.

pub mod asyncify;
pub mod build;
pub mod compare;
pub mod counts;
pub mod jobs;
mod peer;
pub mod peers;
pub mod scaling;
pub mod shapes;
pub mod sizes;
pub mod speed;
mod table;
mod tool;

use std::path::Path;

use anyhow::Result;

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
    sizes::print(folder, programs, &all_sizes)?;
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
