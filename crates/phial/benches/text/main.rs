//! How long the commands on three-address text take, and `explore` and `size`.
//!
//! `cargo bench -p phial --bench text` prints a table of every job at two sizes, through the library
//! and as a whole process. With `-- shapes` it times `opt -O2` on one huge function of each shape, and
//! fails if one misses a target. Each figure is the least wall time of three runs.

mod inputs;
mod jobs;

use anyhow::{Result, ensure};
use std::process::Command;
use std::time::{Duration, Instant};

// The command's own, so that the two columns differ only by the process and its files.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const JOB_STATEMENTS: usize = 3000;
const SHAPE_STATEMENTS: usize = 100_000;
const TIME_TARGET: Duration = Duration::from_secs(1);
/// Ten times the statements may take this many times as long.
const GROWTH_TARGET: f64 = 15.0;

/// The least time that `work` takes, and what it gives.
fn time<T>(mut work: impl FnMut() -> Result<T>) -> Result<(Duration, T)> {
    let mut once = || {
        let start = Instant::now();
        work().map(|result| (start.elapsed(), result))
    };
    let runs = [once()?, once()?, once()?];
    Ok(runs.into_iter().min_by_key(|run| run.0).expect("there were runs"))
}

fn time_command(arguments: &str, input: &[u8]) -> Result<(Duration, Vec<u8>)> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, input)?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_phial"));
    command.args(arguments.split_whitespace()).arg(file.path());
    time(|| {
        let output = command.output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    })
}

fn time_jobs() -> Result<()> {
    let sizes = [JOB_STATEMENTS, 10 * JOB_STATEMENTS];
    println!(
        "Milliseconds at {sizes:?} statements. `explore` has one function of a tenth as many,"
    );
    println!("`run` takes 1000 steps for each, and `size` has a function for each.\n");
    println!("| job | library | command | library, 10x | command, 10x |\n|---|--:|--:|--:|--:|");
    for job in jobs::all() {
        print!("| {:<26} |", format!("`{}`", job.command.trim_end()));
        for input in sizes.map(job.input) {
            let (library, text) = time(|| (job.library)(&input))?;
            let (command, printed) = time_command(&job.command, &input)?;
            ensure!(text.as_bytes() == printed, "the library and the command differ");
            print!(
                " {:>5.1} | {:>5.1} |",
                1e3 * library.as_secs_f64(),
                1e3 * command.as_secs_f64()
            );
        }
        println!();
    }
    Ok(())
}

fn time_shapes() -> Result<()> {
    let (sizes, mut missed) = ([SHAPE_STATEMENTS, 10 * SHAPE_STATEMENTS], Vec::new());
    println!("{:<10} {:>10} {:>10} {:>7}", "shape", sizes[0], sizes[1], "growth");
    for (name, shape) in inputs::SHAPES {
        let time = |size| time_command("opt -O2", inputs::program(shape, size, 1).as_bytes());
        let (small, large) = (time(sizes[0])?.0, time(sizes[1])?.0);
        let growth = large.div_duration_f64(small);
        println!("{name:<10} {small:>10.2?} {large:>10.2?} {growth:>6.1}x");
        missed.extend((small >= TIME_TARGET || growth > GROWTH_TARGET).then_some(name));
    }
    ensure!(missed.is_empty(), "these missed a target: {missed:?}");
    Ok(())
}

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == "shapes") { time_shapes() } else { time_jobs() }
}
