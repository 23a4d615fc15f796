//! The commands that measure phial's binary.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand, ValueEnum};
use phial::wasm::Level;
use phial_lab::bench::counts::{self, Tolerance};
use phial_lab::bench::jobs::{self, Job};
use phial_lab::bench::speed::{self, Engine, Limits};
use phial_lab::bench::{self, Names, Peer, Runs, Tool, build, compare, peers};
use phial_lab::optimizer::Setting;

use crate::{Corpus, Settings};

/// One measurement.
#[derive(Subcommand)]
pub enum Command {
    /// Compare time, memory and size with wasm-opt's
    Bench {
        #[command(flatten)]
        corpus: Corpus,
        #[command(flatten)]
        sides: Sides,
        /// Print only phial's sizes, without a peer and without running anything
        #[arg(long, conflicts_with_all = ["wasm_opt", "outputs", "baseline"])]
        sizes: bool,
        /// Print only phial's speed on two threads against one
        #[arg(long, conflicts_with_all = ["wasm_opt", "outputs", "baseline", "sizes"])]
        scaling: bool,
        /// Take time and memory from wasm-opt at this level, and only the sizes from the peer
        #[arg(long, value_name = "LEVEL", allow_hyphen_values = true)]
        #[arg(conflicts_with_all = ["baseline", "sizes", "scaling"])]
        timed_against: Option<Setting>,
        #[command(flatten)]
        runs: Runs,
    },
    /// Compare instruction counts and sizes with those of another commit [default: O1, O3, Oz]
    Count {
        #[command(flatten)]
        corpus: Corpus,
        /// The commit to build and compare with
        #[arg(long, value_name = "REVISION", required_unless_present = "baseline")]
        against: Option<String>,
        /// The phial binary to compare with instead
        #[arg(long, value_name = "PATH", conflicts_with = "against")]
        baseline: Option<PathBuf>,
        /// The phial binary [default: build the workspace's for release]
        #[arg(long, value_name = "PATH")]
        phial: Option<PathBuf>,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        tolerance: Tolerance,
    },
    /// Time debug information, text, components, --asyncify and the lowerings, beside wasm-opt
    Jobs {
        #[command(flatten)]
        corpus: Corpus,
        /// Take only these jobs
        #[arg(long, value_enum, value_delimiter = ',')]
        job: Vec<Job>,
        #[command(flatten)]
        subject: Subject,
        /// The example `timed`, which calls the library [default: build it for release]
        #[arg(long, value_name = "PATH")]
        library: Option<PathBuf>,
        #[command(flatten)]
        wasm_opt: WasmOpt,
        /// Leave wasm-opt out
        #[arg(long, conflicts_with = "wasm_opt")]
        alone: bool,
        #[command(flatten)]
        runs: Runs,
    },
    /// Compare --asyncify with wasm-opt's: both outputs unwind and rewind at every fd_write
    Asyncify {
        #[command(flatten)]
        corpus: Corpus,
        #[command(flatten)]
        sides: Sides,
        #[command(flatten)]
        runs: Runs,
    },
    /// Compare the code with wasm-opt's, by opcode and by function
    Compare {
        #[command(flatten)]
        corpus: Corpus,
        #[command(flatten)]
        sides: Sides,
        /// How many rows each table has
        #[arg(long, default_value_t = 20)]
        rows: usize,
        /// Print the function with this name, or this part of a name, from both sides instead
        #[arg(long, value_name = "NAME")]
        function: Option<String>,
    },
    /// Compare how fast the outputs run with how fast wasm-opt's do
    Speed {
        #[command(flatten)]
        corpus: Corpus,
        #[command(flatten)]
        sides: Sides,
        /// Where they run
        #[arg(long, value_enum, value_delimiter = ',', default_value = "wasmtime,node")]
        engine: Vec<Engine>,
        /// The Node binary; it must have every feature that the modules use
        #[arg(long, value_name = "PATH", default_value = "node")]
        node: PathBuf,
        /// Run each module this often, and keep its fastest run
        #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
        runs: u32,
    },
    /// Write wasm-opt's outputs to a folder, for `--outputs` and `peers`
    Save {
        #[command(flatten)]
        corpus: Corpus,
        /// The folder, outside the corpus
        outputs: PathBuf,
        /// The level
        #[arg(long, value_name = "LEVEL", default_value = "Oz", allow_hyphen_values = true)]
        at: Setting,
        #[command(flatten)]
        wasm_opt: WasmOpt,
        /// Keep the names of functions, which `compare` matches them by
        #[arg(long)]
        names: bool,
    },
    /// Print the peers.tsv of a corpus
    Peers {
        #[command(flatten)]
        corpus: Corpus,
        /// Folders of wasm-opt's outputs at -Oz; the least of their sizes counts
        #[arg(required = true)]
        outputs: Vec<PathBuf>,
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
        /// Time each command this often, and keep its fastest run
        #[arg(long, default_value_t = 1)]
        runs: u32,
    },
}

/// How phial is called.
#[derive(Args)]
pub struct Subject {
    /// The level (Oz) or the list of passes (none; sccp,gvn) to measure
    #[arg(long, alias = "passes", value_name = "SETTING", default_value = "Oz")]
    #[arg(allow_hyphen_values = true)]
    at: Setting,
    /// The phial binary [default: build the workspace's for release]
    #[arg(long, value_name = "PATH")]
    phial: Option<PathBuf>,
    /// One more argument for phial (repeatable)
    #[arg(long, allow_hyphen_values = true)]
    flag: Vec<String>,
}

impl Subject {
    fn tool(&self) -> Result<Tool> {
        Ok(Tool::phial(self.binary()?, &self.at).with(&self.flag))
    }

    fn binary(&self) -> Result<PathBuf> {
        self.phial.clone().map_or_else(build::binary, Ok)
    }
}

/// How wasm-opt is called.
#[derive(Args)]
pub struct WasmOpt {
    /// The wasm-opt binary
    #[arg(long, value_name = "PATH", default_value = "wasm-opt")]
    wasm_opt: PathBuf,
    /// End wasm-opt after this much CPU time on one module
    #[arg(long, value_name = "SECONDS", default_value_t = Tool::LIMIT)]
    limit: u64,
}

impl WasmOpt {
    fn tool(&self, at: &Setting) -> Tool {
        Tool::wasm_opt(self.wasm_opt.clone(), at, self.limit)
    }
}

/// phial, and what it is compared with.
#[derive(Args)]
pub struct Sides {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    wasm_opt: WasmOpt,
    /// Take wasm-opt's outputs from this folder; they must be of the same level
    #[arg(long, value_name = "FOLDER", conflicts_with = "wasm_opt")]
    outputs: Option<PathBuf>,
    /// Compare with phial without any --flag instead: the same binary, or this one
    #[arg(long, value_name = "PATH", require_equals = true)]
    #[arg(conflicts_with_all = ["wasm_opt", "outputs"])]
    baseline: Option<Option<PathBuf>>,
}

impl Sides {
    fn peer(&self) -> Result<Peer> {
        let at = &self.subject.at;
        Ok(match (&self.outputs, &self.baseline) {
            (Some(folder), _) => Peer::Saved(folder.clone()),
            (_, Some(Some(other))) => Peer::Tool(Tool::phial(other.clone(), at)),
            (_, Some(None)) => Peer::Tool(Tool::phial(self.subject.binary()?, at)),
            _ => Peer::Tool(self.wasm_opt.tool(at)),
        })
    }
}

impl Command {
    /// Prints the measurement, and counts its failures.
    pub fn run(self) -> Result<usize> {
        match self {
            Self::Bench { corpus, sides, sizes: true, .. } => {
                bench::sizes::run(&corpus.folder, &corpus.programs()?, &sides.subject.tool()?)?;
            }
            Self::Bench { corpus, sides, scaling: true, runs, .. } => {
                bench::scaling::run(&corpus.programs()?, &sides.subject.tool()?, runs.ours)?;
            }
            Self::Bench { corpus, sides, timed_against, runs, .. } => {
                let (phial, peer) = (sides.subject.tool()?, sides.peer()?);
                let pacer = timed_against.map(|level| sides.wasm_opt.tool(&level));
                let programs = corpus.programs()?;
                return bench::run(&corpus.folder, &programs, &phial, &peer, pacer.as_ref(), runs);
            }
            Self::Count { corpus, against, baseline, phial, settings, tolerance } => {
                let programs = corpus.programs()?;
                let built = against.as_deref().map(build::binary_at).transpose()?;
                let baseline = built.or(baseline).context("there is nothing to compare with")?;
                let phial = phial.map_or_else(build::binary, Ok)?;
                let levels = || [Level::O1, Level::O3, Level::Oz].map(Setting::Level).into();
                let compare = |setting: &Setting| {
                    let tools = [&phial, &baseline].map(|it| Tool::phial(it.clone(), setting));
                    counts::run(&programs, setting, tools, tolerance)
                };
                return settings.or(levels).iter().map(compare).sum();
            }
            Self::Jobs { corpus, job, subject, library, wasm_opt, alone, runs } => {
                let (programs, phial) = (corpus.programs()?, subject.tool()?);
                let chosen = if job.is_empty() { Job::value_variants() } else { &job };
                let timer = library.map_or_else(build::library_timer, Ok)?;
                let peer = (!alone).then(|| wasm_opt.tool(&subject.at));
                jobs::run(&programs, chosen, (&phial, &timer), peer.as_ref(), runs)?;
            }
            Self::Asyncify { corpus, sides, runs } => {
                let (phial, peer) = (sides.subject.tool()?, sides.peer()?);
                return bench::asyncify::run(&corpus.programs()?, phial, peer, runs);
            }
            Self::Compare { corpus, sides, rows, function } => {
                let pairs = sides.peer()?.pairs(
                    &corpus.programs()?,
                    &sides.subject.tool()?,
                    Names::Keep,
                )?;
                match function {
                    Some(name) => compare::print_function(&pairs, &name)?,
                    None => compare::print_tables(&pairs, rows)?,
                }
            }
            Self::Speed { corpus, sides, engine, node, runs } => {
                let pairs = sides.peer()?.pairs(
                    &corpus.programs()?,
                    &sides.subject.tool()?,
                    Names::Drop,
                )?;
                let limits = Limits::at(&sides.subject.at).filter(|_| sides.baseline.is_none());
                return speed::run(&pairs, &engine, &node, runs, limits);
            }
            Self::Save { corpus, outputs, at, wasm_opt, names } => {
                let names = if names { Names::Keep } else { Names::Drop };
                bench::save(&corpus.programs()?, &wasm_opt.tool(&at), names, &outputs)?;
            }
            Self::Peers { corpus, outputs } => peers::print(&corpus.programs()?, &outputs)?,
            Self::Shapes { script, only, subject, runs } => {
                return bench::shapes::run(&script, &only, &subject.tool()?, runs);
            }
        }
        Ok(0)
    }
}
