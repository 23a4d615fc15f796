//! Release builds of phial: of the working tree, and of any commit.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;

/// The working tree's `phial`.
pub fn binary() -> Result<PathBuf> {
    release(&mut at_root(env!("CARGO")), "--bin=phial")
}

/// The working tree's example `timed`, which calls the library.
pub fn library_timer() -> Result<PathBuf> {
    release(&mut at_root(env!("CARGO")), "--example=timed")
}

/// The `phial` of a git revision. It is built once, and kept in `target/commits`.
pub fn binary_at(revision: &str) -> Result<PathBuf> {
    let git = |words: &[&str]| process::text(at_root("git").args(words));
    let commit =
        git(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
            .with_context(|| format!("no commit is named {revision}"))?;
    let (tree, folder) = ("target/commits/tree", root().join("target/commits"));
    let kept = folder.join(format!("phial-{}", commit.trim()));
    if !kept.exists() {
        let remove_tree = || git(&["worktree", "remove", "--force", tree]);
        // A build that was interrupted leaves its tree.
        if root().join(tree).exists() {
            remove_tree()?;
        }
        git(&["worktree", "add", "--force", "--detach", tree, commit.trim()])?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(root().join(tree)).env("CARGO_TARGET_DIR", folder.join("build"));
        let built = release(&mut cargo, "--bin=phial");
        remove_tree()?;
        fs::rename(built?, &kept)?;
    }
    Ok(kept)
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this is crates/lab")
}

fn at_root(program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    command
}

fn release(cargo: &mut Command, target: &str) -> Result<PathBuf> {
    eprintln!("cargo build --release {target}");
    cargo.args(["build", "--release", "--package=phial", target]);
    let messages = process::text(cargo.arg("--message-format=json-render-diagnostics"))?;
    let executable = |line| {
        let message = serde_json::from_str::<serde_json::Value>(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    };
    messages.lines().rev().find_map(executable).context("cargo built no executable")
}
