//! `phial completions` and `phial man`, both made from the parser's own description.

use crate::output;
use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use std::path::{Path, PathBuf};

/// The arguments of `phial completions`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  phial completions bash > ~/.local/share/bash-completion/completions/phial
  phial completions fish > ~/.config/fish/completions/phial.fish")]
pub struct CompletionsArgs {
    /// The shell
    shell: Shell,
}

/// The arguments of `phial man`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  phial man opt | man -l -
  phial man --install ~/.local/share/man/man1")]
pub struct ManArgs {
    /// Print the page of this command, and not the overview
    command: Option<String>,
    /// Write every page into this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "command")]
    install: Option<PathBuf>,
}

/// Runs `phial completions`.
pub fn completions(args: &CompletionsArgs, mut phial: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut phial, "phial", &mut script);
    output::write(Path::new("-"), &script)
}

/// Runs `phial man`.
pub fn man(args: &ManArgs, phial: Command) -> Result<()> {
    let mut phial = phial.disable_help_subcommand(true);
    // `opt` gives its version as wasm-opt does, which is no title for its page.
    phial = phial.mut_subcommand("opt", |opt| {
        opt.display_name("phial-opt").version(env!("CARGO_PKG_VERSION"))
    });
    phial.build();
    if let Some(folder) = &args.install {
        let cannot = || format!("cannot write to {}", folder.display());
        std::fs::create_dir_all(folder).with_context(cannot)?;
        return clap_mangen::generate_to(phial, folder).with_context(cannot);
    }
    let command = match &args.command {
        Some(name) => {
            phial.find_subcommand(name).with_context(|| format!("no command `{name}`"))?
        }
        None => &phial,
    };
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone()).render(&mut page)?;
    output::write(Path::new("-"), &page)
}
