//! The `phial` command.

mod decompile;
mod explore;
mod manual;
mod opt;
mod output;
mod progress;
mod run;
mod show;
mod size;
mod source;
mod transform;

use clap::{CommandFactory, Parser};
use opt::Name;
use phial::wasm_opt;
use std::ffi::c_long;
use std::path::Path;
use std::process::ExitCode;

// The passes make many short-lived tables, on several threads at once.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The setting at which the allocator does not give its pages back one by one at exit.
const SKIP_CLEAN_UP: c_long = 2;

const EXAMPLES: &str = "\
Examples:
  phial opt -Oz app.wasm -o small.wasm
  phial decompile ./program -o program.c
  phial ssa sum.tac --explain
  phial regalloc -k 3 sum.tac

To stand in for wasm-opt, put a link of that name on the PATH:
  ln -s \"$(command -v phial)\" ~/.local/bin/wasm-opt";

/// A fast WebAssembly optimizer and SSA toolkit.
#[derive(Parser)]
#[command(name = "phial", version, after_help = EXAMPLES)]
enum Command {
    Opt(Box<opt::Args>),
    Decompile(decompile::Args),
    Size(size::Args),
    Explore(explore::Args),
    /// Interpret three-address text
    Run(run::Args),
    /// Print the SSA form of three-address text, a listing, or a function of WebAssembly or ELF
    Ssa(transform::SsaArgs),
    /// Allocate registers for three-address text
    Regalloc(transform::RegallocArgs),
    /// Print an analysis as a table, as JSON or as a graph
    Show(show::Args),
    /// Print the script that completes this command in a shell
    Completions(manual::CompletionsArgs),
    /// Print or install the manual pages
    Man(manual::ManArgs),
}

fn dispatch() -> anyhow::Result<()> {
    let mut args: Vec<_> = std::env::args_os().collect();
    let program = args.first().and_then(|path| Path::new(path).file_stem());
    if program.is_some_and(|name| name.eq_ignore_ascii_case("wasm-opt")) {
        return opt::run(&opt::Args::parse_from(wasm_opt::normalize(args)), Name::WasmOpt);
    }
    if args.get(1).is_some_and(|command| command == "opt") {
        args = wasm_opt::normalize(args);
    }
    match Command::parse_from(args) {
        Command::Opt(args) => opt::run(&args, Name::Phial),
        Command::Decompile(args) => decompile::run(&args),
        Command::Size(args) => size::run(&args),
        Command::Explore(args) => explore::run(&args),
        Command::Run(args) => run::run(args),
        Command::Ssa(args) => transform::ssa(&args),
        Command::Regalloc(args) => transform::regalloc(&args),
        Command::Show(args) => show::run(&args),
        Command::Completions(args) => manual::completions(&args, Command::command()),
        Command::Man(args) => manual::man(&args, Command::command()),
    }
}

fn main() -> ExitCode {
    // The end of the process frees everything at once.
    mimalloc::option_set(mimalloc::sys::mi_option_destroy_on_exit, SKIP_CLEAN_UP);
    let Err(error) = dispatch() else { return ExitCode::SUCCESS };
    output::error(format_args!("{error:#}"));
    if error.is::<decompile::Incomplete>() {
        return ExitCode::from(3);
    }
    // The status of a wrong command line is clap's.
    let is_usage = matches!(error.downcast_ref(), Some(wasm_opt::Error::Usage(_)));
    ExitCode::from(if is_usage { 2 } else { 1 })
}
