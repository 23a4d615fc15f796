//! Runs whole processes and measures them.
//!
//! A child's peak memory starts at its parent's, and a process that has run wasmtime is large. So
//! a fresh `lab measure` stands between: it starts the command and reports on its only child.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::signal::Signal;
use nix::sys::time::TimeValLike;

/// What one run of a command cost.
#[derive(Clone, Copy)]
pub struct Usage {
    /// Seconds from start to exit.
    pub wall: f64,
    /// Seconds in user and kernel mode, over all threads.
    pub cpu: f64,
    /// Peak resident memory in MiB.
    pub memory: f64,
}

/// A command reached its limit of CPU time.
#[derive(Debug, thiserror::Error)]
#[error("out of time")]
pub struct OutOfTime;

/// Runs `command` to its end and returns its standard output. It must succeed.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let Output { status, stdout, stderr } =
        command.output().with_context(|| format!("cannot start {program}"))?;
    ensure!(status.signal() != Some(Signal::SIGXCPU as i32), OutOfTime);
    ensure!(status.success(), "{program}: {status}: {}", String::from_utf8_lossy(&stderr).trim());
    Ok(stdout)
}

/// The same, for a command that prints text.
pub fn text(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8(output(command)?)?)
}

/// Runs the command line `words` under callgrind, and returns how many instructions it executed.
pub fn count(words: &[OsString]) -> Result<f64> {
    let profile = tempfile::NamedTempFile::new()?;
    let destination = format!("--callgrind-out-file={}", profile.path().display());
    output(Command::new("valgrind").args(["--tool=callgrind", &destination]).args(words))?;
    let profile = std::fs::read_to_string(&profile)?;
    let total = profile.lines().find_map(|line| line.strip_prefix("summary: "));
    Ok(total.context("callgrind gave no summary")?.parse()?)
}

/// Runs the command line `words` `runs` times, and returns the usage of the fastest run.
/// A run that takes `limit` seconds of CPU time is ended, with [`OutOfTime`].
pub fn measure(words: &[OsString], runs: u32, limit: u64) -> Result<Usage> {
    let once = |_| {
        let mut command = Command::new(std::env::current_exe()?);
        let reply = output(command.args(["measure", &limit.to_string(), "--"]).args(words))?;
        let [wall, cpu, memory] = serde_json::from_slice::<Option<_>>(&reply)?.ok_or(OutOfTime)?;
        Ok(Usage { wall, cpu, memory })
    };
    let usages = (0..runs).map(once).collect::<Result<Vec<_>>>()?;
    usages.into_iter().min_by(|a, b| a.wall.total_cmp(&b.wall)).context("no run was asked for")
}

/// The body of `lab measure`: runs `program` and prints its usage for [`measure`].
pub fn report_usage(program: &OsString, arguments: &[OsString], limit: u64) -> Result<()> {
    // The soft limit sends the signal that tells this end from any other; it would dump core.
    setrlimit(Resource::RLIMIT_CPU, limit, limit.saturating_mul(2))?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let start = Instant::now();
    match output(Command::new(program).args(arguments)) {
        Err(error) if error.is::<OutOfTime>() => {
            println!("null");
            return Ok(());
        }
        ended => ended?,
    };
    let wall = start.elapsed().as_secs_f64();
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let cpu = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    let units_per_mib = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    println!("{:?}", [wall, cpu, usage.max_rss() as f64 / f64::from(units_per_mib)]);
    Ok(())
}
