//! What phial is compared with: a tool, or the outputs that one gave earlier.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Names, Tool};
use crate::corpus::Program;
use crate::files;
use crate::process::Usage;

/// The other side of a comparison.
pub enum Peer {
    /// A tool to run.
    Tool(Tool),
    /// A folder with wasm-opt's `NAME.wasm` for each program.
    Saved(PathBuf),
}

/// The outputs of both sides for some programs.
pub struct Pairs {
    /// What tables call the peer.
    pub(super) title: &'static str,
    /// Each program, with phial's output and then the peer's.
    pub(super) modules: Vec<(Program, [Vec<u8>; 2])>,
}

impl Peer {
    /// What tables call it.
    pub(super) fn title(&self) -> &'static str {
        match self {
            Self::Tool(tool) => tool.title(),
            Self::Saved(_) => "wasm-opt",
        }
    }

    /// Its output for `program`, and the best of `runs` if a tool ran.
    pub(super) fn measure(&self, program: &Program, runs: u32) -> Result<(Vec<u8>, Option<Usage>)> {
        match self {
            Self::Tool(tool) => tool.measure(&program.path, runs).map(|it| (it.0, Some(it.1))),
            Self::Saved(_) => Ok((self.output(program, Names::Drop)?, None)),
        }
    }

    /// Its outputs beside those of `phial`. Saved ones have the names that they were saved with.
    pub fn pairs(&self, programs: &[Program], phial: &Tool, names: Names) -> Result<Pairs> {
        let both = |program: &Program| {
            anyhow::Ok([phial.optimize(&program.path, names)?, self.output(program, names)?])
        };
        let pair = |it: &Program| Ok((it.clone(), both(it).context(it.name.clone())?));
        Ok(Pairs {
            title: self.title(),
            modules: programs.iter().map(pair).collect::<Result<_>>()?,
        })
    }

    /// Its output for `program`.
    pub(super) fn output(&self, program: &Program, names: Names) -> Result<Vec<u8>> {
        match self {
            Self::Tool(tool) => tool.optimize(&program.path, names),
            Self::Saved(folder) => files::read(&program.path_in(folder)),
        }
    }
}

/// Fills `folder` for [`Peer::Saved`].
pub fn save(programs: &[Program], tool: &Tool, names: Names, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    for program in programs {
        eprintln!("{}", program.name);
        fs::write(program.path_in(folder), tool.optimize(&program.path, names)?)?;
    }
    Ok(())
}
