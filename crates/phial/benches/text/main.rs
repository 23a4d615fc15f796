//! How long `phial opt -O2` takes on generated three-address text, from start to exit.
//!
//! `cargo bench -p phial --bench text` prints the best of three runs at each size, and fails if a
//! shape misses a target.

use fastrand::Rng;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

const STATEMENTS: usize = 100_000;
const TIME_TARGET: Duration = Duration::from_secs(1);
/// Ten times the statements may take this many times as long.
const GROWTH_TARGET: f64 = 15.0;

/// Gives a few statements, one to a line, from their number among those calls.
type Shape = fn(&mut Rng, usize) -> String;

const SHAPES: [(&str, Shape); 6] = [
    ("mixed", mixed),
    ("straight", |rng, _| assignment(rng)),
    ("diamonds", |rng, _| {
        format!("if ({})\n{}else {}", condition(rng), assignment(rng), assignment(rng))
    }),
    ("loops", |rng, _| {
        format!("i = 0\nwhile (i < n) {{\nv0 = v0 + v1 * v2\n{}i = i + 1 }}\n", assignment(rng))
    }),
    ("jumps", |rng, i| {
        let target = (i + rng.usize(..8)).saturating_sub(rng.usize(..4));
        format!("L{i}: {}if ({}) goto L{target}\n", assignment(rng), condition(rng))
    }),
    ("new names", |rng, i| {
        let (next, test) = (i + 1, condition(rng));
        format!("t{next} = t{i} + v0\nif ({test})\nt{next} = t{next} * 3\nv1 = v1 ^ t{next}\n")
    }),
];

fn variable(rng: &mut Rng) -> String {
    format!("v{}", rng.usize(..32))
}

fn assignment(rng: &mut Rng) -> String {
    let operator = ["+", "-", "*", "^", "+", "|"][rng.usize(..6)];
    let right = if rng.bool() { variable(rng) } else { rng.u8(1..).to_string() };
    // Mostly updates, so that little of the program is dead.
    let target = variable(rng);
    let left = if rng.u8(..4) == 0 { variable(rng) } else { target.clone() };
    format!("{target} = {left} {operator} {right}\n")
}

fn condition(rng: &mut Rng) -> String {
    format!("{} < {}", variable(rng), variable(rng))
}

fn mixed(rng: &mut Rng, i: usize) -> String {
    match rng.usize(..10) {
        0 => format!("a[{}] = {}\n", variable(rng), variable(rng)),
        1 => format!("{} = a[{}]\n", variable(rng), variable(rng)),
        2 | 3 => SHAPES[2].1(rng, i),
        4 => SHAPES[3].1(rng, i),
        _ => assignment(rng),
    }
}

fn program(shape: Shape, statements: usize) -> String {
    let (mut rng, mut text) = (Rng::with_seed(1), String::new());
    let (mut lines, mut calls) = (0, 0);
    while lines < statements {
        let piece = shape(&mut rng, calls);
        (lines, calls) = (lines + piece.lines().count(), calls + 1);
        text += &piece;
    }
    text.extend((calls..calls + 8).map(|label| format!("L{label}:\n")));
    text.extend((0..32).map(|variable| format!("print(v{variable})\n")));
    text + "return v0\n"
}

fn time(text: &str) -> Duration {
    let folder = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(folder.path().join("in.tac"), text).expect("room for the input");
    let run = |_| {
        let start = Instant::now();
        let mut command = Command::new(env!("CARGO_BIN_EXE_phial"));
        let status =
            command.args(["opt", "-O2", "in.tac", "-o", "out.tac"]).current_dir(&folder).status();
        assert!(status.expect("phial starts").success());
        start.elapsed()
    };
    (0..3).map(run).min().expect("there were runs")
}

fn main() -> ExitCode {
    let mut all_met = true;
    println!("{:<10} {:>10} {:>10} {:>7}", "shape", STATEMENTS, 10 * STATEMENTS, "growth");
    for (name, shape) in SHAPES {
        let [small, large] = [STATEMENTS, 10 * STATEMENTS].map(|size| time(&program(shape, size)));
        let growth = large.div_duration_f64(small);
        let is_met = small < TIME_TARGET && growth <= GROWTH_TARGET;
        let verdict = if is_met { "" } else { "  missed" };
        println!("{name:<10} {small:>10.2?} {large:>10.2?} {growth:>6.1}x{verdict}");
        all_met &= is_met;
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
