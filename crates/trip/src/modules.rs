//! WASI commands, each beside a `.stdout` file with what it prints. Our C runs on examples/wasi.c.

use crate::trip::readability;
use crate::{Tally, Trip};
use anyhow::Result;
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// Takes each module through the trip, and prints its figures.
pub fn run(trip: &Trip, modules: &[PathBuf]) -> Tally {
    let shim = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/wasi.c");
    let case = |(turn, module): (usize, &PathBuf)| {
        let name = module.file_stem()?.to_string_lossy();
        let folder = trip.folder_of(&name)?;
        let verdict = || -> Result<_> {
            let expected = std::fs::read(module.with_extension("stdout"))?;
            let (verdict, functions) = trip.check((&folder, turn), module, &[&shim], &expected)?;
            println!("{name}: {}", readability(&functions));
            Ok(verdict)
        };
        Some(Tally::of(&folder, verdict()))
    };
    modules.iter().enumerate().par_bridge().filter_map(case).sum()
}
