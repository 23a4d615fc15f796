//! Random programs from csmith. The seed also picks the compiler and its level.

use crate::trip::Verdict;
use crate::{Build, Tally, Trip, tools};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

/// About one program in ten never ends. The others take milliseconds.
const SECONDS: u32 = 1;

/// Checks a program for each seed, and keeps the folders of those that do not come back the same.
pub fn run(trip: &Trip, seeds: Range<usize>, builds: &[Build], include: &Path) -> Tally {
    let case = |seed: usize| {
        let build = &builds[seed % builds.len()];
        let folder = trip.folder_of(&format!("csmith-{seed}-{}", build.slug()))?;
        let verdict = || -> Result<Verdict> {
            std::fs::create_dir_all(&folder)?;
            let mut csmith = Command::new("csmith");
            csmith.current_dir(&folder).args(["--no-argc", "-o", "main.c", "--seed"]);
            let status = csmith.arg(seed.to_string()).status().context("cannot start csmith")?;
            ensure!(status.success(), "csmith ended with {status}");
            let program = folder.join("program");
            build.compile(&["-I".as_ref(), include, &folder.join("main.c")], &program)?;
            let turn = seed / builds.len();
            let verdict = match tools::run(&program, SECONDS) {
                Ok(Some(expected)) => trip.check((&folder, turn), &program, &[], &expected)?.0,
                _ => Verdict::Unproven,
            };
            if !matches!(verdict, Verdict::Refused(_)) {
                std::fs::remove_dir_all(&folder)?;
            }
            Ok(verdict)
        };
        Some(Tally::of(&folder, verdict()))
    };
    seeds.par_bridge().filter_map(case).sum()
}
