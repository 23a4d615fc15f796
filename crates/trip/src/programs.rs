//! The C programs among the decompiler's tests, and how their everyday functions come back.

use crate::{Build, Tally, Trip};
use anyhow::{Context, Result};
use phial_decompile::FunctionReport;
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};

/// A function that its source marks `EVERYDAY`.
struct Everyday {
    name: String,
    parameters: usize,
    lines: usize,
}

/// The programs that have an `.expected` file.
pub fn all() -> Result<Vec<PathBuf>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../decompile/tests/c");
    let mut sources = Vec::new();
    for folder in fs::read_dir(root)? {
        for file in fs::read_dir(folder?.path())? {
            sources.push(file?.path());
        }
    }
    sources.retain(|path| path.extension() == Some("c".as_ref()));
    sources.retain(|path| path.with_extension("expected").exists());
    sources.sort();
    Ok(sources)
}

/// Takes each of `sources` through each of `builds`, and prints each build's figures.
pub fn run(trip: &Trip, sources: &[PathBuf], builds: &[Build], is_verbose: bool) -> Tally {
    let of_build = |(index, build): (usize, &Build)| {
        let case = |(turn, source): (usize, &PathBuf)| {
            let name = source.file_stem()?.display();
            // Programs in different folders may share a name.
            let group = source.parent().and_then(Path::file_name).unwrap_or_default().display();
            let case = format!("{group}/{name}-{}", build.slug());
            let folder = trip.folder_of(case.trim_start_matches('/'))?;
            let mut pairs = Vec::new();
            let verdict = (|| {
                let program = folder.join("program");
                fs::create_dir_all(&folder)?;
                build.compile(&[source], &program)?;
                let expected = match fs::read(source.with_extension("expected")) {
                    Ok(expected) => expected,
                    Err(_) => crate::tools::run(&program, 10)?.context("it does not end")?,
                };
                let (verdict, functions) =
                    trip.check((&folder, index + turn), &program, &[], &expected)?;
                let pair = |own: Everyday| {
                    let found =
                        functions.iter().find(|f| f.name == own.name && f.refused.is_none());
                    Some((own, found?.clone()))
                };
                pairs.extend(everyday(&fs::read_to_string(source)?).filter_map(pair));
                Ok(verdict)
            })();
            Some((Tally::of(&folder, verdict), pairs))
        };
        let (tallies, pairs): (Vec<_>, Vec<_>) =
            sources.par_iter().enumerate().filter_map(case).unzip();
        print_figures(build, &pairs.into_iter().flatten().collect::<Vec<_>>(), is_verbose);
        tallies.into_iter().sum()
    };
    builds.iter().enumerate().map(of_build).sum()
}

fn everyday(source: &str) -> impl Iterator<Item = Everyday> {
    source.split("\nEVERYDAY ").skip(1).filter_map(|text| {
        let (before, parameters) = text.lines().next()?.split_once('(')?;
        let mut depth = 0;
        let commas = parameters.chars().filter(|&c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let unnamed = usize::from(parameters.starts_with("void)") || parameters.contains("..."));
        Some(Everyday {
            name: before.rsplit([' ', '*']).next()?.into(),
            parameters: commas.count() + 1 - unnamed,
            lines: text.lines().position(|line| line == "}")? + 1,
        })
    })
}

fn print_figures(build: &Build, pairs: &[(Everyday, FunctionReport)], is_verbose: bool) {
    let (mut source_lines, mut lines, mut right, mut gotos, mut casts) = (0, 0, 0, 0, 0);
    for (own, ours) in pairs {
        (source_lines, lines) = (source_lines + own.lines, lines + ours.lines);
        (gotos, casts) = (gotos + ours.gotos, casts + ours.casts);
        right += usize::from(own.parameters == ours.parameters);
        if is_verbose && (own.parameters != ours.parameters || ours.lines > 2 * own.lines) {
            println!(
                "  {}: {} parameters for {}, {} lines for {}",
                own.name, ours.parameters, own.parameters, ours.lines, own.lines
            );
        }
    }
    if !pairs.is_empty() {
        println!(
            "{build}: {} everyday functions, {:.2} times their lines, {:.1}% with the right number \
             of parameters, {gotos} gotos, {casts} casts",
            pairs.len(),
            lines as f64 / source_lines as f64,
            100.0 * right as f64 / pairs.len() as f64,
        );
    }
}
