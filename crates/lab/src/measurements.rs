//! The commands that measure phial's binary.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use phial_lab::bench::speed::{self, Engine, Limits};
use phial_lab::bench::{self, Names, Peer, Tool, compare, peers};
use phial_lab::optimizer::Setting;

use crate::Corpus;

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
        /// Time each command this often, and keep its fastest run
        #[arg(long, default_value_t = 1)]
        runs: u32,
    },
    /// Compare --asyncify with wasm-opt's: both outputs unwind and rewind at every fd_write
    Asyncify {
        #[command(flatten)]
        corpus: Corpus,
        #[command(flatten)]
        sides: Sides,
        /// Time each command this often, and keep its fastest run
        #[arg(long, default_value_t = 1)]
        runs: u32,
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
        Ok(Tool::phial(self.phial.clone(), &self.at)?.with(&self.flag))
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
        let Subject { at, phial, .. } = &self.subject;
        Ok(match (&self.outputs, &self.baseline) {
            (Some(folder), _) => Peer::Saved(folder.clone()),
            (_, Some(other)) => Peer::Tool(Tool::phial(other.clone().or(phial.clone()), at)?),
            _ => Peer::Tool(self.wasm_opt.tool(at)),
        })
    }
}

impl Command {
    /// Prints the measurement, and counts its failures.
    pub fn run(self) -> Result<usize> {
        match self {
            Self::Bench { corpus, sides, sizes: true, .. } => {
                bench::sizes(&corpus.folder, &corpus.programs()?, &sides.subject.tool()?)?;
            }
            Self::Bench { corpus, sides, runs, .. } => {
                let (phial, peer) = (sides.subject.tool()?, sides.peer()?);
                return bench::run(&corpus.folder, &corpus.programs()?, &phial, &peer, runs);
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
