//! From statements to IR with variables.

mod boundary;
mod expression;
mod labels;
mod phis;

use crate::error::{Error, Span, count, distance, nearest};
use crate::syntax::{Body, Expr, Label, Node, Statement, Syntax};
use crate::versions::{is_versioned, split};
use crate::{Exit, Names, Procedure, Program};
use labels::Labels;
use phial_ir::{Block, Builder, Inst, Op, PrimaryMap, Type, Value, Var};
use phis::{Operands, PendingPhi};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// What all the functions of a program share.
struct Globals<'a> {
    /// The number and the count of parameters of each function.
    functions: FxHashMap<&'a str, (usize, usize)>,
    arrays: FxHashMap<&'a str, usize>,
}

struct Variable<'a> {
    name: &'a str,
    /// How many statements assign to it.
    assignments: u32,
}

struct Lowering<'a, 's> {
    syntax: &'s Syntax<'a>,
    globals: &'s mut Globals<'a>,
    b: Builder,
    /// Whether the current block still lacks its terminator.
    is_open: bool,
    /// Whether the current block holds nothing but phis so far.
    takes_phis: bool,
    variables: PrimaryMap<Var, Variable<'a>>,
    by_name: FxHashMap<&'a str, Var>,
    labels: Labels<'a>,
    phis: Vec<PendingPhi<'a, 's>>,
    /// The branches whose successor 0 is the fall-through.
    inverted: Vec<Value>,
    /// The instructions of each `gamma` and `eta`.
    gates: Vec<Range<usize>>,
    exits: Vec<Exit>,
    /// The exits whose values the text leaves unsaid.
    implicit_exits: Vec<Value>,
}

pub(crate) fn lower(syntax: &Syntax<'_>) -> Result<Program, Error> {
    let mut globals = Globals { functions: FxHashMap::default(), arrays: FxHashMap::default() };
    for (number, body) in syntax.bodies.iter().enumerate() {
        if let Some(name) = body.name
            && globals.functions.insert(name.text, (number, body.params.len())).is_some()
        {
            return Err(name.span.error(format!("the function `{}` is defined twice", name.text)));
        }
    }
    let procedures = syntax.bodies.iter().map(|body| lower_body(syntax, &mut globals, body));
    let mut procedures: Vec<Procedure> = procedures.collect::<Result<_, _>>()?;
    // A run names the inputs of all functions at once, so `x` in one must not become the `x1` of another.
    let inputs = procedures.iter().flat_map(|procedure| &procedure.inputs[procedure.declared..]);
    let numbered = inputs.filter(|name| split(name).1 == Some(1));
    let stems: FxHashSet<String> = numbered.map(|name| split(name).0.into()).collect();
    procedures
        .iter_mut()
        .for_each(|procedure| procedure.names.avoid_stems(&procedure.inputs, &stems));
    let mut arrays = vec![String::new(); globals.arrays.len()];
    globals.arrays.iter().for_each(|(&name, &number)| arrays[number] = name.into());
    Ok(Program {
        procedures,
        arrays,
        symbols: Vec::new(),
        calls_its_own: true,
        edge_input: syntax.edge_input,
    })
}

fn lower_body<'a>(
    syntax: &Syntax<'a>,
    globals: &mut Globals<'a>,
    body: &Body<'a>,
) -> Result<Procedure, Error> {
    let is_fragment = body.name.is_none() && !body.returns();
    let mut b = Builder::new(&[], if is_fragment { &[] } else { &[Type::I64] });
    let labels = Labels::new(&mut b, body, is_fragment && globals.functions.is_empty())?;
    let mut lowering = Lowering {
        syntax,
        globals,
        b,
        is_open: true,
        takes_phis: true,
        variables: PrimaryMap::new(),
        by_name: FxHashMap::default(),
        labels,
        phis: Vec::new(),
        inverted: Vec::new(),
        gates: Vec::new(),
        exits: Vec::new(),
        implicit_exits: Vec::new(),
    };
    for param in &body.params {
        if lowering.by_name.contains_key(param.text) {
            return Err(param.span.error(format!("two parameters are called `{}`", param.text)));
        }
        lowering.variable(param.text);
    }
    for (i, (statement, span)) in body.statements.iter().enumerate() {
        lowering.statement(statement, *span, body.statements.get(i + 1).map(|next| &next.0))?;
    }
    lowering.b.origin = 0;
    match (lowering.is_open, is_fragment) {
        (true, true) => lowering.implicit_exit(None),
        (true, false) => lowering.ret(None)?,
        (false, _) => {}
    }

    let Lowering { b, variables, labels, phis, inverted, gates, mut exits, implicit_exits, .. } =
        lowering;
    let mut f = b.finish();
    phis::complete(&mut f, phis, &inverted, &labels.written)?;
    let assigned = || variables.values().filter(|variable| variable.assignments > 0);
    let looks_like_ssa = assigned().map(|variable| variable.assignments).max() == Some(1)
        && (assigned().all(|variable| is_versioned(variable.name))
            || body.has(|s| matches!(s, Statement::Phi(..) | Statement::Gate(..))));
    let gates = if looks_like_ssa { &gates[..] } else { &[] };
    let inputs = boundary::find_inputs(&f, &variables, body.params.len(), gates);
    let is_ssa = looks_like_ssa && inputs.iter().all(|&var| variables[var].assignments == 0);
    boundary::complete_exits(&mut f, &variables, &implicit_exits, &mut exits, is_ssa, body)?;
    boundary::add_params(&mut f, &inputs);

    let mut names = Names::new(variables.values().map(|variable| variable.name), is_ssa);
    names.set_labels(&labels.written, exits.iter().filter_map(|exit| exit.label.as_deref()));
    names.name_blocks(&mut f);
    Ok(Procedure {
        name: body.name.map(|name| name.text.into()),
        body: f,
        names,
        inputs: inputs.iter().map(|&var| variables[var].name.into()).collect(),
        declared: body.params.len(),
        exits,
        ..Procedure::default()
    })
}

impl<'a, 's> Lowering<'a, 's> {
    fn statement(
        &mut self,
        statement: &'s Statement<'a>,
        span: Span,
        next: Option<&Statement<'a>>,
    ) -> Result<(), Error> {
        match statement {
            &Statement::Label(label) => {
                self.place(label);
                return Ok(());
            }
            // What a structured statement adds after a jump is not the author's dead code.
            Statement::Goto(Label::After(_) | Label::Head(_)) if !self.is_open => return Ok(()),
            _ if !self.is_open => {
                let unreachable = self.b.block();
                self.start(unreachable);
            }
            _ => {}
        }
        self.locate(span);
        match *statement {
            Statement::Label(_) => unreachable!("it was placed"),
            Statement::Goto(label) => match self.labels.block(label, span)? {
                Ok(block) => self.jump(block),
                Err(exit) => self.implicit_exit(Some(exit)),
            },
            Statement::Branch { condition, when, target } => {
                return self.branch(condition, when, target, span, next);
            }
            Statement::Phi(name, ref operands, ref edges) => {
                if !self.takes_phis {
                    return Err(span.error("a phi must come first in its block"));
                }
                let operands = operands.iter().map(|&expr| self.phi_operand(expr)).collect();
                let phi = self.pending_phi(Operands::Written(operands, edges, span));
                self.assign(name, phi);
                return Ok(());
            }
            Statement::Assign(name, expr) | Statement::Gate(name, expr) => {
                let first = self.b.func().value_count();
                let mut value = self.value(expr, None)?;
                if self.b.func()[value].op == Op::GetVar {
                    value = self.b.op(Op::Copy, &[value]);
                }
                self.assign(name, value);
                if matches!(statement, Statement::Gate(..)) {
                    self.gates.push(first..self.b.func().value_count());
                }
            }
            Statement::Store { array, index, value } => {
                let index = self.value(index, None)?;
                let value = self.value(value, Some(index))?;
                let array = self.array(array);
                self.b.inst(Inst::new(Op::WordStore, Type::VOID, array), &[index, value]);
            }
            Statement::Print(expr) => {
                let value = self.value(expr, None)?;
                self.b.op(Op::Print, &[value]);
            }
            Statement::Evaluate(expr) => drop(self.value(expr, None)?),
            Statement::Return(expr) => self.ret(expr)?,
            Statement::Yield(label, ref values) => self.explicit_exit(label, values, span)?,
        }
        self.takes_phis = false;
        Ok(())
    }

    fn branch(
        &mut self,
        condition: Expr,
        when: bool,
        target: Label<'a>,
        span: Span,
        next: Option<&Statement<'a>>,
    ) -> Result<(), Error> {
        let target = self.labels.block(target, span)?;
        let taken = target.unwrap_or_else(|_| self.b.block());
        let following = match next {
            Some(&Statement::Label(label)) => self.labels.block(label, span)?.ok(),
            _ => None,
        };
        let onward = following.unwrap_or_else(|| self.b.block());
        self.test(condition, when, taken, onward)?;
        if let Err(exit) = target {
            self.start(taken);
            self.implicit_exit(Some(exit));
        }
        if following.is_none() {
            self.start(onward);
        }
        Ok(())
    }

    fn place(&mut self, label: Label<'a>) {
        if let Some(block) = self.labels.started_by(label).filter(|&block| block != Block::ENTRY) {
            if self.is_open {
                self.jump(block);
            }
            self.start(block);
        }
    }

    fn start(&mut self, block: Block) {
        self.b.start(block);
        (self.is_open, self.takes_phis) = (true, true);
    }

    fn jump(&mut self, block: Block) {
        self.b.jump(block);
        self.is_open = false;
    }

    fn ret(&mut self, expr: Option<Expr>) -> Result<(), Error> {
        let value = match expr {
            Some(expr) => self.value(expr, None)?,
            None => self.b.constant(Type::I64, 0),
        };
        self.b.ret(&[value]);
        self.is_open = false;
        Ok(())
    }

    fn exit(&mut self, label: Option<&str>, yields: Vec<String>, values: &[Value]) -> Value {
        let exit = self.b.inst(Inst::new(Op::Exit, Type::VOID, self.exits.len() as u64), values);
        self.exits.push(Exit { label: label.map(String::from), yields, is_explicit: true });
        self.is_open = false;
        exit
    }

    fn implicit_exit(&mut self, label: Option<&str>) {
        let exit = self.exit(label, Vec::new(), &[]);
        self.implicit_exits.push(exit);
    }

    fn explicit_exit(
        &mut self,
        label: Option<&'a str>,
        yields: &[(&'a str, Expr)],
        span: Span,
    ) -> Result<(), Error> {
        if !self.b.func().results.is_empty() {
            return Err(span.error("only a fragment can `yield`").help("use `return` here"));
        }
        if label.is_some_and(|label| self.labels.started_by(Label::Written(label)).is_some()) {
            return Err(span.error("a jump to a label of this fragment cannot `yield`"));
        }
        let values = yields.iter().map(|&(_, expr)| self.value(expr, None));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        self.exit(label, yields.iter().map(|&(name, _)| name.into()).collect(), &values);
        Ok(())
    }

    fn phi_operand(&mut self, expr: Expr) -> phis::Operand {
        match self.syntax.nodes[expr].0 {
            Node::Variable(name) => phis::Operand::Variable(self.variable(name)),
            Node::Number(bits) => phis::Operand::Number(bits),
            _ => unreachable!("the parser allows no other operand"),
        }
    }

    /// A phi for the current block, which gets its operands once every edge is known.
    fn pending_phi(&mut self, operands: Operands<'a, 's>) -> Value {
        let (block, origin) = (self.b.current(), self.b.origin);
        let f = self.b.func_mut();
        let phi = f.make(Inst::new(Op::Phi, Type::I64, 0), &[]);
        f.origins[phi] = origin;
        // Blocks are renumbered at the end, and this finds the phi's again.
        let anchor = f.make(Inst::plain(Op::Nop), &[]);
        f[block].insts.push(anchor);
        self.phis.push(PendingPhi { phi, anchor, operands });
        phi
    }

    fn assign(&mut self, name: &'a str, value: Value) {
        let var = self.variable(name);
        self.variables[var].assignments += 1;
        self.b.set(var, value);
    }

    fn variable(&mut self, name: &'a str) -> Var {
        *self.by_name.entry(name).or_insert_with(|| {
            self.variables.push(Variable { name, assignments: 0 });
            self.b.variable(Type::I64)
        })
    }

    fn array(&mut self, name: &'a str) -> u64 {
        let next = self.globals.arrays.len();
        *self.globals.arrays.entry(name).or_insert(next) as u64
    }

    fn callee(&self, name: &str, args: usize, span: Span) -> Result<u64, Error> {
        let Some(&(number, params)) = self.globals.functions.get(name) else {
            let known = self.syntax.bodies.iter().filter_map(|body| Some(body.name?.text));
            let close = ["print", "phi"].into_iter().filter(|word| distance(name, word) <= 2);
            let meant = nearest(name, known.chain(close));
            return Err(span.error(format!("there is no function `{name}`")).suggest(meant));
        };
        if args != params {
            let takes = count(params, "argument");
            return Err(span.error(format!("`{name}` takes {takes}, not {args}")));
        }
        Ok(number as u64)
    }

    /// Gives the next instructions their origin: the offset of `span`, counted from 1.
    fn locate(&mut self, span: Span) {
        self.b.origin = span.start + 1;
    }
}
