//! Writes a [`Unit`] as C.
//!
//! | step | modules | over |
//! |---|---|---|
//! | into SSA, the core's passes, and compilers' idioms undone | `tidy` | each function |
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
mod procedure;
mod program;
mod provenance;
mod ranges;
mod shapes;
mod strings;
mod structure;
mod sum;
mod syntax;
mod tidy;
mod ty;
mod unthread;
mod variables;

#[cfg(feature = "wasm")]
pub(crate) use strings::quote;

use crate::unit::{Body, Code, Definition, Symbol, Unit};
use file::File;
use function::Written;
use infer::Inference;
use procedure::Procedure;
use program::Program;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::sync::Mutex;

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
    let (mut bodies, mut written) = (Vec::new(), BTreeMap::new());
    for (symbol, data) in &mut unit.symbols {
        match &mut data.definition {
            Definition::Function(_, Code::Body(body)) => {
                bodies.push((symbol, std::mem::take(&mut **body)))
            }
            Definition::Function(_, Code::Refused(reason)) => {
                _ = written.insert(symbol, Err(reason.clone()))
            }
            _ => {}
        }
    }
    let (mut procedures, inference) = prepare(&unit, bodies, &mut written);
    let program = Program { only, ..Program::new(inference, &mut procedures) };
    let is_wanted = |symbol: Symbol| only.is_none_or(|only| only == symbol);
    procedures.retain(|it| is_wanted(it.symbol));
    // The largest go first, so that no thread is left with one at the end.
    procedures.sort_by_key(|it| std::cmp::Reverse(it.body.function.value_count()));
    let wanted = procedures.into_iter().par_bridge();
    written.par_extend(wanted.map(|it| (it.symbol, function::write(&program, &it))));
    let mut file = File::new(&program);
    for (symbol, written) in written.into_iter().filter(|(symbol, _)| is_wanted(*symbol)) {
        file.function(symbol, written);
    }
    file.finish()
}

/// Tidies the bodies in parallel, and adds those that it refuses to `written`. Inference must see
/// them one at a time and in order, so each thread hands it whatever is next as it goes.
fn prepare<'a>(
    unit: &'a Unit,
    bodies: Vec<(Symbol, Body)>,
    written: &mut BTreeMap<Symbol, Result<Written, String>>,
) -> (Vec<Procedure>, Inference<'a>) {
    let mut inference = Inference::new(unit, bodies.iter().map(|(symbol, _)| *symbol));
    let (mut procedures, mut waiting, mut next) = (Vec::new(), BTreeMap::new(), 0);
    let hand_over =
        Mutex::new(|index: usize, symbol: Symbol, tidied: Result<Procedure, String>| {
            waiting.insert(index, (symbol, tidied));
            while let Some((symbol, tidied)) = waiting.remove(&next) {
                next += 1;
                match tidied {
                    Ok(procedure) => inference.gather(procedures.push_mut(procedure)),
                    Err(reason) => _ = written.insert(symbol, Err(reason)),
                }
            }
        });
    bodies.into_iter().enumerate().par_bridge().for_each(|(index, (symbol, mut body))| {
        let tidied =
            tidy::tidy(&mut body.function, unit).map(|()| Procedure::new(symbol, body, unit));
        hand_over.lock().expect("no thread has panicked")(index, symbol, tidied);
    });
    inference.finish();
    (procedures, inference)
}
