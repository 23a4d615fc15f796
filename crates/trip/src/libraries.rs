//! zlib and zstd with a driver each, stripped. Their sources come from crates that ship them.

use crate::trip::{Verdict, readability};
use crate::{Build, Tally, Trip, tools};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each library's name, its folder among the crates, and its folders of C files in that.
const LIBRARIES: [(&str, &str, &[&str]); 2] = [
    ("zlib", "libz-sys/src/zlib", &["."]),
    ("zstd", "zstd-sys/zstd/lib", &["common", "compress", "decompress"]),
];

const MANIFEST: &str = r#"
workspace = {}
package = { name = "sources", edition = "2024" }
lib = { path = "Cargo.toml" }
dependencies = { libz-sys = "=1.1.33", zstd-sys = { version = "=2.0.15", default-features = false } }
"#;

/// Takes both libraries through each of `builds`. A program that is there already is used again.
pub fn run(trip: &Trip, builds: &[Build]) -> Result<Tally> {
    let crates = fetch(&trip.folder.join("sources"))?;
    let cases = builds.iter().flat_map(|build| LIBRARIES.map(|library| (build, library)));
    let case = |(turn, (build, (name, root, parts))): (usize, (&Build, _))| {
        let folder = trip.folder_of(&format!("{name}-{}", build.slug()))?;
        let verdict = || -> Result<Verdict> {
            let program = folder.join("program");
            if !program.exists() {
                fs::create_dir_all(&folder)?;
                build.compile(&arguments(name, &crates.join(root), parts)?, &program)?;
            }
            let expected = tools::run(&program, 60)?.context("the driver does not end")?;
            let (verdict, functions) = trip.check((&folder, turn), &program, &[], &expected)?;
            println!("{name}, {build}: {}", readability(&functions));
            Ok(verdict)
        };
        Some(Tally::of(&folder, verdict()))
    };
    Ok(cases.enumerate().par_bridge().filter_map(case).sum())
}

/// The folder in which cargo has unpacked the crates.
fn fetch(folder: &Path) -> Result<PathBuf> {
    let crates = folder.join("vendor");
    if !crates.exists() {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("Cargo.toml"), MANIFEST)?;
        let mut cargo = Command::new("cargo");
        cargo.current_dir(folder).args(["vendor", "--respect-source-config"]);
        let ended = cargo.output().context("cannot start cargo")?;
        ensure!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    }
    Ok(crates)
}

fn arguments(name: &str, root: &Path, parts: &[&str]) -> Result<Vec<PathBuf>> {
    let mut words = Vec::new();
    for part in parts {
        for file in fs::read_dir(root.join(part))? {
            words.push(file?.path());
        }
    }
    words.retain(|path| path.extension() == Some("c".as_ref()));
    words.sort();
    words.push(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("drivers/{name}.c")));
    // zstd's one file of assembly is left out.
    words.extend(["-s", "-DHAVE_UNISTD_H", "-DZSTD_DISABLE_ASM", "-I"].map(PathBuf::from));
    words.push(root.into());
    Ok(words)
}
