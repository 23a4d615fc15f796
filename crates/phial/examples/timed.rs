//! Calls the optimizer as a library, as a bundler would, and prints the seconds of its fastest run.
//!
//! ```text
//! cargo run --release --example timed -- 5 -Oz app.wasm -o small.wasm
//! ```
//!
//! Unlike the command, this has the system's allocator, and keeps its threads from run to run.

use std::error::Error;
use std::time::{Duration, Instant};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let (runs, flags) = args.split_first().ok_or("usage: timed RUNS FLAGS...")?;
    let mut best = Duration::MAX;
    for _ in 0..runs.to_string_lossy().parse::<std::num::NonZeroU32>()?.get() {
        let start = Instant::now();
        phial::wasm_opt::run(flags)?;
        best = best.min(start.elapsed());
    }
    println!("{}", best.as_secs_f64());
    Ok(())
}
