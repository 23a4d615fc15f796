//! Finding and reading the inputs of a check.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The files among `roots`, and those below them that end in `extension`, in order of name.
pub fn find(roots: &[impl AsRef<Path>], extension: &str) -> Result<Vec<PathBuf>> {
    let (mut folders, mut found): (Vec<_>, Vec<_>) =
        roots.iter().map(|root| root.as_ref().to_owned()).partition(|root| root.is_dir());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).with_context(|| folder.display().to_string())? {
            let path = entry?.path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|end| end == extension) {
                found.push(path);
            }
        }
    }
    ensure!(!found.is_empty(), "found no .{extension} file");
    found.sort();
    Ok(found)
}

/// Reads a file, naming it on failure.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
