//! Rules for branches and selects, which only ask whether their condition is zero.

use super::Shape::*;
use super::{Outcome, Rewriter};
use phial_ir::Op::*;
use phial_ir::{Type, Value};

impl Rewriter<'_> {
    /// A simpler `i32` that decides the same thing, and whether it does so the other way round.
    fn simpler_condition(&self, condition: Value) -> Option<(Value, bool)> {
        let (simpler, inverted) = match self.shape(condition) {
            Unary(I32Eqz, x) => (x, true),
            WithInt(I32Ne, x, 0) => (x, false),
            Unary(I64ExtendI32U, x) => (x, false),
            _ => return None,
        };
        (self.f[simpler].ty == Type::I32).then_some((simpler, inverted))
    }

    pub(super) fn branch(&mut self, condition: Value) -> Option<Outcome> {
        let (condition, inverted) = self.simpler_condition(condition)?;
        if inverted {
            self.f.swap_successors(self.block);
        }
        self.with_args(&[condition])
    }

    pub(super) fn select(&mut self, a: Value, b: Value, condition: Value) -> Option<Outcome> {
        if let Some((condition, inverted)) = self.simpler_condition(condition) {
            return self.with_args(&if inverted { [b, a, condition] } else { [a, b, condition] });
        }
        let narrow = self.ty == Type::I32;
        let boolean = |value| narrow && self.ones(value) <= 1;
        match (self.int(a), self.int(b), self.int(condition)) {
            (.., Some(known)) => self.is(if known != 0 { a } else { b }),
            _ if self.f.same_value(a, b) => self.is(a),
            (_, Some(0), _) if a == condition => self.is(a),
            (Some(1), Some(0), _) if narrow => self.op_int(I32Ne, condition, 0),
            (Some(0), Some(1), _) if narrow => self.op(I32Eqz, &[condition]),
            (_, Some(0), _) if boolean(a) && boolean(condition) => self.op(I32And, &[a, condition]),
            (Some(1), ..) if boolean(b) && boolean(condition) => self.op(I32Or, &[b, condition]),
            _ => None,
        }
    }
}
