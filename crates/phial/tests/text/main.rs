//! The algorithms on three-address text.

#[cfg(feature = "cli")]
mod commands;
mod generate;
mod library;
mod random;
mod robustness;
#[cfg(feature = "cli")]
mod transcripts;

use phial::text::{Program, RunOptions};
use phial::{Form, Session};

/// How many random programs a test tries. `PHIAL_SEEDS` raises it for a longer search.
fn seeds() -> u64 {
    std::env::var("PHIAL_SEEDS").map_or(250, |count| count.parse().unwrap())
}

fn parse(source: &str) -> Program {
    Program::parse(source)
        .unwrap_or_else(|error| panic!("{}\n{source}", error.render("test", source)))
}

fn ssa(source: &str, form: Form) -> Session {
    let mut session = Session::new(parse(source));
    session.build_ssa(form).unwrap();
    session
}

fn opt(source: &str, passes: &str) -> Session {
    let mut session = Session::new(parse(source));
    session.run_passes(&passes.parse().unwrap()).unwrap();
    session
}

fn regalloc(source: &str, registers: u32) -> Session {
    let mut session = Session::new(parse(source));
    session.allocate_registers(registers).unwrap_or_else(|error| panic!("{error}\n{source}"));
    session
}

/// What a run prints, and then its result or its error.
fn output(program: &Program, inputs: &[(&str, i64)]) -> String {
    let mut printed = String::new();
    let options = RunOptions::with_inputs(inputs.iter().copied());
    let ending = program.run(&options, &mut |value| printed += &format!("{value}\n"));
    printed + &ending.map_or_else(|error| error.message, |ending| ending.to_string())
}
