//! Rules for integer comparisons.

use super::Shape::*;
use super::{Outcome, Rewriter};
use phial_ir::Op::{self, *};
use phial_ir::{Type, Value};

impl Rewriter<'_> {
    pub(super) fn comparison(&mut self, op: Op, x: Value, y: Value) -> Option<Outcome> {
        if x == y {
            return self.constant(matches!(op, I32Eq | I32LeS | I32LeU | I32GeS | I32GeU).into());
        }
        let Some(c) = self.int(y) else {
            if let Some(holds) = self.facts.guards.decide(op, x, y) {
                return self.constant(holds.into());
            }
            return match (self.shape(x), self.shape(y)) {
                (Unary(I64ExtendI32U, a), Unary(I64ExtendI32U, b)) => {
                    self.op(unsigned(op), &[a, b])
                }
                (Unary(I64ExtendI32S, a), Unary(I64ExtendI32S, b)) => self.op(op, &[a, b]),
                _ => None,
            };
        };
        let (bits, ones, once) = (self.unsigned(c), self.ones(x), self.once(x));
        let boolean = ones == 1 && self.ty == Type::I32;
        match (op, c, self.shape(x)) {
            _ if let Some(holds) = self.decide(op, x, bits) => self.constant(holds.into()),
            (I32Eq | I32LeU, 0, _) | (I32LtU, 1, _) => self.op(I32Eqz, &[x]),
            (I32GtU, 0, _) | (I32GeU, 1, _) => self.op_int(I32Ne, x, 0),
            (I32Ne, 0, _) | (I32Eq, 1, _) if boolean => self.is(x),
            (I32Ne, 1, _) if ones == 1 => self.op(I32Eqz, &[x]),
            (I32Eq | I32Ne, ..) if bits & !ones != 0 => self.constant((op == I32Ne).into()),
            _ if op != unsigned(op) && c >= 0 && ones >> (self.width() - 1) == 0 => {
                self.op(unsigned(op), &[x, y])
            }
            (I32Eq | I32Ne, _, WithInt(I32Add, a, d)) if once => {
                self.op_int(op, a, c.wrapping_sub(d))
            }
            (I32Eq | I32Ne, _, WithInt(I32Sub, a, d)) if once => {
                self.op_int(op, a, c.wrapping_add(d))
            }
            (I32Eq | I32Ne, _, WithInt(I32Xor, a, d)) if once => self.op_int(op, a, c ^ d),
            (I32Ne, 0, Binary(I32Sub | I32Xor, a, b)) if once => self.op(op, &[a, b]),
            (_, 0..=0xffff_ffff, Unary(I64ExtendI32U, a)) if once => {
                self.op_int(unsigned(op), a, c)
            }
            (_, -0x8000_0000..=0x7fff_ffff, Unary(I64ExtendI32S, a)) if once => {
                self.op_int(op, a, c)
            }
            _ => None,
        }
    }

    /// Rules for `eqz x`.
    pub(super) fn is_zero(&mut self, x: Value) -> Option<Outcome> {
        let once = self.once(x);
        match self.shape(x) {
            _ if let Some(holds) = self.decide(I32Eq, x, 0) => self.constant(holds.into()),
            Unary(I32Eqz, a) if self.f[a].ty == Type::I32 && self.ones(a) == 1 => self.is(a),
            Unary(I64ExtendI32U | I64ExtendI32S, a) => self.op(I32Eqz, &[a]),
            Unary(I32WrapI64, a) if self.ones(a) >> 32 == 0 => self.op(I32Eqz, &[a]),
            Unary(I32Eqz, a) if let Unary(I32Eqz, _) = self.shape(a) => self.is(a),
            Binary(I32Sub | I32Xor, a, b) if once => self.op(I32Eq, &[a, b]),
            WithInt(I32Sub | I32Xor, a, c) if once => self.op_int(I32Eq, a, c),
            WithInt(I32Add, a, c) if once => self.op_int(I32Eq, a, c.wrapping_neg()),
            WithInt(I32Ne, a, 0) => self.op(I32Eqz, &[a]),
            _ if once
                && let (Some(negated), &[a, b]) = (self.f[x].op.info().negated, self.f.args(x)) =>
            {
                self.exactly(negated, &[a, b])
            }
            _ => None,
        }
    }
}

/// The comparison that agrees with `op` on operands that are not negative.
fn unsigned(op: Op) -> Op {
    match op {
        I32LtS => I32LtU,
        I32LeS => I32LeU,
        I32GtS => I32GtU,
        I32GeS => I32GeU,
        _ => op,
    }
}
