//! Writes a [`Unit`] as C.
//!
//! | step | modules | over |
//! |---|---|---|
//! | into SSA, the core's passes, and compilers' idioms undone | `tidy`, `division`, `reload`, `reshape`, `unrotate` | each function |
//! | types, and the members of data and frames | `infer`, `shapes`, `members`, `strings` | the program |
//! | expressions and variables | `fold`, `variables`, `expression`, `integers`, `access` | each function |
//! | conditions, nesting and scopes | `graph`, `structure`, `arrange`, `unthread`, `polish`, `declare` | each function |
//! | text | `print`, `data`, `file` | |
//!
//! Types are guesses, and no result depends on one: every expression is converted to what its use
//! needs, so a wrong guess only costs a cast.

mod access;
mod arrange;
mod classes;
mod data;
mod declare;
mod division;
mod expression;
mod file;
mod fold;
mod function;
mod graph;
mod infer;
mod integers;
mod members;
mod place;
mod polish;
mod print;
mod program;
mod provenance;
mod ranges;
mod reload;
mod reshape;
mod shapes;
mod strings;
mod structure;
mod sum;
mod syntax;
mod template;
mod tidy;
mod ty;
mod unrotate;
mod unthread;
mod variables;

#[cfg(feature = "wasm")]
pub(crate) use strings::quote;

use crate::unit::{Body, Code, Definition, Symbol, Unit};
use file::File;
use program::{Procedure, Program};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// A C file, and what became of each function in it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// The C, which needs no other file.
    pub text: String,
    /// The functions that it defines, in order.
    pub functions: Vec<FunctionReport>,
}

/// One function of an [`Output`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionReport {
    /// Its name in the C.
    pub name: String,
    /// Its address or index in the input.
    pub address: Option<u64>,
    /// Why it could not be translated exactly. Its C then only traps.
    pub refused: Option<String>,
    /// How many parameters it has, without any `...`.
    pub parameters: usize,
    /// The lines of its definition.
    pub lines: usize,
    /// How many of its statements are a `goto`.
    pub gotos: usize,
    /// How many casts it has.
    pub casts: usize,
}

/// What a piece of C refers to.
#[derive(Default)]
struct Needs {
    symbols: FxHashSet<Symbol>,
    operators: FxHashSet<phial_ir::Op>,
    structs: FxHashSet<ty::StructId>,
}

/// Writes every function of a unit, or `only` one, with the declarations and the data that they
/// need. A function reads the same either way, since types are inferred from the whole unit.
pub fn write_c(mut unit: Unit, only: Option<Symbol>) -> Output {
    let (mut bodies, mut written) = (Vec::<(Symbol, Body)>::new(), BTreeMap::new());
    for (symbol, data) in &mut unit.symbols {
        match &mut data.definition {
            Definition::Function(_, Code::Body(body)) => {
                bodies.push((symbol, std::mem::take(body)))
            }
            Definition::Function(_, Code::Refused(reason)) => {
                _ = written.insert(symbol, Err(reason.clone()))
            }
            _ => {}
        }
    }
    let tidy = |(symbol, mut body): (Symbol, Body)| match tidy::tidy(&mut body.function, &unit) {
        Ok(()) => rayon::iter::Either::Left(Procedure::new(symbol, body, &unit)),
        Err(reason) => rayon::iter::Either::Right((symbol, Err(reason))),
    };
    let (mut procedures, refused): (Vec<_>, Vec<_>) =
        bodies.into_par_iter().with_max_len(1).partition_map(tidy);
    written.extend(refused);

    let program = Program { only, ..Program::new(&unit, &mut procedures) };
    let is_wanted = |symbol: Symbol| only.is_none_or(|only| only == symbol);
    let wanted = procedures.into_par_iter().with_max_len(1).filter(|it| is_wanted(it.symbol));
    written.par_extend(wanted.map(|it| (it.symbol, function::write(&program, &it))));
    let mut file = File::new(&program);
    for (symbol, written) in written.into_iter().filter(|(symbol, _)| is_wanted(*symbol)) {
        file.function(symbol, written);
    }
    file.finish()
}
