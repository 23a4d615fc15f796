//! The benchmark: phial beside wasm-opt on a corpus, as whole processes.

pub mod shapes;
mod sizes;
mod table;
mod tool;

use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::corpus::Program;
use crate::process::Usage;
use sizes::Sizes;
use table::{Cell, Table};
pub use tool::Tool;

/// Prints the sizes of phial's outputs, beside those in `folder`'s `peers.tsv` if it has one.
pub fn sizes(folder: &Path, programs: &[Program], phial: &Tool) -> Result<()> {
    let measure = |program: &Program| {
        Sizes::of(&phial.run(&program.path, 1).context(program.name.clone())?.0)
    };
    let sizes = programs.par_iter().with_max_len(1).map(measure).collect::<Result<Vec<_>>>()?;
    print_sizes(folder, programs, &sizes)
}

/// Prints time, memory and size for both tools, and counts phial's outputs that run wrongly.
pub fn compare(
    folder: &Path,
    programs: &[Program],
    [phial, wasm_opt]: [&Tool; 2],
    runs: u32,
) -> Result<usize> {
    let mut costs = Table::new(
        "module | wall s | wasm-opt | faster | CPU s | wasm-opt | less CPU \
         | peak MiB | wasm-opt | less memory",
    );
    let mut bytes = Table::new(
        "module | code | wasm-opt | ratio | file | wasm-opt | ratio | brotli | wasm-opt | ratio \
         | runs | wasm-opt runs",
    );
    let (mut all_sizes, mut wrong) = (Vec::new(), 0);
    for program in programs {
        eprintln!("{}", program.name);
        let (ours, theirs) =
            (Trial::of(phial, program, runs)?, Trial::of(wasm_opt, program, runs)?);
        let cost = |of: fn(Usage) -> f64, digits: usize| {
            let (ours, theirs) = (of(ours.usage), of(theirs.usage));
            let print = |value| Cell::text(format!("{value:.digits$}"));
            [print(ours), print(theirs), Cell::Ratio(theirs / ours)]
        };
        let cells = [cost(|it| it.wall, 3), cost(|it| it.cpu, 3), cost(|it| it.memory, 0)];
        costs.push(&program.name, cells.concat());
        let size = |of: fn(Sizes) -> usize| {
            let (ours, theirs) = (of(ours.sizes), of(theirs.sizes));
            [Cell::text(ours), Cell::text(theirs), Cell::ratio(ours, theirs)]
        };
        let cells = [size(|it| it.code), size(|it| it.file), size(|it| it.brotli)].concat();
        let verdicts = [ours.right, theirs.right].map(|it| if it { "right" } else { "WRONG" });
        bytes.push(&program.name, cells.into_iter().chain(verdicts.map(Cell::text)));
        all_sizes.push(ours.sizes);
        wrong += usize::from(!ours.right);
    }
    print_with_means(costs);
    print_with_means(bytes);
    print_sizes(folder, programs, &all_sizes)?;
    Ok(wrong)
}

/// What one tool made of one program.
struct Trial {
    usage: Usage,
    sizes: Sizes,
    right: bool,
}

impl Trial {
    fn of(tool: &Tool, program: &Program, runs: u32) -> Result<Self> {
        let (module, usage) = tool.run(&program.path, runs)?;
        let checked = program.check(&module).inspect_err(|error| eprintln!("  {error:#}"));
        Ok(Self { usage, sizes: Sizes::of(&module)?, right: checked.is_ok() })
    }
}

fn print_sizes(folder: &Path, programs: &[Program], sizes: &[Sizes]) -> Result<()> {
    let path = folder.join("peers.tsv");
    let peers = path.exists().then(|| sizes::read_peers(&path)).transpose()?;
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
        Some(_) => print_with_means(table),
        None => println!("{table}"),
    }
    Ok(())
}

fn print_with_means(mut table: Table) {
    table.push_mean("geometric mean", |_| true);
    table.push_mean("optimized builds", |name| {
        !name.split('-').any(|it| it == "O0" || it == "debug")
    });
    println!("{table}");
}
