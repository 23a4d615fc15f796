//! The optimizer behind `wasm-opt`'s command line, for tools that link it.
//!
//! [`run`] does what the command does under the name `wasm-opt`, files included. [`options`] only
//! parses the flags, for a module that is in memory:
//!
//! ```
//! let options = phial::wasm_opt::options(["-Oz", "--converge", "--strip-producers"])?;
//! let module = br#"(module (func (export "f") (result i32) (i32.add (i32.const 2) (i32.const 3))))"#;
//! let optimized = phial::wasm::optimize(module, &options)?;
//! assert!(optimized.bytes.len() < optimized.input_size);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Job`] and [`Flags`] are [`clap::Args`], so a tool can also flatten them into its own command
//! line, and pass that through [`normalize`].

mod flags;
mod foreign;
mod pass_args;
mod table;

pub use flags::Flags;
pub use table::{FOREIGN_FLAGS, Treatment};

use crate::files;
use crate::wasm::{self, Features, Level, Optimized, Options};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What follows `wasm-opt` in the answer to `--version`. Build tools read the number.
pub const VERSION: &str = concat!("version 132 (phial ", env!("CARGO_PKG_VERSION"), ")");

/// Why a command line was not carried out. No file has been changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The arguments are wrong, or ask for something that is refused.
    #[error("{0}")]
    Usage(String),
    /// The arguments ask for the help or the version, which is this text.
    #[error("{0}")]
    Information(String),
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] files::Error),
    /// The module could not be optimized.
    #[error("{name}: {cause}")]
    Module {
        /// The file.
        name: String,
        /// What is wrong with it.
        cause: wasm::Error,
    },
}

/// A whole command line: the files and the flags.
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct Job {
    /// The module, as .wasm or .wat; `-` is standard input
    pub input: PathBuf,
    /// Where to write the result; it may be the input, or `-` for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write the text format
    #[arg(short = 'S', long)]
    pub emit_text: bool,
    /// Print no sizes, progress or warnings
    #[arg(short, long)]
    pub quiet: bool,
    /// Read the input's source map from this file (also -ism)
    #[arg(long, value_name = "FILE", help_heading = flags::DEBUG_HEADING)]
    pub input_source_map: Option<PathBuf>,
    /// Write a source map for the output, from the input's map or its DWARF (also -osm)
    #[arg(long, value_name = "FILE", help_heading = flags::DEBUG_HEADING)]
    pub output_source_map: Option<PathBuf>,
    /// Everything that does not name a file.
    #[command(flatten)]
    pub flags: Flags,
}

impl Job {
    /// Whether a flag is given that only applies to WebAssembly.
    pub fn needs_wasm(&self) -> bool {
        let has_map = self.input_source_map.is_some() || self.output_source_map.is_some();
        self.emit_text || has_map || self.flags.need_wasm()
    }

    /// Optimizes `input`, the content of the input file, and writes the results.
    pub fn execute(&self, input: &[u8], mut options: Options) -> Result<Optimized, Error> {
        let missing = || Error::Usage("a module needs --output <FILE>".into());
        let output = self.output.as_deref().ok_or_else(missing)?;
        let map_output = self.output_source_map.as_deref();
        self.check_paths(output)?;
        options.input_source_map =
            self.input_source_map.as_deref().map(files::read_text).transpose()?;
        options.output_source_map = map_output.is_some();
        let failed = |cause| {
            let map = self.input_source_map.as_ref();
            let culprit = map.filter(|_| matches!(cause, wasm::Error::SourceMap(_)));
            Error::Module { name: files::input_name(culprit.unwrap_or(&self.input)), cause }
        };
        let optimized = wasm::optimize(input, &options).map_err(failed)?;
        let text = self.emit_text.then(|| wasm::to_text(&optimized.bytes));
        let text = text.transpose().map_err(failed)?;
        let module = text.as_ref().map_or(&optimized.bytes[..], String::as_bytes);
        let map = map_output.zip(optimized.source_map.as_deref().map(str::as_bytes));
        files::write(map.into_iter().chain([(output, module)]))?;
        Ok(optimized)
    }

    /// A module may replace a module and a map a map, but neither the other.
    fn check_paths(&self, output: &Path) -> Result<(), Error> {
        let takes_module = |map: &PathBuf| {
            map == output || [output, &self.input].iter().any(|it| files::replaces(map, it))
        };
        if self.output_source_map.as_ref().is_some_and(takes_module) {
            return Err(Error::Usage("the source map would overwrite the module".into()));
        }
        if self.input_source_map.as_ref().is_some_and(|map| files::replaces(output, map)) {
            return Err(Error::Usage("the module would overwrite the source map".into()));
        }
        Ok(())
    }
}

/// Does what `wasm-opt ARGS` does, and prints nothing. `args` does not start with a program name.
pub fn run(args: impl IntoIterator<Item: Into<OsString>>) -> Result<Optimized, Error> {
    let job: Job = parse(args)?;
    let options = job.flags.options(Level::O0)?;
    job.execute(&files::read(&job.input)?, options)
}

/// The options that `wasm-opt FLAGS` would use. The flags name no files.
pub fn options(flags: impl IntoIterator<Item: Into<OsString>>) -> Result<Options, Error> {
    parse::<Flags>(flags)?.options(Level::O0)
}

fn parse<T: clap::Args>(args: impl IntoIterator<Item: Into<OsString>>) -> Result<T, Error> {
    let command = clap::Command::new("wasm-opt").version(VERSION).no_binary_name(true);
    let matches = T::augment_args(command).try_get_matches_from(normalize(args));
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        match text.strip_prefix("error: ") {
            Some(message) => Error::Usage(message.trim_end().into()),
            None => Error::Information(text),
        }
    })
}

/// Rewrites the spellings that clap cannot express: a bare `-O`, and the abbreviations such as
/// `-all` that have several letters after one dash. It drops `--enable-NAME` for a feature that is
/// not known, since allowing one obliges to nothing.
pub fn normalize(args: impl IntoIterator<Item: Into<OsString>>) -> Vec<OsString> {
    let mut args = args.into_iter().map(Into::into).peekable();
    let mut normal = Vec::new();
    while let Some(arg) = args.next_if(|arg| arg != "--") {
        let text = arg.to_str().unwrap_or_default();
        let (flag, value) = text.split_at(text.find('=').unwrap_or(text.len()));
        let is_known = |name| Features::named().any(|(known, _)| known == name);
        match table::ABBREVIATIONS.iter().find(|row| row.0 == flag) {
            Some((_, long)) => normal.push(format!("--{long}{value}").into()),
            None if text == "-O" => normal.push("-Os".into()),
            None if text.strip_prefix("--enable-").is_some_and(|name| !is_known(name)) => {}
            None => normal.push(arg),
        }
    }
    normal.extend(args);
    normal
}
