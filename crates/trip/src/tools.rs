//! Running C compilers, and the programs that they make.

use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};

/// A C compiler with its flags, such as `gcc -O2`.
#[derive(Clone, Debug)]
pub struct Build(String);

impl Build {
    /// gcc and clang at each of `levels`.
    pub fn both(levels: &[u8]) -> Vec<Build> {
        let is_there = |name: &&str| Command::new(name).arg("--version").output().is_ok();
        let clang = ["clang", "clang-19"].into_iter().find(is_there).unwrap_or("clang");
        let at = |level| ["gcc", clang].map(|compiler| Build(format!("{compiler} -O{level}")));
        levels.iter().flat_map(at).collect()
    }

    /// Compiles `arguments`, which are files and flags, to `output`.
    pub fn compile(&self, arguments: &[impl AsRef<OsStr>], output: &Path) -> Result<()> {
        let mut words = self.0.split_whitespace();
        let mut command = Command::new(words.next().context("no compiler is named")?);
        command.args(words).arg("-w").args(arguments).arg("-lm").arg("-o").arg(output);
        let ended = command.output().with_context(|| format!("cannot start {self}"))?;
        let said = String::from_utf8_lossy(&ended.stderr);
        let is_cause = |line: &&str| line.contains("error") || line.contains("undefined");
        ensure!(
            ended.status.success(),
            "{self}: {:.300}",
            said.lines().find(is_cause).unwrap_or(&said)
        );
        Ok(())
    }

    /// Its words as part of a file name.
    pub fn slug(&self) -> String {
        self.0.replace([' ', '/'], "")
    }
}

impl From<&str> for Build {
    fn from(words: &str) -> Build {
        Build(words.into())
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a program prints, or `None` if it is still running after `seconds`. It must exit with 0.
pub fn run(program: &Path, seconds: u32) -> Result<Option<Vec<u8>>> {
    const TIMED_OUT: i32 = 124;
    let mut command = Command::new("timeout");
    command.arg(seconds.to_string()).arg(program).stdin(Stdio::null());
    let ended = command.output().context("cannot start timeout")?;
    match ended.status.code() {
        Some(0) => Ok(Some(ended.stdout)),
        Some(TIMED_OUT) => Ok(None),
        _ => bail!("{} ended with {}", program.display(), ended.status),
    }
}

/// Runs a program, which must print `expected`.
pub fn expect(program: &Path, expected: &[u8]) -> Result<()> {
    let printed = run(program, 60)?.context("it does not end")?;
    let [got, wanted] = [&printed, expected].map(String::from_utf8_lossy);
    if let Some((i, (got, wanted))) =
        got.lines().zip(wanted.lines()).enumerate().find(|(_, (a, b))| a != b)
    {
        bail!("line {} is `{got:.200}`, not `{wanted:.200}`", i + 1);
    }
    ensure!(printed == expected, "it prints {} bytes, not {}", printed.len(), expected.len());
    Ok(())
}
