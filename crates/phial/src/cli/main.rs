//! The `phial` command.

mod opt;
mod output;

use clap::Parser;
use std::process::ExitCode;

// The passes make many short-lived tables, on several threads at once.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A fast WebAssembly optimizer and SSA toolkit.
#[derive(Parser)]
#[command(name = "phial", version)]
enum Command {
    /// Optimize a WebAssembly module or component
    Opt(opt::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse_from(opt::normalize(std::env::args_os())) {
        Command::Opt(args) => opt::run(&args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::tell(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
