//! Register listings: assembly for a machine with the 64-bit registers `R0` to `R99`.
//!
//! Instructions are written with mnemonics, as in `ADD R1, #1`, or as statements, as in
//! `R1 = R1 + 1`. Every other name is a word of memory.
//!
//! ```
//! use phial_text::assembly::Assembly;
//!
//! let assembly = Assembly::parse("MOV R1, count\nR2 = R1 + R7\nRET R2")?;
//! let function = &assembly.functions[0];
//! assert_eq!((function.body.params.len(), function.body.results.len()), (1, 1));
//! assert_eq!(function.instructions[1], "R2 = R1 + R7");
//! # Ok::<(), phial_text::Error>(())
//! ```

mod layout;
mod lower;
mod registers;
pub(crate) mod syntax;

use crate::Error;
use phial_ir::Function;

/// A listing as IR.
#[derive(Clone, Debug)]
pub struct Assembly {
    /// What `address` and `call` instructions number. The listing's own functions come first.
    pub symbols: Vec<Symbol>,
    /// The listing's own functions, in order.
    pub functions: Vec<Subroutine>,
}

/// A name that is not a register's or a jump's target.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// The name as written.
    pub name: String,
    /// What it stands for.
    pub role: Role,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// One word of memory.
    Word,
    /// Memory that is indexed, or whose address is taken.
    Array,
    /// Code that takes and gives this many words.
    Function(usize, usize),
}

/// A function of a listing.
#[derive(Clone, Debug)]
pub struct Subroutine {
    /// Its code, with variables. A value's origin is its position in `instructions`, from 1.
    pub body: Function,
    /// The name of each variable, and the register that it is or is part of, if any.
    pub variables: Vec<(String, Option<String>)>,
    /// The text of each instruction.
    pub instructions: Vec<String>,
}

impl Assembly {
    /// Reads a listing.
    pub fn parse(source: &str) -> Result<Assembly, Error> {
        let layout = layout::Layout::new(crate::parser::assembly::parse(source)?)?;
        Ok(lower::lower(&layout, &registers::Interfaces::new(&layout), source))
    }
}
