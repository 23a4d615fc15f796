//! A generator of programs that run to their end and lean on what an SSA round trip must get right.
//!
//! Every loop has a counter and every call goes to an earlier function, so each program ends.
//! Traps and early exits hang on bits of the imported global `gates`, which the host changes from
//! call to call: most code runs, and sooner or later each way out is taken too.

mod builder;
mod control;
mod echo;
mod exceptions;
mod expression;
mod statement;
mod templates;
mod ty;

use std::fmt::Write;

use fastrand::Rng;

use builder::Builder;
use ty::Ty;

/// Which instructions handle exceptions.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `try_table`, and with it the rest of Wasm 3.0.
    Standard,
    /// `try`, `catch`, `delegate` and `rethrow`, and otherwise what Node 20 runs.
    Legacy,
}

/// Marks a place where an `i32` is on the stack, so that a function's twin can differ there.
const VARIATION: &str = "(;vary;)";

/// A function that later ones may call.
#[derive(Clone)]
struct Callee {
    params: Vec<Ty>,
    results: Vec<Ty>,
    /// For each parameter, the constant that every caller passes, if there is one.
    constants: Vec<Option<String>>,
    /// A bound on the expressions and statements that one call runs.
    cost: usize,
    called: bool,
}

/// What the functions of one program share.
struct Program {
    rng: Rng,
    /// The types in use. One that is listed twice is chosen twice as often.
    types: Vec<Ty>,
    exceptions: Option<Dialect>,
    /// How many of the first functions sit in the table: none or two.
    table_size: usize,
    callees: Vec<Callee>,
    text: String,
}

/// The text of the program for `seed`.
pub fn generate(seed: u64, dialect: Dialect) -> String {
    let mut rng = Rng::with_seed(seed);
    // Leaving features out at random makes the others meet more often.
    let mut types = vec![Ty::I32, Ty::I32, Ty::I32, Ty::I32, Ty::I64];
    for (group, percent) in [
        (&[Ty::F32, Ty::F64][..], 35),
        (&[Ty::V128], 15),
        (&[Ty::Any, Ty::Node, Ty::Solid], if dialect == Dialect::Standard { 30 } else { 0 }),
    ] {
        if rng.u8(..100) < percent {
            types.extend(group);
        }
    }
    let exceptions = (dialect == Dialect::Legacy || rng.u8(..3) == 0).then_some(dialect);
    let table_size = if rng.u8(..4) == 0 { 2 } else { 0 };
    let (callees, text) = (Vec::new(), String::new());
    let mut program = Program { rng, types, exceptions, table_size, callees, text };
    program.declarations();
    program.functions();
    format!("(module\n{})\n", program.text)
}

impl Program {
    fn has(&self, ty: Ty) -> bool {
        self.types.contains(&ty)
    }

    fn any_type(&mut self) -> Ty {
        self.types[self.rng.usize(..self.types.len())]
    }

    fn any_types(&mut self, most: usize) -> Vec<Ty> {
        (0..self.rng.usize(..=most)).map(|_| self.any_type()).collect()
    }

    fn line(&mut self, line: impl std::fmt::Display) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }

    fn declarations(&mut self) {
        self.line(include_str!("prelude.wat"));
        let data: String = (0..48).map(|_| format!("\\{:02x}", self.rng.u8(..))).collect();
        self.line(format!("(data (i32.const 0) \"{data}\")"));
        // More segments, which overlap or leave gaps and hold runs of zeros.
        for _ in 0..self.rng.u8(..4) {
            let [before, between] = [4, 30].map(|most| "\\00".repeat(self.rng.usize(..most)));
            let address = self.rng.u8(..100);
            self.line(format!("(data (i32.const {address}) \"{before}a{between}b{before}\")"));
        }
        let fixed = Ty::I32.constant(&mut self.rng);
        self.line(format!("(global $fixed i32 {fixed})"));
        if self.has(Ty::Solid) {
            self.line(include_str!("references.wat"));
        }
        if self.exceptions.is_some() {
            self.line(include_str!("exceptions.wat"));
        }
        if self.table_size > 0 {
            let export = if self.rng.bool() { "(export \"table\")" } else { "" };
            self.line(format!("(table {export} funcref (elem $f0 $f1 $log_i64))"));
        }
        let mut types = self.types.clone();
        types.dedup();
        for ty in types {
            let (name, value) = (ty.name(), ty.constant(&mut self.rng));
            let visible = !matches!(ty, Ty::F32 | Ty::F64 | Ty::V128);
            let export = if visible { format!("(export \"g_{name}\")") } else { String::new() };
            self.line(format!("(global $g_{name} {export} (mut {ty}) {value})"));
        }
    }

    fn functions(&mut self) {
        for _ in 0..self.table_size {
            self.function(vec![Ty::I32], vec![Ty::I32], 6, false);
        }
        for _ in 0..self.rng.u8(..4) {
            let (params, results) = (self.any_types(4), self.any_types(3));
            let size = [1, 4, 10, 30][self.rng.usize(..4)];
            self.function(params, results, size, false);
        }
        // Only integers cross to the host, as JavaScript cannot keep the bits of a NaN.
        let [params, results] = [5, 2].map(|most| {
            let mut types = self.any_types(most);
            types.retain(|ty| matches!(ty, Ty::I32 | Ty::I64));
            types
        });
        let size = self.rng.usize(20..120);
        self.function(params, results, size, true);
    }

    /// `body` with `shape` at its first few marks, so that twins differ in constants and callees.
    fn twin(&mut self, body: &str, shape: &str) -> String {
        (0..3).fold(body.to_owned(), |body, _| {
            let callee = if self.rng.bool() { "$log_i32" } else { "$note_i32" };
            let variation = shape.replace("<k>", &self.rng.u8(..3).to_string());
            body.replacen(VARIATION, &variation.replace("<f>", callee), 1)
        })
    }

    fn function(&mut self, params: Vec<Ty>, results: Vec<Ty>, size: usize, main: bool) {
        let (body, cost) = Builder::function(self, &params, &results, size, main);
        let head = ty::signature(&params, &results);
        let constant = |ty: &Ty| (self.rng.u8(..5) == 0).then(|| ty.constant(&mut self.rng));
        let constants = params.iter().map(constant).collect();
        let callee = Callee { params, results, constants, cost, called: false };
        let twins = if !main && self.rng.u8(..4) == 0 { self.rng.usize(1..4) } else { 0 };
        let shapes = ["i32.const <k> i32.add", "i32.const <k> call <f>"];
        let shape = shapes[self.rng.usize(..shapes.len())];
        let twins: Vec<_> = (0..twins).map(|_| self.twin(&body, shape)).collect();
        let export = if main { "(export \"main\")" } else { "" };
        for body in [body].into_iter().chain(twins) {
            self.line(format!("(func $f{} {export} {head}\n{body})", self.callees.len()));
            self.callees.push(callee.clone());
        }
    }
}
