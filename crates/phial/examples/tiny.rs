//! A compiler for a tiny language, with phial as its middle end.
//!
//! Run it with `cargo run -p phial --example tiny`. Every operator of the language comes before its
//! operands, `n` is the argument, and the result is the last value of `result`.

use phial::ir::analysis::Analyses;
use phial::ir::interpret::{Interpreter, Outcome};
use phial::ir::{Builder, Function, Op, Type, Value, Var};
use phial::text::{Procedure, Program};
use phial::{Schedule, Session};
use std::error::Error;

const SOURCE: &str = "
    set base + 1 2
    set result 1
    while > n 0
        set result * result * base 2
        set n - n 1
    end";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Compiler<'a> {
    words: std::str::SplitWhitespace<'a>,
    b: Builder,
    /// The variables in the order of their making.
    variables: Vec<(&'a str, Var)>,
}

impl<'a> Compiler<'a> {
    fn word(&mut self) -> Result<&'a str> {
        Ok(self.words.next().ok_or("the program ends too early")?)
    }

    /// The front end keeps no versions and places no phi: a variable is just read and written.
    fn variable(&mut self, name: &'a str) -> Var {
        let known = self.variables.iter().find(|(known, _)| *known == name).map(|&(_, var)| var);
        known.unwrap_or_else(|| {
            let var = self.b.variable(Type::I64);
            self.variables.push((name, var));
            var
        })
    }

    fn expression(&mut self) -> Result<Value> {
        let op = match self.word()? {
            "+" => Op::I64Add,
            "-" => Op::I64Sub,
            "*" => Op::I64Mul,
            ">" => Op::WordGt,
            word if let Ok(number) = word.parse() => return Ok(self.b.constant(Type::I64, number)),
            name => {
                let var = self.variable(name);
                return Ok(self.b.get(var));
            }
        };
        let operands = [self.expression()?, self.expression()?];
        Ok(self.b.op(op, &operands))
    }

    /// Compiles statements up to `end`, or to the end of the program.
    fn statements(&mut self) -> Result<()> {
        while let Some(word) = self.words.next().filter(|&word| word != "end") {
            if word == "set" {
                let (name, value) = (self.word()?, self.expression()?);
                let var = self.variable(name);
                self.b.set(var, value);
            } else if word == "while" {
                let [test, body, exit] = [(); 3].map(|()| self.b.block());
                self.b.jump(test);
                self.b.start(test);
                let condition = self.expression()?;
                self.b.branch(condition, body, exit);
                self.b.start(body);
                self.statements()?;
                self.b.jump(test);
                self.b.start(exit);
            } else {
                return Err(format!("`{word}` is not a statement").into());
            }
        }
        Ok(())
    }
}

/// The function, and the names of its variables.
fn compile(source: &str) -> Result<(Function, Vec<&str>)> {
    let b = Builder::new(&[Type::I64], &[Type::I64]);
    let mut compiler = Compiler { words: source.split_whitespace(), b, variables: Vec::new() };
    let [n, result] = ["n", "result"].map(|name| compiler.variable(name));
    compiler.b.set(n, compiler.b.param(0));
    compiler.statements()?;
    let Compiler { mut b, variables, .. } = compiler;
    let value = b.get(result);
    b.ret(&[value]);
    Ok((b.finish(), variables.into_iter().map(|(name, _)| name).collect()))
}

fn main() -> Result<()> {
    let (function, names) = compile(SOURCE)?;
    let passes: Schedule = "sccp,gvn,dce".parse()?;

    let mut optimized = function.clone();
    phial::run_passes(&mut optimized, &passes)?;
    println!("{optimized}");
    let analyses = Analyses::default();
    for header in optimized.blocks().filter(|&block| analyses.loops(&optimized).is_header(block)) {
        println!("{header} heads a loop, with {} phis", optimized[header].phis.len());
    }
    let outcome = Interpreter::new([&optimized]).call(0, &[4])?;
    assert_eq!(outcome, Outcome::Returned(vec![1296]));
    println!("power(4): {outcome:?}\n");

    // A session keeps the names, and prints three-address text.
    let mut session = Session::new(Program::from(Procedure::new("power", function, names)));
    session.run_passes(&passes)?;
    session.allocate_registers(2)?;
    print!("{session}");
    Ok(())
}

#[test]
fn the_program_computes_a_power_of_six() {
    main().unwrap();
}
