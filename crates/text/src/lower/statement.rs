//! Lowering each statement, and keeping track of the block that is open.

use super::phis::{self, Operands, PendingPhi};
use super::{Lowering, Variable};
use crate::Exit;
use crate::error::{Error, Span, count, distance, nearest};
use crate::syntax::{Expr, Label, Node, Statement};
use phial_ir::{Block, Inst, Op, Type, Value, Var};

impl<'a, 's> Lowering<'a, 's> {
    pub(super) fn statement(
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

    pub(super) fn start(&mut self, block: Block) {
        self.b.start(block);
        (self.is_open, self.takes_phis) = (true, true);
    }

    pub(super) fn jump(&mut self, block: Block) {
        self.b.jump(block);
        self.is_open = false;
    }

    pub(super) fn ret(&mut self, expr: Option<Expr>) -> Result<(), Error> {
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

    pub(super) fn implicit_exit(&mut self, label: Option<&str>) {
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
    pub(super) fn pending_phi(&mut self, operands: Operands<'a, 's>) -> Value {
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

    pub(super) fn variable(&mut self, name: &'a str) -> Var {
        *self.by_name.entry(name).or_insert_with(|| {
            self.variables.push(Variable { name, assignments: 0 });
            self.b.variable(Type::I64)
        })
    }

    pub(super) fn array(&mut self, name: &'a str) -> u64 {
        let next = self.globals.arrays.len();
        *self.globals.arrays.entry(name).or_insert(next) as u64
    }

    pub(super) fn callee(&self, name: &str, args: usize, span: Span) -> Result<u64, Error> {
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
    pub(super) fn locate(&mut self, span: Span) {
        self.b.origin = span.start + 1;
    }
}
