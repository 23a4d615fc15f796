//! The command line of the checks and benchmarks.

use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, Parser};
use phial_lab::bench::{self, Tool};
use phial_lab::corpus::{self, Program};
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
    /// Run one WASI command as it is
    Run {
        /// The module, in binary or text
        file: PathBuf,
    },
    /// Compare time, memory and size with wasm-opt's
    Bench {
        #[command(flatten)]
        corpus: Corpus,
        #[command(flatten)]
        subject: Subject,
        /// Print only phial's sizes, without wasm-opt and without running anything
        #[arg(long)]
        sizes: bool,
        /// The native wasm-opt
        #[arg(long, value_name = "PATH", default_value = "wasm-opt")]
        wasm_opt: PathBuf,
    },
    /// Check that phial scales on modules of awkward shapes
    Shapes {
        /// The script that generates the shapes
        #[arg(default_value = "../shared/shapes.py")]
        script: PathBuf,
        /// Take only the shapes whose name contains this (repeatable)
        #[arg(long, value_name = "PART")]
        only: Vec<String>,
        #[command(flatten)]
        subject: Subject,
    },
    /// Run a command and print its wall seconds, CPU seconds and peak MiB
    #[command(hide = true)]
    Measure { program: OsString, arguments: Vec<OsString> },
}

#[derive(Args)]
struct Settings {
    /// A level (Oz) or a list of passes (none; sccp,gvn) to check (repeatable)
    #[arg(long, value_name = "SETTING", allow_hyphen_values = true)]
    at: Vec<Setting>,
}

impl Settings {
    fn or(self, default: fn() -> Vec<Setting>) -> Vec<Setting> {
        if self.at.is_empty() { default() } else { self.at }
    }
}

#[derive(Args)]
struct Corpus {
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

#[derive(Args)]
struct Subject {
    /// The level (Oz) or the list of passes (none; sccp,gvn) to measure
    #[arg(long, alias = "passes", value_name = "SETTING", default_value = "Oz")]
    #[arg(allow_hyphen_values = true)]
    at: Setting,
    /// The phial binary [default: build the workspace's for release]
    #[arg(long, value_name = "PATH")]
    phial: Option<PathBuf>,
    /// Time each command this often, and keep its fastest run
    #[arg(long, default_value_t = 1)]
    runs: u32,
}

impl Subject {
    fn tool(&self) -> Result<Tool> {
        Tool::phial(self.phial.clone(), &self.at)
    }
}

fn main() -> Result<ExitCode> {
    let failures = match Command::parse() {
        Command::Wast { paths, settings } => run_scripts(&paths, &settings.or(Setting::extremes))?,
        Command::Corpus { corpus, settings } => {
            corpus::run(&corpus.programs()?, &settings.or(Setting::all))?
        }
        Command::Run { file } => return run_command(&files::read(&file)?),
        Command::Bench { corpus, subject, sizes: true, .. } => {
            bench::sizes(&corpus.folder, &corpus.programs()?, &subject.tool()?)?;
            0
        }
        Command::Bench { corpus, subject, wasm_opt, .. } => {
            let tools = [&subject.tool()?, &Tool::wasm_opt(wasm_opt, &subject.at)];
            bench::compare(&corpus.folder, &corpus.programs()?, tools, subject.runs)?
        }
        Command::Shapes { script, only, subject } => {
            bench::shapes::run(&script, &only, &subject.tool()?, subject.runs)?
        }
        Command::Measure { program, arguments } => {
            process::report_usage(&program, &arguments)?;
            0
        }
    };
    if failures > 0 {
        eprintln!("{failures} failed");
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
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

fn run_command(module: &[u8]) -> Result<ExitCode> {
    let run = wasi::run(&wat::parse_bytes(module)?, wasi::AMPLE_FUEL)?;
    stdout().write_all(&run.stdout)?;
    stderr().write_all(&run.stderr)?;
    match run.end {
        wasi::End::Exit(status) => Ok(ExitCode::from(status as u8)),
        wasi::End::Abort(outcome) => bail!("the command ended with {outcome:?}"),
    }
}
