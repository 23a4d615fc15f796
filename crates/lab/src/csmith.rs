//! Differential testing on compiler output: random C programs from csmith, built by clang.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::campaign::{Attempt, Campaign, Tally};
use crate::optimizer::Setting;
use crate::value::Outcome;
use crate::wasi::{self, End};
use crate::{files, process};

/// Instructions allowed to a program as built. About one in ten of csmith's never ends.
const FUEL: u64 = 200_000_000;
/// The optimized program gets this many times as much, so that the limit cannot cause a failure.
const MARGIN: u64 = 10;

const CLANG_LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3", "-Oz"];

/// What builds the programs.
pub struct Toolchain {
    /// A clang that can link for `wasm32-wasi`.
    pub clang: PathBuf,
    /// The folder with `csmith.h`.
    pub include: PathBuf,
}

impl Toolchain {
    /// The C source for `seed`, and the module that clang makes of it at `level`.
    fn build(&self, seed: u64, level: &str) -> Result<(Vec<u8>, Vec<u8>)> {
        // csmith leaves a file in its working folder.
        let folder = tempfile::tempdir()?;
        let mut csmith = Command::new("csmith");
        csmith.current_dir(&folder).args(["--no-argc", "--seed", &seed.to_string()]);
        let source = process::output(&mut csmith)?;
        let [input, object, output] =
            ["main.c", "main.o", "main.wasm"].map(|it| folder.path().join(it));
        std::fs::write(&input, &source)?;
        let clang = || {
            let mut clang = Command::new(&self.clang);
            clang.arg("--target=wasm32-wasi");
            clang
        };
        let mut compile = clang();
        compile
            .args([level, "-w", "-c", "-I"])
            .arg(&self.include)
            .arg(input)
            .arg("-o")
            .arg(&object);
        process::output(&mut compile)?;
        // Linking with a level would run any wasm-opt on the search path.
        process::output(clang().arg(object).arg("-Wl,--strip-debug").arg("-o").arg(&output))?;
        Ok((source, files::read(&output)?))
    }
}

/// Checks one program for each seed, which also picks clang's level, at all of `settings`.
pub fn run(campaign: &Campaign, toolchain: &Toolchain, settings: &[Setting]) -> Tally {
    campaign.run(|(): &mut (), seed| {
        let level = CLANG_LEVELS[(seed % CLANG_LEVELS.len() as u64) as usize];
        let (source, module) = toolchain.build(seed, level)?;
        let before = wasi::run(&module, FUEL)?;
        if matches!(before.end, End::Abort(Outcome::Endless | Outcome::Exhausted)) {
            return Ok(Attempt::Unproven);
        }
        for setting in settings {
            let after = setting.optimize(&module).map_err(Into::into);
            let fault = match after.and_then(|output| wasi::run(&output, FUEL * MARGIN)) {
                Ok(after) if after == before => continue,
                Ok(after) => format!("{before} became {after}"),
                Err(error) => format!("{error:#}"),
            };
            campaign.keep(format!("csmith-{seed}.c"), source)?;
            let path = campaign.keep(format!("csmith-{seed}.wasm"), module)?;
            let path = path.display();
            return Ok(Attempt::Failed(format!(
                "clang {level}, {setting}: {fault}\n  kept as {path}"
            )));
        }
        Ok(Attempt::Passed)
    })
}
