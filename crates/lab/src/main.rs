//! The command line of the checks and benchmarks.

#[cfg(test)]
mod manual;
mod measurements;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::{Args, Parser, ValueEnum};
use phial_lab::campaign::{Campaign, Tally};
use phial_lab::corpus::{self, Program};
use phial_lab::csmith::{self, Toolchain};
use phial_lab::fuzz::{self, Engines, Generator, Verdict};
use phial_lab::optimizer::Setting;
use phial_lab::{files, process, wasi, wast};

/// Checks and measures phial.
#[derive(Parser)]
#[command(name = "lab")]
enum Command {
    /// Run .wast scripts with every module optimized first [default: O3, Oz, none]
    Wast {
        /// Scripts, or folders of them
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Check that real programs print the same once optimized [default: every level, none]
    Corpus {
        #[command(flatten)]
        corpus: Corpus,
        #[command(flatten)]
        settings: Settings,
    },
    /// Check that DWARF stays true, and measure how much of it is kept [default: every level, none]
    Debug {
        /// Modules; one without DWARF gets a line for each instruction, and those that are WASI commands are also run
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        settings: Settings,
        /// The verifier of DWARF
        #[arg(long, value_name = "PATH", default_value = "llvm-dwarfdump-19")]
        dwarfdump: PathBuf,
    },
    /// Run one WASI command as it is
    Run {
        /// The module, in binary or text
        file: PathBuf,
    },
    #[command(flatten)]
    Measurement(measurements::Command),
    /// Check generated modules before and after, and shrink any that differ [default: O3, Oz, none]
    Fuzz {
        #[command(flatten)]
        seeds: Seeds,
        /// Where the modules come from (repeatable) [default: a mix of all]
        #[arg(long, value_enum)]
        generator: Vec<Generator>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Check modules as `fuzz` does, such as the ones it kept [default: every level, none]
    Replay {
        /// Modules, or folders of .wat files
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Measure how much of each generator's code runs
    Coverage {
        /// How many modules to take from each
        #[arg(long, default_value_t = 500)]
        count: u64,
    },
    /// Check random C programs before and after [default: O3, Oz, none]
    Csmith {
        #[command(flatten)]
        seeds: Seeds,
        #[command(flatten)]
        settings: Settings,
        /// A clang that can link for wasm32-wasi
        #[arg(long, value_name = "PATH", default_value = "clang-19")]
        clang: PathBuf,
        /// The folder with csmith.h
        #[arg(long, value_name = "FOLDER", default_value = "/usr/include/csmith")]
        include: PathBuf,
    },
    /// Run a command and print its wall seconds, CPU seconds and peak MiB
    #[command(hide = true)]
    Measure { limit: u64, program: OsString, arguments: Vec<OsString> },
}

/// What phial is asked to do.
#[derive(Args)]
pub struct Settings {
    /// A level (Oz) or a list of passes (none; sccp,gvn) to check, with any flags
    /// (Oz+emit-exnref) (repeatable)
    #[arg(long, value_name = "SETTING", allow_hyphen_values = true)]
    at: Vec<Setting>,
}

impl Settings {
    fn or(self, default: fn() -> Vec<Setting>) -> Vec<Setting> {
        if self.at.is_empty() { default() } else { self.at }
    }
}

#[derive(Args)]
struct Seeds {
    /// The first seed [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// Stop after this many seeds
    #[arg(long, required_unless_present = "minutes")]
    count: Option<u64>,
    /// Stop after this long
    #[arg(long)]
    minutes: Option<f64>,
    /// Stop after this many failures
    #[arg(long, default_value_t = 3)]
    failures: usize,
    /// Where failing inputs go
    #[arg(long, value_name = "FOLDER", default_value = "target/findings")]
    keep: PathBuf,
}

impl Seeds {
    /// Runs a campaign over these seeds, prints its tally and counts its failures.
    fn run(self, run: impl FnOnce(&Campaign) -> Tally) -> Result<usize> {
        let first_seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let duration = self.minutes.map(|it| Duration::try_from_secs_f64(it * 60.0)).transpose()?;
        let (count, most_failures) = (self.count.unwrap_or(u64::MAX), self.failures);
        println!("from seed {first_seed}");
        let start = Instant::now();
        let Tally { passed, unproven, failures, .. } =
            run(&Campaign { first_seed, count, duration, most_failures, folder: self.keep });
        println!("{passed} the same, {unproven} not run to the end, in {:.1?}", start.elapsed());
        Ok(failures.len())
    }
}

/// Which real programs to take.
#[derive(Args)]
pub struct Corpus {
    /// A folder of NAME.wasm, each beside the NAME.stdout that it prints
    folder: PathBuf,
    /// Take only the modules whose name contains this (repeatable)
    #[arg(long, value_name = "PART")]
    only: Vec<String>,
}

impl Corpus {
    fn programs(&self) -> Result<Vec<Program>> {
        Program::list(&self.folder, &self.only)
    }
}

fn main() -> Result<ExitCode> {
    print_each_panic_once();
    let failures = match Command::parse() {
        Command::Wast { paths, settings } => run_scripts(&paths, &settings.or(Setting::extremes))?,
        Command::Corpus { corpus, settings } => {
            corpus::run(&corpus.programs()?, &settings.or(Setting::all))?
        }
        Command::Debug { paths, settings, dwarfdump } => {
            phial_lab::debug::run(&paths, &settings.or(Setting::all), &dwarfdump)?
        }
        Command::Run { file } => return run_command(&files::read(&file)?),
        Command::Measurement(command) => command.run()?,
        Command::Fuzz { seeds, generator, settings } => {
            let generators = if generator.is_empty() { &Generator::MIX[..] } else { &generator };
            seeds
                .run(|campaign| fuzz::run(campaign, generators, &settings.or(Setting::extremes)))?
        }
        Command::Replay { paths, settings } => replay(&paths, &settings.or(Setting::all))?,
        Command::Coverage { count } => {
            for generator in Generator::value_variants() {
                let coverage = generator.coverage(0..count)?;
                println!(
                    "{generator:?}: {:.1}% of {} instructions ran",
                    coverage.percent(),
                    coverage.total
                );
            }
            0
        }
        Command::Csmith { seeds, settings, clang, include } => {
            let (toolchain, settings) =
                (Toolchain { clang, include }, settings.or(Setting::extremes));
            seeds.run(|campaign| csmith::run(campaign, &toolchain, &settings))?
        }
        Command::Measure { limit, program, arguments } => {
            process::report_usage(&program, &arguments, limit)?;
            0
        }
    };
    if failures > 0 {
        eprintln!("{failures} failed");
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// Shrinking reaches the same panic thousands of times.
fn print_each_panic_once() {
    let (print, seen) = (std::panic::take_hook(), Mutex::new(HashSet::new()));
    std::panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(ToString::to_string);
        if seen.lock().is_ok_and(|mut seen| seen.insert(place)) {
            print(panic);
        }
    }));
}

fn run_scripts(paths: &[PathBuf], settings: &[Setting]) -> Result<usize> {
    let report = wast::run(paths, settings)?;
    for line in &report.engine_failures {
        println!("fails untouched too: {line}");
    }
    for line in &report.failures {
        println!("FAIL  {line}");
    }
    let wast::Report { held, skipped, orphaned, .. } = report;
    println!("{held} directives held, {skipped} skipped, {orphaned} lacked their module");
    Ok(report.failures.len())
}

fn replay(paths: &[PathBuf], settings: &[Setting]) -> Result<usize> {
    let (mut engines, mut failures) = (Engines::default(), 0);
    for path in files::find(paths, "wat")? {
        let module = wat::parse_file(&path)?;
        for setting in settings {
            let place = format!("{} {setting}", path.display());
            match fuzz::check(&module, &|module| setting.optimize(module), &mut engines)? {
                Verdict::Same => println!("ok    {place}"),
                Verdict::Unproven => {
                    println!("?     {place}: the original does not run to its end")
                }
                Verdict::Fault(fault) => {
                    println!("FAIL  {place}: {fault}");
                    failures += 1;
                }
            }
        }
    }
    Ok(failures)
}

fn run_command(module: &[u8]) -> Result<ExitCode> {
    let run = wasi::run(&wat::parse_bytes(module)?, wasi::AMPLE_FUEL)?;
    stdout().write_all(&run.stdout)?;
    stderr().write_all(&run.stderr)?;
    match run.end {
        wasi::End::Exit(status) => Ok(ExitCode::from(status as u8)),
        wasi::End::Abort(outcome) => bail!("the command ended with {outcome:?}"),
    }
}

#[test]
fn the_manual_shows_valid_commands() {
    manual::check::<Command>("lab");
}
