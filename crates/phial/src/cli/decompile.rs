//! `phial decompile`.

use crate::output;
use crate::source::Source;
use anyhow::Result;
use phial::decompile::{FunctionReport, Options, decompile};
use phial::show::{Cell, Table};
use std::path::PathBuf;

/// Write C that compiles again, from x86-64 ELF, WebAssembly or a register listing
///
/// A function that cannot be translated exactly is named in the C and on standard error, and the
/// exit status is then 3.
#[derive(clap::Args)]
pub struct Args {
    /// An ELF file, a module (.wasm, .wat) or a listing (.asm); `-` is standard input
    file: PathBuf,
    /// Write only this function: a name, an address such as 0x1139, or a Wasm index
    #[arg(long, value_name = "NAME|ADDRESS")]
    function: Option<String>,
    /// Print a table of the functions in place of the C
    #[arg(long)]
    list: bool,
    /// Leave the frames of a Wasm module's shadow stack in its memory
    #[arg(long)]
    keep_frames: bool,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

/// The C was written, but lacks some functions.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {refused} of {all} functions could not be translated")]
pub struct Incomplete {
    file: String,
    refused: usize,
    all: usize,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    let source = Source::read(&args.file)?;
    output::spare(&args.file, &args.output)?;
    let mut options = Options::default();
    options.format = source.format();
    (options.function, options.keep_frames) = (args.function.clone(), args.keep_frames);
    let written = decompile(&source.code(), &options).map_err(|error| source.report_code(error))?;
    if args.list {
        return output::write(&args.output, table(&written.functions).to_string().as_bytes());
    }
    output::write(&args.output, written.text.as_bytes())?;
    let mut refused = 0;
    for function in &written.functions {
        if let Some(reason) = &function.refused {
            let place = function.address.map_or(String::new(), |at| format!(" at {at:#x}"));
            output::warn(format_args!(
                "{}: refused {}{place}: {reason}",
                source.name, function.name
            ));
            refused += 1;
        }
    }
    let all = written.functions.len();
    if refused > 0 { Err(Incomplete { file: source.name, refused, all }.into()) } else { Ok(()) }
}

fn table(functions: &[FunctionReport]) -> Table {
    let row = |function: &FunctionReport| {
        let address = function.address.map_or(Cell::None, |at| Cell::Text(format!("{at:#x}")));
        let figure =
            |count| if function.refused.is_some() { Cell::None } else { Cell::Number(count) };
        let figures =
            [function.parameters, function.lines, function.gotos, function.casts].map(figure);
        let name = Cell::Text(function.name.clone());
        let reason = function.refused.clone().map_or(Cell::None, Cell::Text);
        [address, name].into_iter().chain(figures).chain([reason]).collect()
    };
    let columns = &["Address", "Name", "Parameters", "Lines", "Gotos", "Casts", "Refused"];
    Table { name: "functions", columns, rows: functions.iter().map(row).collect() }
}
