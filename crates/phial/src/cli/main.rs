//! The `phial` command.

mod opt;
mod output;
mod run;
mod show;
mod source;
mod transform;

use clap::Parser;
use std::process::ExitCode;

// The passes make many short-lived tables, on several threads at once.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A fast WebAssembly optimizer and SSA toolkit.
#[derive(Parser)]
#[command(name = "phial", version)]
enum Command {
    /// Optimize a WebAssembly module or component, or three-address text
    Opt(opt::Args),
    /// Interpret three-address text
    Run(run::Args),
    /// Print the SSA form of three-address text, or of a WebAssembly function
    Ssa(transform::SsaArgs),
    /// Allocate registers for three-address text
    Regalloc(transform::RegallocArgs),
    /// Print an analysis as a table, as JSON or as a graph
    Show(show::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse_from(opt::normalize(std::env::args_os())) {
        Command::Opt(args) => opt::run(&args),
        Command::Run(args) => run::run(args),
        Command::Ssa(args) => transform::ssa(&args),
        Command::Regalloc(args) => transform::regalloc(&args),
        Command::Show(args) => show::run(&args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::tell(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
