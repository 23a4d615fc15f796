//! `phial show`.

use crate::output;
use crate::source::Source;
use anyhow::{Context, Result, bail};
use phial::Form;
use phial::show::{Report, View, register_liveness, to_dot, to_json, to_text};
use std::path::PathBuf;

/// The arguments of `phial show`.
#[derive(clap::Args)]
pub struct Args {
    /// What to show
    view: View,
    /// Three-address text, a register listing, a WebAssembly module or an ELF file; `-` is standard input
    file: PathBuf,
    /// Show only this function; of a module, a name, a part of only one name, or an index
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Show the SSA form, as the views of values always do
    #[arg(long)]
    ssa: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "dot")]
    json: bool,
    /// Print a graph for Graphviz
    #[arg(long)]
    dot: bool,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    if args.ssa && args.view == View::Names {
        bail!("`names` shows the variables that SSA form replaces; leave out --ssa");
    }
    output::spare(&args.file, &args.output)?;
    let source = Source::read(&args.file)?;
    let reports = reports(args, &source)?;
    let text = if args.json {
        to_json(&reports)
    } else if args.dot {
        to_dot(&reports).context(
            "--dot is for the graphs: cfg, dominators, frontiers, def-use and interference",
        )?
    } else {
        to_text(&reports)
    };
    output::write(&args.output, text.as_bytes())
}

fn reports(args: &Args, source: &Source) -> Result<Vec<Report>> {
    let function = args.function.as_deref();
    if args.view == View::Liveness
        && !args.ssa
        && let Some(functions) = source.machine_code(function)?
    {
        let report = |code| register_liveness(code).map_err(|error| source.report(error));
        return functions.iter().map(report).collect();
    }
    let mut session = source.session(function)?;
    if args.ssa {
        session.build_ssa(Form::Pruned).map_err(|error| source.report(error))?;
    }
    session.show(args.view).map_err(|error| source.report(error))
}
