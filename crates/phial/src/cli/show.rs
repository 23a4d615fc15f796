//! `phial show`.

use crate::output;
use crate::source::Source;
use anyhow::{Context, Result, bail};
use phial::Form;
use phial::show::{Report, View, to_json};
use std::path::PathBuf;

/// The arguments of `phial show`.
#[derive(clap::Args)]
pub struct Args {
    /// What to show
    view: View,
    /// Three-address text or a WebAssembly module; `-` is standard input
    file: PathBuf,
    /// Show only this function; of a module, a debug name, an export name or an index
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
    let source = Source::read(&args.file)?;
    let mut session = source.session(args.function.as_deref())?;
    if args.ssa {
        session.build_ssa(Form::Pruned).map_err(|error| source.report(error))?;
    }
    let reports = session.show(args.view).map_err(|error| source.report(error))?;
    let text = if args.json {
        to_json(&reports)
    } else if args.dot {
        let graphs = reports.iter().map(|report| Some(report.graph.as_ref()?.to_string()));
        let graphs = graphs.collect::<Option<String>>();
        graphs.context(
            "--dot is for the graphs: cfg, dominators, frontiers, def-use and interference",
        )?
    } else {
        reports
            .iter()
            .flat_map(|report| tables(report, reports.len() > 1))
            .collect::<Vec<_>>()
            .join("\n")
    };
    output::write(&args.output, text.as_bytes())
}

fn tables(report: &Report, with_title: bool) -> impl Iterator<Item = String> {
    let title = with_title.then(|| format!("function {}\n", report.function));
    title.into_iter().chain(report.tables.iter().map(ToString::to_string))
}
