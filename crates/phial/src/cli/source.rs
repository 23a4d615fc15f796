//! Reading the input of the commands that work on text.

use anyhow::{Context, Result, anyhow, bail};
use phial::text::{Procedure, Program};
use phial::{Error, Session, files};
use std::path::Path;

/// An input file.
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// Its content.
    pub bytes: Vec<u8>,
    /// Its language, by its extension or else by how it starts; `None` if it is empty or not text.
    pub language: Option<Language>,
}

/// The languages that are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// WebAssembly, as a binary or as text.
    Wasm,
    /// Three-address text.
    Tac,
}

impl Source {
    /// Reads a file, where `-` is standard input.
    pub fn read(path: &Path) -> Result<Source> {
        let (name, bytes) = (files::input_name(path), files::read(path)?);
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let language = match extension.to_str() {
            Some("wasm" | "wat" | "wast") => Some(Language::Wasm),
            Some("tac") => Some(Language::Tac),
            _ if bytes.starts_with(b"\0asm") => Some(Language::Wasm),
            _ => match encoding_rs::UTF_8.decode(&bytes) {
                (text, ..) if text.trim_start().starts_with(['(', ';']) => Some(Language::Wasm),
                (text, _, is_damaged) => (!text.is_empty() && !is_damaged).then_some(Language::Tac),
            },
        };
        Ok(Source { name, bytes, language })
    }

    /// Whether it is WebAssembly.
    pub fn is_wasm(&self) -> bool {
        self.language == Some(Language::Wasm)
    }

    fn text(&self) -> std::borrow::Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.bytes).0
    }

    /// The three-address program in the file.
    pub fn program(&self) -> Result<Program> {
        if self.is_wasm() {
            bail!("{}: this is WebAssembly, and the command takes three-address text", self.name);
        }
        Program::parse(&self.text()).map_err(|error| self.report(error))
    }

    /// A session on the whole program, or on one function of it or of a module.
    pub fn session(&self, function: Option<&str>) -> Result<Session> {
        if !self.is_wasm() {
            let mut session = Session::new(self.program()?);
            let only = function.map(|name| session.program.find(name)).transpose();
            session.only = only.map_err(|error| self.report(error))?;
            return Ok(session);
        }
        let name = function
            .with_context(|| format!("{}: choose a function with --function NAME", self.name))?;
        let body = phial::wasm::function(&self.bytes, name).with_context(|| self.name.clone())?;
        let locals: Vec<String> =
            (0..body.vars.len()).map(|index| format!("local{index}")).collect();
        let title = name.replace(char::is_control, "\u{fffd}");
        Ok(Session::new(Procedure::new(&title, body, locals.iter().map(String::as_str)).into()))
    }

    /// An error about this file, with the line that it is about.
    pub fn report(&self, error: impl Into<Error>) -> anyhow::Error {
        match error.into() {
            Error::Text(error) => {
                anyhow!("{}", error.render(&self.name, &self.text()).trim_start_matches("error: "))
            }
            error => anyhow!("{}: {error}", self.name),
        }
    }
}
