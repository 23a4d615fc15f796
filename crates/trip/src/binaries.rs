//! Installed programs: how much of each decompiles, whether the C compiles, and at what cost.

use crate::trip::{Verdict, decompile, readability};
use crate::{Tally, Trip};
use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

/// Prints the figures of each file. The peak memory is that of all the files so far.
pub fn run(trip: &Trip, files: &[PathBuf]) -> Tally {
    let case = |file: &PathBuf| {
        let name = file.file_name()?.to_string_lossy();
        let folder = trip.folder_of(&name)?;
        let verdict = || -> Result<Verdict> {
            let (start, (before, _)) = (Instant::now(), usage()?);
            let functions = decompile(file, &folder)?.functions;
            let (wall, (after, memory)) = (start.elapsed().as_secs_f64(), usage()?);
            println!("{name}: {}", readability(&functions));
            let each = 1e3 * (after - before) / functions.len() as f64;
            println!("  {each:.2} ms of CPU each, {wall:.2} s in all, {memory} MiB at the peak");
            let mut reasons = BTreeMap::<_, Vec<_>>::new();
            for (function, reason) in
                functions.iter().filter_map(|f| Some((f, f.refused.as_ref()?)))
            {
                let words = reason.split(' ').filter(|word| !word.contains("0x"));
                reasons
                    .entry(words.collect::<Vec<_>>().join(" "))
                    .or_default()
                    .push(&function.name);
            }
            for (reason, names) in &reasons {
                println!("  {} refused, such as {}: {reason}", names.len(), names[0]);
            }
            for rebuild in &trip.rebuilds {
                rebuild.compile(&["-c".into(), folder.join("out.c")], &folder.join("out.o"))?;
            }
            Ok(match reasons.values().map(Vec::len).sum::<usize>() {
                0 => Verdict::Same,
                count => Verdict::Refused(format!("{count} functions")),
            })
        };
        Some(Tally::of(&folder, verdict()))
    };
    files.iter().filter_map(case).sum()
}

/// This process's seconds of CPU time, and its peak memory in MiB.
fn usage() -> Result<(f64, i64)> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    let seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    Ok((seconds, usage.max_rss() >> 10))
}
