//! The text of one statement.
//!
//! An operator that the text has no notation for, such as most of Wasm's, is written like a call.

use crate::{Listing, Name, operators};
use phial_ir::analysis::{Arm, Gamma, Gate};
use phial_ir::{Block, Inst, Op, Type, Value};

/// A line of a listing.
#[derive(Clone, Debug)]
pub struct Line {
    /// The instruction that it shows.
    pub value: Value,
    /// The statement.
    pub text: String,
}

/// The most operands that a statement is quoted with.
const QUOTED_OPERANDS: usize = 16;

fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

impl Listing<'_> {
    /// The lines of a block. A jump to the next block has none.
    pub fn lines(&self, block: Block) -> Vec<Line> {
        let mut lines = self.body_lines(block);
        let value = self.f.terminator(block);
        lines.extend(self.jumps(block).into_iter().map(|text| Line { value, text }));
        lines
    }

    /// The lines of a block before its terminator.
    pub(crate) fn body_lines(&self, block: Block) -> Vec<Line> {
        let mut lines = Vec::new();
        for value in self.statements(block).filter(|&value| !self.f[value].op.is_terminator()) {
            let text = match self.procedure.gates.as_ref().and_then(|gates| gates.get(&value)) {
                Some(gate) => self.assignment(value, self.gate(value, block, gate, &mut lines)),
                None => self.statement(value, block),
            };
            lines.push(Line { value, text });
        }
        lines
    }

    /// The statement of an instruction of `block`, on one line.
    pub fn statement(&self, value: Value, block: Block) -> String {
        let (f, inst) = (self.f, &self.f[value]);
        match inst.op {
            Op::Jump => self.goto(block, 0),
            op if op.is_terminator() => self.jumps(block).join("; "),
            Op::Phi if f.args(value).len() > 1 => {
                let mut edges: Vec<_> = f.preds(block).iter().zip(f.args(value)).collect();
                edges.sort_by_key(|(edge, _)| (edge.block, edge.index));
                let operands = commas(edges.iter().map(|&(_, &arg)| self.operand(arg)));
                self.assignment(value, format!("phi({operands})"))
            }
            _ => self.assignment(value, self.expression(value)),
        }
    }

    /// The same, without its operands if they are many. Whatever names a statement once for each of
    /// its operands would else grow with their square.
    pub fn quotation(&self, value: Value, block: Block) -> String {
        let inst = &self.f[value];
        if self.f.args(value).len() <= QUOTED_OPERANDS {
            return self.statement(value, block);
        }
        let short = match (inst.op, self.callee(inst)) {
            (Op::Exit, _) => format!("{}yield ...", self.way_out(value)),
            (_, Some(name)) => format!("{name}(...)"),
            (op, None) => format!("{op}(...)"),
        };
        self.assignment(value, short)
    }

    /// The name of the function that an instruction calls, if that is known.
    fn callee(&self, inst: &Inst) -> Option<&str> {
        match inst.op {
            Op::Call if self.program.calls_its_own => {
                Some(self.program.procedures[inst.imm as usize].title())
            }
            Op::Call => self.program.symbols.get(inst.index() as usize).map(String::as_str),
            _ => None,
        }
    }

    fn assignment(&self, value: Value, expression: String) -> String {
        match self.holder(value) {
            Some(name) => [self.spelling(name), " = ", &expression].concat(),
            None => expression,
        }
    }

    /// A value as an operand: its name, or what is written in its place.
    pub fn operand(&self, value: Value) -> String {
        match self.holder(value) {
            Some(name) => self.spelling(name).into(),
            None => self.expression(value),
        }
    }

    /// The names that a statement reads, in order.
    pub fn uses(&self, value: Value) -> Vec<Name> {
        if self.f[value].op == Op::GetVar {
            return vec![self.name_of(self.f[value].variable())];
        }
        let read = |arg: &Value| match self.holder(*arg) {
            Some(name) => vec![name],
            None => self.f.args(*arg).iter().filter_map(|&inner| self.holder(inner)).collect(),
        };
        self.f.args(value).iter().flat_map(read).collect()
    }

    /// What an instruction that is not a phi of several operands computes.
    pub fn expression(&self, value: Value) -> String {
        let (f, inst) = (self.f, &self.f[value]);
        let arg = |i: usize| self.operand(f.args(value)[i]);
        let args = || commas((0..f.args(value).len()).map(arg));
        let is = |i: usize, bits| f.is_literal(f.args(value)[i]) && f[f.args(value)[i]].imm == bits;
        let is_name = |i: usize| !f.is_literal(f.args(value)[i]);
        let array = || &self.program.arrays[inst.imm as usize];
        match (inst.op, operators::symbol(inst.op)) {
            (op, _) if op.is_number() => number(inst.ty, inst.imm),
            (Op::Copy | Op::SetVar | Op::Phi, _) => arg(0),
            (Op::GetVar, _) => self.spelling(self.name_of(inst.variable())).into(),
            (Op::I64Sub, _) if is(0, 0) && is_name(1) => format!("-{}", arg(1)),
            (Op::I64Xor, _) if is(1, u64::MAX) && is_name(0) => format!("~{}", arg(0)),
            (_, Some(symbol)) => [&arg(0), symbol, &arg(1)].join(" "),
            (Op::WordLoad, _) => format!("{}[{}]", array(), arg(0)),
            (Op::WordStore, _) => format!("{}[{}] = {}", array(), arg(0), arg(1)),
            _ if let Some(name) = self.callee(inst) => format!("{name}({})", args()),
            (Op::Address, _)
                if let Some(name) = self.program.symbols.get(inst.index() as usize) =>
            {
                match inst.second_index() as i32 {
                    0 => format!("&{name}"),
                    offset => format!("&{name} + {offset}"),
                }
            }
            (Op::Return, _) => format!("return {}", args()).trim_end().into(),
            _ => match f.display_operator(value).to_string().split_once(' ') {
                Some((name, "offset=0")) => format!("{name}({})", args()),
                Some((name, immediate)) => format!("{name}<{immediate}>({})", args()),
                None => format!("{}({})", inst.op, args()),
            },
        }
    }

    /// The statements that end a block.
    fn jumps(&self, block: Block) -> Vec<String> {
        let (value, succs) = (self.f.terminator(block), self.f.succs(block));
        let is_next = |i: usize| succs[i].block == block.next();
        let branch = |i| format!("if ({}) {}", self.condition(block, i), self.goto(block, i));
        match self.f[value].op {
            Op::Jump if is_next(0) => vec![],
            Op::Jump => vec![self.goto(block, 0)],
            Op::Branch if is_next(0) || is_next(1) => vec![branch(self.taken_successor(block))],
            Op::Branch => vec![branch(0), self.goto(block, 1)],
            Op::Exit => vec![self.exit(value)],
            _ if succs.is_empty() => vec![self.expression(value)],
            _ => {
                let targets = commas(succs.iter().map(|edge| self.label(edge.block).into()));
                vec![format!("{} goto {targets}", self.expression(value))]
            }
        }
    }

    /// The successor that a branch is written to jump to when its condition is true.
    pub fn taken_successor(&self, block: Block) -> usize {
        let is_next = |i: usize| self.f.succs(block)[i].block == block.next();
        usize::from(is_next(0) && !is_next(1))
    }

    pub(crate) fn goto(&self, block: Block, successor: usize) -> String {
        format!("goto {}", self.label(self.f.succs(block)[successor].block))
    }

    fn exit(&self, value: Value) -> String {
        let exit = &self.procedure.exits[self.f[value].imm as usize];
        let pair = |(name, &arg): (&String, &Value)| match self.operand(arg) {
            operand if operand == *name => operand,
            operand => format!("{name} = {operand}"),
        };
        let pairs = commas(exit.yields.iter().zip(self.f.args(value)).map(pair));
        format!("{}yield {pairs}", self.way_out(value)).trim_end().into()
    }

    /// What goes before the `yield` of an exit.
    fn way_out(&self, exit: Value) -> String {
        let label = self.procedure.exits[self.f[exit].imm as usize].label.as_ref();
        label.map_or(String::new(), |label| format!("goto {label} "))
    }

    /// What is true when the branch or switch of `block` takes this successor.
    pub fn condition(&self, block: Block, successor: usize) -> String {
        let (f, terminator) = (self.f, self.f.terminator(block));
        let tested = f.args(terminator)[0];
        let negated = f[tested].op.info().negated.filter(|_| self.holder(tested).is_none());
        match (f[terminator].op, successor, negated.and_then(operators::symbol)) {
            (Op::Branch, 0, _) => self.operand(tested),
            (Op::Branch, _, Some(symbol)) => {
                let [a, b] = [0, 1].map(|i| self.operand(f.args(tested)[i]));
                format!("{a} {symbol} {b}")
            }
            (Op::Branch, _, None) => format!("!{}", self.tight(tested)),
            _ => format!("case({}) == {successor}", self.operand(tested)),
        }
    }

    /// An operand that can follow a prefix operator.
    fn tight(&self, value: Value) -> String {
        let is_infix =
            self.holder(value).is_none() && operators::symbol(self.f[value].op).is_some();
        if is_infix { format!("({})", self.operand(value)) } else { self.operand(value) }
    }

    /// The expression for a gated phi. The choices that lead up to it go to `lines`.
    fn gate(&self, phi: Value, block: Block, gate: &Gate, lines: &mut Vec<Line>) -> String {
        match *gate {
            Gate::Same(value) => self.operand(value),
            Gate::Mu(first, next) => format!("mu({}, {})", self.operand(first), self.operand(next)),
            Gate::Eta(value) => {
                let edge = self.f.preds(block)[0];
                format!(
                    "eta({}, {})",
                    self.condition(edge.block, edge.index as usize),
                    self.operand(value)
                )
            }
            Gate::Gamma(ref gammas) => {
                let (last, inner) = gammas.split_last().expect("a gamma makes a choice");
                let mut names = Vec::new();
                for gamma in inner {
                    let name = self.temporary();
                    lines.push(Line {
                        value: phi,
                        text: format!("{name} = {}", self.gamma(gamma, &names)),
                    });
                    names.push(name);
                }
                self.gamma(last, &names)
            }
        }
    }

    fn gamma(&self, gamma: &Gamma, names: &[String]) -> String {
        let arm = |arm: &Option<Arm>| match *arm {
            Some(Arm::Value(value)) => self.operand(value),
            Some(Arm::Gamma(index)) => names[index].clone(),
            None => "_".into(),
        };
        let terminator = self.f.terminator(gamma.block);
        let tested = self.operand(self.f.args(terminator)[0]);
        let arms = commas(gamma.arms.iter().map(arm));
        match self.f[terminator].op {
            Op::Branch => format!("gamma({tested}, {arms})"),
            _ => format!("gamma(case({tested}), {arms})"),
        }
    }
}

/// The number of type `ty` with these bits.
pub fn number(ty: Type, bits: u64) -> String {
    match ty {
        Type::I32 => (bits as i32).to_string(),
        Type::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Type::F64 => format!("{:?}", f64::from_bits(bits)),
        _ => (bits as i64).to_string(),
    }
}
