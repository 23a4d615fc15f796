//! The `trip` command. docs/testing.md describes each check.

#[cfg(test)]
#[path = "../../lab/src/manual.rs"]
mod manual;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};
use phial_trip::{Build, Trip, binaries, csmith, libraries, modules, programs, scripts};
use std::path::PathBuf;

// The allocator of the `phial` command, so that the costs are that command's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Builds programs, decompiles them, builds that C and compares the runs.
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    mode: Mode,
    /// Build the programs with this, such as "gcc -O2 -no-pie"; it may be repeated
    #[arg(long, global = true)]
    build: Vec<Build>,
    /// Build our C with this; if it is repeated, the cases take turns
    #[arg(long, global = true)]
    rebuild: Vec<Build>,
    /// Run only the cases whose names contain this, such as strings-gcc-O2
    #[arg(long, global = true, default_value = "")]
    only: String,
    /// Where each case gets a folder
    #[arg(long, global = true, default_value = "target/trip")]
    folder: PathBuf,
}

#[derive(Subcommand)]
enum Mode {
    /// C programs; by default, those among the decompiler's tests
    Programs {
        sources: Vec<PathBuf>,
        /// Name the functions with the wrong number of parameters or over twice their lines
        #[arg(short, long)]
        verbose: bool,
    },
    /// Random programs from csmith
    Csmith {
        /// The first seed
        #[arg(long, default_value_t = 0)]
        seed: usize,
        /// How many programs
        #[arg(long, default_value_t = 40)]
        count: usize,
        /// The folder with csmith.h
        #[arg(long, default_value = "/usr/include/csmith")]
        include: PathBuf,
    },
    /// zlib and zstd with drivers, stripped
    Libraries,
    /// WASI commands, each beside a .stdout file
    Modules {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Scripts of Wasm modules and assertions (.wast)
    Scripts {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Installed programs, which are decompiled, measured and compiled but not run
    Binaries {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
}

fn main() -> Result<()> {
    let Args { mode, build, rebuild, only, folder } = Args::parse();
    let (build_levels, rebuild_levels): (&[u8], &[u8]) = match mode {
        Mode::Programs { .. } | Mode::Csmith { .. } => (&[0, 1, 2, 3], &[2, 0]),
        Mode::Libraries => (&[2], &[1]),
        _ => (&[], &[0]),
    };
    let or_both =
        |given: Vec<Build>, levels| if given.is_empty() { Build::both(levels) } else { given };
    let builds = or_both(build, build_levels);
    let trip = Trip { folder, rebuilds: or_both(rebuild, rebuild_levels), only };
    let tally = match mode {
        Mode::Programs { sources, verbose } => {
            let sources = if sources.is_empty() { programs::all()? } else { sources };
            programs::run(&trip, &sources, &builds, verbose)
        }
        Mode::Csmith { seed, count, include } => {
            csmith::run(&trip, seed..seed + count, &builds, &include)
        }
        Mode::Libraries => libraries::run(&trip, &builds)?,
        Mode::Modules { files } => modules::run(&trip, &files),
        Mode::Scripts { files } => scripts::run(&trip, &files),
        Mode::Binaries { files } => binaries::run(&trip, &files),
    };
    println!("{tally}");
    ensure!(tally.failed == 0, "{} cases failed", tally.failed);
    ensure!(tally.same + tally.refused > 0, "no case was checked");
    Ok(())
}

#[test]
fn the_manual_shows_valid_commands() {
    manual::check::<Args>("trip");
}
