//! `--asyncify` beside wasm-opt's, with one driver that unwinds both outputs at every `fd_write`.

use anyhow::{Context, Result, ensure};

use super::sizes::Sizes;
use super::table::{Cell, Table};
use super::{Peer, Runs, Tool, beside};
use crate::corpus::Program;
use crate::driver::{Driver, Tally};
use crate::process::Usage;
use crate::wasi;

pub(super) const FLAGS: [&str; 2] =
    ["--asyncify", "--pass-arg=asyncify-imports@wasi_snapshot_preview1.fd_write"];

/// What one side made of one program.
#[derive(Clone, Copy)]
struct Trial {
    usage: Option<Usage>,
    sizes: Sizes,
    tally: Tally,
}

impl Trial {
    /// Fails unless the output unwinds, and prints what the program should.
    fn of(program: &Program, module: &[u8], usage: Option<Usage>) -> Result<Trial> {
        let driver = Driver::default();
        program.judge(&wasi::run_driven(module, wasi::AMPLE_FUEL, &driver)?)?;
        ensure!(driver.tally().unwinds > 0, "it never unwound");
        Ok(Trial { usage, sizes: Sizes::of(module)?, tally: driver.tally() })
    }
}

/// Prints a table of both sides, and counts the programs on which phial is wrong or not the smaller.
pub fn run(programs: &[Program], phial: Tool, peer: Peer, runs: Runs) -> Result<usize> {
    let phial = phial.with(FLAGS);
    let peer = if let Peer::Tool(tool) = peer { Peer::Tool(tool.with(FLAGS)) } else { peer };
    let mut table = Table::new(&format!(
        "module | unwinds | CPU s | {0} | less CPU | code | {0} | ratio | file | {0} | ratio \
         | brotli | {0} | ratio | buffer | {0}",
        peer.title()
    ));
    let mut failures = 0;
    for program in programs {
        eprintln!("{}", program.name);
        let (module, usage) = phial.measure(&program.path, runs.ours)?;
        let ours = Trial::of(program, &module, Some(usage)).context(program.name.clone())?;
        // wasm-opt cannot asyncify a module that has a `try_table`.
        let theirs =
            peer.measure(program, runs.of_peer()).and_then(|it| Trial::of(program, &it.0, it.1));
        let theirs = theirs.inspect_err(|error| eprintln!("  {}: {error:#}", peer.title())).ok();
        if let Some(theirs) = theirs {
            ensure!(ours.tally.unwinds == theirs.tally.unwinds, "they unwind at different calls");
            failures += usize::from(ours.sizes.file >= theirs.sizes.file);
        }
        let cpu = theirs.and_then(|it| it.usage).map(|it| it.cpu);
        let cpu = cpu.map(|cpu| [Cell::number(cpu, 3), Cell::Ratio(cpu / usage.cpu)]);
        let bytes = |of: fn(Trial) -> usize| {
            let theirs = theirs.map(of).map(|it| [Cell::text(it), Cell::ratio(of(ours), it)]);
            beside(Cell::text(of(ours)), theirs)
        };
        let cells = [
            beside(Cell::number(usage.cpu, 3), cpu),
            bytes(|it| it.sizes.code),
            bytes(|it| it.sizes.file),
            bytes(|it| it.sizes.brotli),
        ];
        let buffer = |it: Trial| Cell::text(it.tally.most_saved);
        let buffers = [buffer(ours), theirs.map_or(Cell::text("-"), buffer)];
        let unwinds = [Cell::text(ours.tally.unwinds)];
        table.push(&program.name, [&unwinds[..], &cells.concat(), &buffers].concat());
    }
    println!("{}", table.with_means());
    Ok(failures)
}
