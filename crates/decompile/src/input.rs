//! The front door: from the bytes of a file to C, or to its functions over registers.

use crate::unit::{Code, Definition, Symbol, Unit};
use crate::{Output, listing, write_c};
use phial_ir::Function;
use phial_text::assembly::Assembly;
use std::sync::Arc;

/// The kinds of input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An x86-64 executable, shared object or object file.
    Elf,
    /// A WebAssembly module, as a binary or as text.
    Wasm,
    /// A register listing.
    Listing,
}

/// What to decompile, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// What the input is, if not what its first bytes say.
    pub format: Option<Format>,
    /// The only function to write: its name, its address, or in Wasm its index.
    pub function: Option<String>,
    /// Leaves the frames of a Wasm module's shadow stack in its memory.
    pub keep_frames: bool,
}

/// Why nothing was decompiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is of a kind that is not read.
    #[error("{0}; phial decompiles x86-64 ELF, WebAssembly and register listings")]
    Foreign(&'static str),
    /// An ELF file is damaged, or for another machine.
    #[error("{0}")]
    Elf(String),
    /// A module is invalid.
    #[cfg(feature = "wasm")]
    #[error(transparent)]
    Wasm(#[from] phial_wasm::Error),
    /// A listing has a mistake.
    #[error(transparent)]
    Listing(#[from] phial_text::Error),
    /// The file defines no such function, or it cannot be translated.
    #[error("{0}")]
    NoSuchFunction(String),
}

impl Format {
    /// What a file is, by how it starts.
    pub fn of(input: &[u8]) -> Result<Format, Error> {
        let foreign = match (input, str::from_utf8(input)) {
            ([0x7f, b'E', b'L', b'F', ..], _) => return Ok(Format::Elf),
            ([0, b'a', b's', b'm', ..], _) => return Ok(Format::Wasm),
            ([], _) => "the file is empty",
            ([b'M', b'Z', ..], Err(_)) => "this is a Windows program",
            ([0xce | 0xcf, 0xfa, 0xed, 0xfe, ..], _) => "this is a Mach-O file",
            _ if input.starts_with(b"!<arch>\n") => {
                "this is an archive, whose members `ar x` extracts"
            }
            _ if input.starts_with(b"#!") => "this is a script",
            (_, Ok(text)) if !text.contains('\0') => {
                let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
                let first = lines.find(|line| !line.is_empty() && !line.starts_with(';'));
                let is_wasm = first.is_some_and(|line| line.starts_with('('));
                return Ok(if is_wasm { Format::Wasm } else { Format::Listing });
            }
            _ => "the file's format is unknown",
        };
        Err(Error::Foreign(foreign))
    }
}

/// Decompiles a file to one C file. A function that cannot be translated exactly is no error: it is
/// [refused](crate::FunctionReport::refused), in the text and in the report.
///
/// ```
/// let listing = b"R1 = count\nR2 = R1 * 3\ntotal = R2";
/// let output = phial_decompile::decompile(listing, &Default::default())?;
/// assert!(output.text.contains("total = count * 3;"));
/// # Ok::<(), phial_decompile::Error>(())
/// ```
pub fn decompile(input: &[u8], options: &Options) -> Result<Output, Error> {
    let unit = match options.format.map_or_else(|| Format::of(input), Ok)? {
        #[cfg(feature = "x86")]
        Format::Elf => crate::x86::read(input)?,
        #[cfg(not(feature = "x86"))]
        Format::Elf => return Err(Error::Foreign("this build lacks the feature `x86`")),
        Format::Listing => listing::unit(assembly(input)?),
        #[cfg(feature = "wasm")]
        Format::Wasm => crate::wasm::read(input, options.function.is_none(), !options.keep_frames)?,
        #[cfg(not(feature = "wasm"))]
        Format::Wasm => return Err(Error::Foreign("this build lacks the feature `wasm`")),
    };
    let only = options.function.as_deref().map(|name| find(&unit, name)).transpose()?;
    Ok(write_c(unit, only))
}

fn assembly(input: &[u8]) -> Result<Assembly, Error> {
    Ok(Assembly::parse(&String::from_utf8_lossy(input))?)
}

/// The function that `wanted` names, as the input or as the C spells it.
fn find(unit: &Unit, wanted: &str) -> Result<Symbol, Error> {
    let mut spellings = vec![wanted.to_string(), crate::identifiers::sanitize(wanted)];
    #[cfg(feature = "wasm")]
    if unit.linear_memory.is_some() {
        spellings.extend([format!("wasm_{}", spellings[1]), crate::wasm::readable(wanted)]);
    }
    spellings.dedup();
    let functions = || {
        unit.symbols.iter().filter(|(_, data)| {
            matches!(data.definition, Definition::Function(_, Code::Body(_) | Code::Refused(_)))
        })
    };
    let named = |name: &String| {
        functions().find(|(_, data)| data.name == *name || data.link_name.as_ref() == Some(name))
    };
    let at = |address| functions().find(|(_, data)| data.address == Some(address));
    let found = spellings.iter().find_map(named).or_else(|| at(address(wanted)?));
    found
        .map(|(symbol, _)| symbol)
        .ok_or_else(|| missing(wanted, functions().map(|(_, data)| &*data.name)))
}

/// A number in decimal, or in hexadecimal after `0x`.
pub(crate) fn address(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The error for a function that is not among `names`.
pub(crate) fn missing<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Error {
    Error::NoSuchFunction(match phial_text::nearest(wanted, names) {
        _ if address(wanted).is_some() => format!("no function starts at {wanted}"),
        Some(nearest) => format!("no function `{wanted}` is defined; the nearest is `{nearest}`"),
        None => "no function is defined".into(),
    })
}

/// A function of machine code as it was lifted, with a variable for each register.
#[derive(Clone, Debug)]
pub struct MachineFunction {
    /// Its name.
    pub name: String,
    /// Its code. A value's origin is its position in `instructions`, from 1, or else 0.
    pub function: Function,
    /// What each variable stands for.
    pub variables: Vec<Variable>,
    /// The text of each machine instruction.
    pub instructions: Vec<String>,
    /// The names of the symbols that calls and addresses number.
    pub symbols: Arc<[String]>,
}

/// A variable of a [`MachineFunction`].
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its own name.
    pub name: String,
    /// The register that it is or is part of, if any.
    pub register: Option<String>,
}

/// The functions of a listing, or the one that `function` names in a listing or an ELF file.
pub fn lift(
    input: &[u8],
    format: Format,
    function: Option<&str>,
) -> Result<Vec<MachineFunction>, Error> {
    match (format, function) {
        (Format::Listing, _) => {
            let mut all = listing::functions(assembly(input)?);
            let Some(wanted) = function else { return Ok(all) };
            match all.iter().position(|function| function.name == wanted) {
                Some(position) => Ok(vec![all.swap_remove(position)]),
                None => Err(missing(wanted, all.iter().map(|function| &*function.name))),
            }
        }
        #[cfg(feature = "x86")]
        (Format::Elf, Some(wanted)) => Ok(vec![crate::x86::machine_function(input, wanted)?]),
        #[cfg(not(feature = "x86"))]
        (Format::Elf, Some(_)) => Err(Error::Foreign("this build lacks the feature `x86`")),
        (Format::Elf, None) => {
            Err(Error::NoSuchFunction("choose a function with --function NAME".into()))
        }
        (Format::Wasm, _) => Err(Error::Foreign("WebAssembly has no registers")),
    }
}
