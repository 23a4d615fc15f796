//! Algebraic rules, which `gvn` applies to each instruction as it reaches it.
//!
//! A rule on integers is written once, with the `i32` operator standing for both widths. No rule
//! drops an operand's effects, since operands are separate instructions; and none touches float
//! arithmetic, where few identities hold.

mod addresses;
mod arithmetic;
mod comparisons;
mod conditions;
mod conversions;
mod facts;
mod guards;
mod interval;
mod widths;
mod words;

use crate::Target;
pub(crate) use facts::Facts;
use interval::Interval;
use phial_ir::{Block, Function, Imm, Inst, Op, Type, Value, eval};
pub use widths::{narrow, sized};

/// A chain of rewrites of one instruction stops after this many.
const MAX_STEPS: usize = 8;

/// What the rules made of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Unchanged,
    /// It is now another instruction.
    Rewritten,
    /// It equals an existing value.
    Equals(Value),
}

/// The shape of an operand, as the rules match it. Integer operators appear in their `i32` form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    /// An integer constant, sign-extended.
    Int(i64),
    Unary(Op, Value),
    /// An operator whose second operand is an integer constant, sign-extended.
    WithInt(Op, Value, i64),
    Binary(Op, Value, Value),
    Other,
}

/// Rewrites one instruction, putting any new operands into `output` before it.
pub(crate) struct Rewriter<'a> {
    f: &'a mut Function,
    facts: &'a mut Facts,
    target: Target,
    block: Block,
    output: &'a mut Vec<Value>,
    /// The instruction being rewritten, and the type of its first operand.
    value: Value,
    ty: Type,
}

impl<'a> Rewriter<'a> {
    #[inline]
    pub fn new(
        f: &'a mut Function,
        facts: &'a mut Facts,
        target: Target,
        block: Block,
        output: &'a mut Vec<Value>,
    ) -> Self {
        Rewriter { f, facts, target, block, output, value: Value::from_u32(0), ty: Type::VOID }
    }

    /// Applies rules to `value` until none fits.
    #[inline(always)]
    pub fn simplify(&mut self, value: Value) -> Outcome {
        let mut outcome = Outcome::Unchanged;
        for _ in 0..MAX_STEPS {
            let Some(&first) = self.f.args(value).first() else { break };
            (self.value, self.ty) = (value, self.f[first].ty);
            match self.step() {
                None => break,
                Some(Outcome::Equals(other)) => return Outcome::Equals(other),
                Some(_) => outcome = Outcome::Rewritten,
            }
        }
        outcome
    }

    #[inline(always)]
    fn step(&mut self) -> Option<Outcome> {
        let op = self.f[self.value].op;
        match (op, self.f.args(self.value)) {
            (Op::Call, _) => None,
            (Op::Copy, &[x]) => self.is(x),
            (Op::Branch, &[condition]) => self.branch(condition),
            (Op::Switch, &[selector]) => self.switch(selector),
            _ if op.info().imm == Imm::MemArg => self.address().or_else(|| self.store(op)),
            (Op::Select, &[a, b, condition]) => self.select(a, b, condition),
            (_, &[x]) => match self.f.number(x).and_then(|bits| eval::fold(op, &[bits])) {
                Some(bits) => self.constant(bits as i64),
                None if narrow(op) == Op::I32Eqz => self.is_zero(x),
                None => self.conversion(op, x),
            },
            (_, &[x, y]) => self.binary(op, x, y),
            _ => None,
        }
    }

    fn binary(&mut self, op: Op, x: Value, y: Value) -> Option<Outcome> {
        let info = op.info();
        match (self.f.number(x), self.f.number(y), info.swapped) {
            (Some(a), Some(b), _) => self.constant(eval::fold(op, &[a, b])? as i64),
            _ if !self.ty.is_int() || !info.result.is_int() => None,
            _ if self.target.text && words::has_own_rules(op) => self.word(op, x, y),
            // Constants go on the right, where the other rules look for them.
            (Some(_), None, Some(swapped)) => self.exactly(swapped, &[y, x]),
            _ if info.negated.is_some() => self.comparison(narrow(op), x, y),
            _ => self.arithmetic(narrow(op), x, y),
        }
    }

    #[inline]
    fn int(&self, value: Value) -> Option<i64> {
        match self.f[value].op {
            Op::I32Const => Some(i64::from(self.f[value].imm as i32)),
            Op::I64Const => Some(self.f[value].imm as i64),
            _ => None,
        }
    }

    #[inline]
    fn shape(&self, value: Value) -> Shape {
        let op = narrow(self.f[value].op);
        match *self.f.args(value) {
            // The operands of a phi may not have been visited.
            _ if op == Op::Phi => Shape::Other,
            [] => self.int(value).map_or(Shape::Other, Shape::Int),
            [x] => Shape::Unary(op, x),
            [x, y] => self.int(y).map_or(Shape::Binary(op, x, y), |c| Shape::WithInt(op, x, c)),
            _ => Shape::Other,
        }
    }

    /// The bits of an integer that may be set.
    fn ones(&self, value: Value) -> u64 {
        self.facts.ones(self.f, value)
    }

    /// The values that an integer can have here.
    #[inline]
    fn interval(&self, value: Value) -> Interval {
        let direct = |value| {
            let by_bits = Interval::new(0, self.ones(value), facts::all_bits(self.f[value].ty));
            let guarded = self.facts.guards.interval(value);
            guarded.and_then(|guarded| guarded.intersect(by_bits)).unwrap_or(by_bits)
        };
        let moved = match self.shape(value) {
            Shape::WithInt(Op::I32Add, x, c) => direct(x).shifted(c as u64),
            Shape::WithInt(Op::I32Sub, x, c) => direct(x).shifted(c.wrapping_neg() as u64),
            _ => return direct(value),
        };
        direct(value).intersect(moved).unwrap_or(moved)
    }

    /// The outcome of the `i32` form of a comparison with a constant, if it is certain here.
    #[inline]
    fn decide(&self, op: Op, x: Value, c: u64) -> Option<bool> {
        let (interval, mask) = (self.interval(x), facts::all_bits(self.f[x].ty));
        let may = |op| {
            Interval::satisfying(op, c, mask).and_then(|set| interval.intersect(set)).is_some()
        };
        let (holds, fails) = (may(op), may(op.info().negated?));
        (holds != fails).then_some(holds)
    }

    /// Whether this instruction is the only user of `value`.
    fn once(&self, value: Value) -> bool {
        self.facts.used_once(value)
    }

    /// The width of the first operand.
    fn width(&self) -> i64 {
        if self.ty == Type::I32 { 32 } else { 64 }
    }

    /// A sign-extended constant as the unsigned bits of the first operand's type.
    fn unsigned(&self, c: i64) -> u64 {
        c as u64 & facts::all_bits(self.ty)
    }

    /// Appends a new operand.
    fn make(&mut self, inst: Inst, args: &[Value]) -> Value {
        let value = self.f.make(inst, args);
        self.facts.add(self.f, value);
        self.output.push(value);
        value
    }

    /// Appends `op` at the width of its first operand.
    fn make_op(&mut self, op: Op, args: &[Value]) -> Value {
        self.make(Inst::plain(sized(op, self.f[args[0]].ty)), args)
    }

    /// Appends a constant of the first operand's type.
    fn make_int(&mut self, c: i64) -> Value {
        self.make(Inst::number(self.ty, c as u64), &[])
    }

    /// The instruction equals `other`.
    fn is(&self, other: Value) -> Option<Outcome> {
        Some(Outcome::Equals(other))
    }

    /// The instruction becomes `inst`.
    fn becomes(&mut self, inst: Inst, args: &[Value]) -> Option<Outcome> {
        if self.target.text && !words::may_become(self.f[self.value].op, inst.op) {
            return None;
        }
        self.facts.move_uses(self.f, self.value, args);
        self.f.replace(self.value, inst, args);
        Some(Outcome::Rewritten)
    }

    /// The instruction keeps its operator and gets other operands.
    fn with_args(&mut self, args: &[Value]) -> Option<Outcome> {
        self.becomes(self.f[self.value], args)
    }

    /// The instruction becomes a constant of its own type.
    fn constant(&mut self, c: i64) -> Option<Outcome> {
        self.becomes(Inst::number(self.f[self.value].ty, c as u64), &[])
    }

    /// The instruction becomes `op` itself.
    fn exactly(&mut self, op: Op, args: &[Value]) -> Option<Outcome> {
        self.becomes(Inst::plain(op), args)
    }

    /// The instruction becomes `op` at the width of its new first operand.
    fn op(&mut self, op: Op, args: &[Value]) -> Option<Outcome> {
        self.exactly(sized(op, self.f[args[0]].ty), args)
    }

    /// The same, with a constant as the second operand.
    fn op_int(&mut self, op: Op, x: Value, c: i64) -> Option<Outcome> {
        let c = self.make(Inst::number(self.f[x].ty, c as u64), &[]);
        self.op(op, &[x, c])
    }
}

#[cfg(test)]
mod tests;
