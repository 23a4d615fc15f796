//! The front end for x86-64 ELF files under the System V ABI.
//!
//! | step | module | result |
//! |---|---|---|
//! | load | `image` | sections, relocations, symbols and unwind entries |
//! | find | `entries`, `flow`, `program` | functions, their instructions, and which return |
//! | lift | `lift` | SSA form over whole registers |
//! | frame | `frame` | stack slots as values, and areas for the rest |
//! | infer | `signatures` | parameters and results |
//! | narrow | `narrow` | true widths, floats and vectors |
//! | name | `symbols` | the unit, with its data |
//!
//! Each step takes the functions in parallel.

mod demand;
mod emit;
mod entries;
mod flow;
mod frame;
mod helpers;
mod image;
mod jump_tables;
mod libc;
mod lift;
mod listing;
mod narrow;
mod program;
mod registers;
mod signatures;
mod site;
mod symbols;
mod waits;

pub(crate) use listing::machine_function;

use crate::unit::{Code, Unit};
use frame::Lifted;
use program::Program;
use rayon::prelude::*;
use signatures::{Shapes, Usage};

/// Why a file cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It does not start as an ELF file does.
    #[error("not an ELF file")]
    NotElf,
    /// It is for another machine.
    #[error("this ELF file holds {0}, and only x86-64 can be decompiled")]
    Foreign(String),
    /// It is cut short, or contradicts itself.
    #[error("this ELF file is cut or damaged: {0}")]
    Damaged(String),
    /// It is sound, but uses something that is not supported.
    #[error("this ELF file is not supported: {0}")]
    Unsupported(String),
}

impl Error {
    fn damaged(cause: &str) -> Error {
        Error::Damaged(cause.into())
    }
}

impl From<Error> for crate::Error {
    fn from(error: Error) -> crate::Error {
        crate::Error::Elf(error.to_string())
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Error {
        Error::Damaged(error.to_string().replacen("Invalid ELF", "invalid", 1))
    }
}

/// Why a function cannot be translated exactly.
#[derive(Clone, Debug, thiserror::Error)]
#[error("at {address:#x}, {reason}")]
struct Refusal {
    address: u64,
    reason: String,
}

impl Refusal {
    fn new(address: u64, reason: impl Into<String>) -> Refusal {
        Refusal { address, reason: reason.into() }
    }
}

/// Translates an executable, a shared object or an object file.
///
/// A function that cannot be translated exactly is [`Code::Refused`], and is no error.
///
/// # Errors
/// If the file is no x86-64 ELF file, or is damaged.
pub fn read(bytes: &[u8]) -> Result<Unit, Error> {
    analyse(&image::Image::read(bytes)?, |program, functions, shapes| {
        let finish = |(index, lifted): (usize, Result<Lifted, Refusal>)| match lifted
            .and_then(|lifted| shapes.apply(index, lifted))
        {
            Ok(body) => Code::Body(Box::new(body)),
            Err(refusal) => Code::Refused(refusal.to_string()),
        };
        let codes = functions.into_par_iter().enumerate().map(finish).collect();
        Ok(symbols::unit(program, shapes, codes))
    })
}

/// Lifts every function and infers its signature, then hands all that to `finish`.
fn analyse<T>(
    image: &image::Image<'_>,
    finish: impl FnOnce(&Program<'_>, Vec<Result<Lifted, Refusal>>, &Shapes<'_>) -> T,
) -> T {
    let entries = entries::Entries::find(image);
    let (program, flows) = Program::new(flow::Map { image, entries: &entries });
    let lift = |flow: Result<flow::Flow, Refusal>| {
        let flow = flow?;
        Lifted::new(&program, &flow, lift::lift(&program, &flow)?)
    };
    let mut functions: Vec<_> = flows.into_par_iter().map(lift).collect();
    frame::promote(&program, &mut functions);
    let shapes = Shapes::new(Usage::infer(&program, &mut functions), &functions);
    finish(&program, functions, &shapes)
}

/// An instruction in Intel's syntax.
fn disassemble(inst: &iced_x86::Instruction) -> String {
    use iced_x86::Formatter;
    let (mut formatter, mut text) = (iced_x86::IntelFormatter::new(), String::new());
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    formatter.format(inst, &mut text);
    text
}
