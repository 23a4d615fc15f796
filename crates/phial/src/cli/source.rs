//! Reading the input of the commands that work on text.

use anyhow::{Context, Result, anyhow, bail};
use phial::decompile::{self, Format, MachineFunction};
use phial::text::{Procedure, Program};
use phial::{Error, Session, files};
use std::borrow::Cow;
use std::path::Path;

/// An input file.
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// Its content.
    pub bytes: Vec<u8>,
    /// Its language, by its extension or else by how it starts; `None` if it is empty or not text.
    pub language: Option<Language>,
    /// Whether its extension says what it is.
    is_labelled: bool,
}

/// The languages that are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// WebAssembly, as a binary or as text.
    Wasm,
    /// Three-address text.
    Tac,
    /// A register listing.
    Listing,
    /// x86-64 ELF.
    Elf,
}

impl Source {
    /// Reads a file, where `-` is standard input.
    pub fn read(path: &Path) -> Result<Source> {
        let (name, bytes) = (files::input_name(path), files::read(path)?);
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let labelled = match extension.to_str() {
            Some("wasm" | "wat" | "wast") => Some(Language::Wasm),
            Some("tac") => Some(Language::Tac),
            Some("asm") => Some(Language::Listing),
            _ => None,
        };
        let language = match labelled {
            Some(_) => labelled,
            _ if bytes.starts_with(b"\0asm") => Some(Language::Wasm),
            _ if bytes.starts_with(b"\x7fELF") => Some(Language::Elf),
            _ => match encoding_rs::UTF_8.decode(&bytes) {
                (text, ..) if text.trim_start().starts_with(['(', ';']) => Some(Language::Wasm),
                (text, _, is_damaged) => (!text.is_empty() && !is_damaged).then_some(Language::Tac),
            },
        };
        Ok(Source { name, bytes, language, is_labelled: labelled.is_some() })
    }

    /// Whether it is WebAssembly.
    pub fn is_wasm(&self) -> bool {
        self.language == Some(Language::Wasm)
    }

    /// Its content as text.
    pub fn text(&self) -> Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.bytes).0
    }

    /// What it is to the decompiler, if its extension says.
    pub fn format(&self) -> Option<Format> {
        match self.language.filter(|_| self.is_labelled)? {
            Language::Wasm => Some(Format::Wasm),
            Language::Listing => Some(Format::Listing),
            Language::Tac | Language::Elf => None,
        }
    }

    /// Its content for the decompiler, which takes text as UTF-8.
    pub fn code(&self) -> Cow<'_, [u8]> {
        match encoding_rs::Encoding::for_bom(&self.bytes) {
            Some(_) => self.text().into_owned().into_bytes().into(),
            None => self.bytes[..].into(),
        }
    }

    /// Its functions over registers, or the one that is named; `None` unless it is machine code.
    pub fn machine_code(&self, function: Option<&str>) -> Result<Option<Vec<MachineFunction>>> {
        let format = match self.language {
            Some(Language::Listing) => Format::Listing,
            Some(Language::Elf) => Format::Elf,
            _ => return Ok(None),
        };
        let lifted = decompile::lift(&self.code(), format, function);
        lifted.map(Some).map_err(|error| self.report_code(error))
    }

    /// The three-address program in the file.
    pub fn program(&self) -> Result<Program> {
        let language = match self.language {
            Some(Language::Wasm) => "WebAssembly",
            Some(Language::Listing | Language::Elf) => "machine code",
            _ => return Program::parse(&self.text()).map_err(|error| self.report(error)),
        };
        bail!("{}: this is {language}, and the command takes three-address text", self.name)
    }

    /// A session on the whole program, or on one function of it or of a module.
    pub fn session(&self, function: Option<&str>) -> Result<Session> {
        if let Some(functions) = self.machine_code(function)? {
            return Ok(Session::new(phial::show::program_of(functions)));
        }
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

    /// An error of the decompiler about this file.
    pub fn report_code(&self, error: decompile::Error) -> anyhow::Error {
        match error {
            decompile::Error::Listing(error) => self.report(error),
            error => anyhow!("{}: {error}", self.name),
        }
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
