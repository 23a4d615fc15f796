//! `phial run`.

use crate::output::tell;
use crate::source::Source;
use anyhow::{Context, Result};
use phial::ir::interpret::DEFAULT_STEP_LIMIT;
use phial::text::RunOptions;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

/// The arguments of `phial run`.
#[derive(clap::Args)]
pub struct Args {
    /// Three-address text in any form, or `-` for standard input
    file: PathBuf,
    /// The inputs; `n=5` also sets `n1`
    #[arg(value_name = "NAME=VALUE", value_parser = input)]
    inputs: Vec<(String, i64)>,
    /// Start in this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Stop after this many statements
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STEP_LIMIT)]
    steps: u64,
}

fn input(argument: &str) -> Result<(String, i64), String> {
    let (name, value) = argument.split_once('=').ok_or("an input is written like `n=5`")?;
    let value = phial::text::integer(value.trim()).map_err(|error| error.to_string())?;
    Ok((name.trim().into(), value))
}

/// Runs the command.
pub fn run(args: Args) -> Result<()> {
    let source = Source::read(&args.file)?;
    let program = source.program()?;
    let options =
        RunOptions { inputs: args.inputs, function: args.function, step_limit: args.steps };
    // Not an error: a pass may have removed the last use of an input.
    for name in program.unused_inputs(&options) {
        tell(format_args!("note: {} has no input `{name}`", source.name));
    }
    let (mut out, mut written) = (BufWriter::new(std::io::stdout().lock()), Ok(()));
    let ending = program.run(&options, &mut |value| {
        if written.is_ok() {
            written = writeln!(out, "{value}");
        }
    });
    written = written.and_then(|()| ending.iter().try_for_each(|ending| write!(out, "{ending}")));
    written.and_then(|()| out.flush()).context("cannot write the output")?;
    ending.map(drop).map_err(|error| source.report(error))
}
