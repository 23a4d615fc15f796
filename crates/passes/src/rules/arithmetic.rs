//! Rules for integer arithmetic, bitwise operators and shifts.

use super::Shape::*;
use super::{Outcome, Rewriter};
use phial_ir::Op::{self, *};
use phial_ir::{Effects, Type, Value};

impl Rewriter<'_> {
    pub(super) fn arithmetic(&mut self, op: Op, x: Value, y: Value) -> Option<Outcome> {
        if let Some(c) = self.int(y) {
            return self.with_constant(op, x, c);
        }
        let negation = |shape| match shape {
            Binary(I32Sub, zero, x) if self.int(zero) == Some(0) => Some(x),
            _ => None,
        };
        let (left, right) = (self.shape(x), self.shape(y));
        match (op, left, right) {
            (I32Sub | I32Xor, ..) if x == y => self.constant(0),
            (I32And | I32Or, ..) if x == y => self.is(x),
            (I32Add, ..) if let Some(b) = negation(right) => self.op(I32Sub, &[x, b]),
            (I32Add, ..) if let Some(a) = negation(left) => self.op(I32Sub, &[y, a]),
            (I32Sub, ..) if let Some(b) = negation(right) => self.op(I32Add, &[x, b]),
            (I32Sub, Binary(I32Add, a, b), _) if b == y => self.is(a),
            (I32Sub, Binary(I32Add, a, b), _) if a == y => self.is(b),
            (I32Sub, WithInt(I32Add, a, c), _) if a == y => self.constant(c),
            (I32Sub, Int(0), Binary(I32Sub, a, b)) if self.once(y) => self.op(I32Sub, &[b, a]),
            (I32Add, Binary(I32Sub, a, b), _) if b == y => self.is(a),
            (I32Add, _, Binary(I32Sub, a, b)) if b == x => self.is(a),
            // A constant moves outwards, where it can join another or become an offset.
            (I32Add, WithInt(I32Add, a, c), _) | (I32Add, _, WithInt(I32Add, a, c))
                if let inner = if matches!(left, WithInt(I32Add, ..)) { x } else { y }
                    && self.once(inner) =>
            {
                let sum = self.make_op(I32Add, &if inner == x { [a, y] } else { [x, a] });
                self.op_int(I32Add, sum, c)
            }
            // A shift masks its own count.
            (I32Shl | I32ShrS | I32ShrU | I32Rotl | I32Rotr, _, WithInt(I32And, count, mask))
                if !mask & (self.width() - 1) == 0 =>
            {
                self.with_args(&[x, count])
            }
            (I32Shl | I32ShrS | I32ShrU | I32Rotl | I32Rotr, Int(0), _) => self.constant(0),
            (I32And, Unary(I32Eqz, a), Unary(I32Eqz, b)) if self.once(x) && self.once(y) => {
                self.neither(a, b)
            }
            _ => None,
        }
    }

    /// `!a & !b` is `!(a | b)`.
    fn neither(&mut self, a: Value, b: Value) -> Option<Outcome> {
        let ty = self.f[a].ty;
        let either = (ty == self.f[b].ty).then(|| self.make_op(I32Or, &[a, b]))?;
        self.op(I32Eqz, &[either])
    }

    fn with_constant(&mut self, op: Op, x: Value, c: i64) -> Option<Outcome> {
        let (bits, width, ones) = (self.unsigned(c), self.width(), self.ones(x));
        let count = c & (width - 1);
        let log = i64::from(bits.trailing_zeros());
        let non_negative = ones >> (width - 1) == 0;
        let once = self.once(x);
        match (op, self.shape(x)) {
            (I32Add | I32Sub | I32Or | I32Xor, _) if c == 0 => self.is(x),
            (I32Shl | I32ShrS | I32ShrU | I32Rotl | I32Rotr, _) if count == 0 => self.is(x),
            (I32Mul | I32DivS | I32DivU, _) if c == 1 => self.is(x),
            (I32And, _) if ones & !bits == 0 => self.is(x),
            (I32Mul, _) if c == 0 => self.constant(0),
            (I32RemS | I32RemU, _) if c == 1 => self.constant(0),
            (I32And, _) if ones & bits == 0 => self.constant(0),
            (I32ShrU, _) if ones >> count == 0 => self.constant(0),
            (I32Or, _) if ones & !bits == 0 => self.constant(c),

            (I32Mul, _) if bits.is_power_of_two() => self.op_int(I32Shl, x, log),
            (I32DivU, _) if bits.is_power_of_two() => self.op_int(I32ShrU, x, log),
            (I32RemU, _) if bits.is_power_of_two() => self.op_int(I32And, x, c.wrapping_sub(1)),
            (I32DivS, _) if non_negative && c > 0 => self.op_int(I32DivU, x, c),
            (I32RemS, _) if non_negative && c > 0 => self.op_int(I32RemU, x, c),
            (I32ShrS, _) if non_negative => self.op_int(I32ShrU, x, count),
            (I32Xor, _) if c == 1 && ones == 1 && self.ty == Type::I32 => self.op(I32Eqz, &[x]),

            (I32Add, WithInt(I32Add, a, d)) if once => self.op_int(op, a, d.wrapping_add(c)),
            (I32Add, WithInt(I32Sub, a, d)) if once => self.op_int(op, a, c.wrapping_sub(d)),
            (I32Sub, WithInt(I32Add, a, d)) if once => self.op_int(I32Add, a, d.wrapping_sub(c)),
            (I32Sub, WithInt(I32Sub, a, d)) if once => self.op_int(op, a, d.wrapping_add(c)),
            (I32Add, WithInt(I32Sub, a, d)) | (I32Sub, WithInt(I32Add, a, d)) if c == d => {
                self.is(a)
            }
            (I32Add, Binary(I32Sub, a, b)) if once && let Some(d) = self.int(a) => {
                let sum = self.make_int(d.wrapping_add(c));
                self.op(I32Sub, &[sum, b])
            }
            (I32Mul, Binary(I32Sub, zero, a)) if once && self.int(zero) == Some(0) => {
                self.op_int(op, a, c.wrapping_neg())
            }
            (I32Mul, WithInt(I32Shl, a, d)) if once => self.op_int(op, a, c << (d & (width - 1))),
            (I32Shl, WithInt(I32Mul, a, d)) if once => self.op_int(I32Mul, a, d << count),
            (I32ShrU, WithInt(I32Shl, a, d))
                if once && d == c && self.ones(a).leading_zeros() as i64 >= 64 - width + count =>
            {
                self.is(a)
            }
            (I32Mul, WithInt(I32Mul, a, d)) if once => self.op_int(op, a, d.wrapping_mul(c)),
            (I32And, WithInt(I32And, a, d)) if once => self.op_int(op, a, d & c),
            (I32Or, WithInt(I32Or, a, d)) if once => self.op_int(op, a, d | c),
            (I32Xor, WithInt(I32Xor, a, d)) if once => self.op_int(op, a, d ^ c),
            (I32Shl | I32ShrU | I32ShrS, WithInt(inner, a, d)) if inner == op && once => {
                match count + (d & (width - 1)) {
                    total if total < width => self.op_int(op, a, total),
                    _ if op == I32ShrS => self.op_int(op, a, width - 1),
                    _ => self.constant(0),
                }
            }
            (I32ShrS, WithInt(I32Shl, a, d)) if d == c && self.target.sign_extension => {
                match width - count {
                    8 => self.op(I32Extend8S, &[a]),
                    16 => self.op(I32Extend16S, &[a]),
                    32 => self.exactly(I64Extend32S, &[a]),
                    _ => None,
                }
            }
            (I32And, Unary(I32Extend8S, a)) if bits <= 0xff => self.op_int(op, a, c),
            (I32And, Unary(I32Extend16S, a)) if bits <= 0xffff => self.op_int(op, a, c),

            // Only a divisor of zero, or of -1 when signed, can trap.
            (I32DivS | I32DivU | I32RemS | I32RemU, _) if c != 0 && (op, c) != (I32DivS, -1) => {
                self.f[self.value].effects.remove(Effects::TRAP);
                None
            }
            _ => None,
        }
    }
}
