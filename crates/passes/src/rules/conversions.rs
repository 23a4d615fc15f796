//! Rules for changes of width and type, and for the stores that make them needless.

use super::Shape::*;
use super::widths::narrow;
use super::{Outcome, Rewriter};
use crate::alias::access_size;
use phial_ir::Op::{self, *};
use phial_ir::{Inst, Type, Value};

impl Rewriter<'_> {
    pub(super) fn conversion(&mut self, op: Op, x: Value) -> Option<Outcome> {
        if !self.f[self.value].effects.is_empty() {
            return None;
        }
        match (narrow(op), self.shape(x)) {
            (I32WrapI64, Unary(I64ExtendI32U | I64ExtendI32S, a)) => self.is(a),
            (I32WrapI64, Unary(I64Extend32S, a)) => self.with_args(&[a]),
            (I32WrapI64, WithInt(I32And, a, c)) if c as i32 == -1 => self.with_args(&[a]),
            (I32WrapI64, WithInt(inner, a, c)) if keeps_low_half(inner) && self.once(x) => {
                self.op_int(inner, self.unextended(a)?, c)
            }
            (I32WrapI64, Binary(inner, a, b)) if keeps_low_half(inner) && self.once(x) => {
                self.op(inner, &[self.unextended(a)?, self.unextended(b)?])
            }
            (I64ExtendI32U, Unary(I32WrapI64, a)) if self.ones(a) >> 32 == 0 => self.is(a),
            (I64ExtendI32S, _) if self.ones(x) >> 31 == 0 => self.exactly(I64ExtendI32U, &[x]),
            (I64ExtendI32S, Unary(I32WrapI64, a)) if self.target.sign_extension => {
                self.exactly(I64Extend32S, &[a])
            }
            (I32Extend8S, _) if self.ones(x) >> 7 == 0 => self.is(x),
            (I32Extend16S, _) if self.ones(x) >> 15 == 0 => self.is(x),
            (I64Extend32S, _) if self.ones(x) >> 31 == 0 => self.is(x),
            (I32Extend8S | I32Extend16S, Unary(I32Extend8S | I32Load8S | I64Load8S, _))
            | (I32Extend16S, Unary(I32Extend16S | I32Load16S | I64Load16S, _)) => self.is(x),
            (I32Extend8S, WithInt(I32And, a, c)) if c as i8 == -1 => self.with_args(&[a]),
            (I32Extend16S, WithInt(I32And, a, c)) if c as i16 == -1 => self.with_args(&[a]),
            (I32ReinterpretF32, Unary(F32ReinterpretI32, a))
            | (I64ReinterpretF64, Unary(F64ReinterpretI64, a))
            | (F32ReinterpretI32, Unary(I32ReinterpretF32, a))
            | (F64ReinterpretI64, Unary(I64ReinterpretF64, a))
            | (F32Neg, Unary(F32Neg, a))
            | (F64Neg, Unary(F64Neg, a)) => self.is(a),
            (F32Abs, Unary(F32Abs | F32Neg, a)) | (F64Abs, Unary(F64Abs | F64Neg, a)) => {
                self.with_args(&[a])
            }
            _ => None,
        }
    }

    /// The `i32` that `value` extends.
    fn unextended(&self, value: Value) -> Option<Value> {
        match self.shape(value) {
            Unary(I64ExtendI32U | I64ExtendI32S, x) => Some(x),
            _ => None,
        }
    }

    /// Rules for a store, which only needs the bits that it writes.
    pub(super) fn store(&mut self, op: Op) -> Option<Outcome> {
        let (bits, &[address, x]) = (stored_bits(op)?, self.f.args(self.value)) else {
            return None;
        };
        let source = match self.shape(x) {
            _ if bits > 64 => return None,
            WithInt(I32And, a, mask) if mask.trailing_ones() >= bits => a,
            Unary(I32Extend8S, a) if bits <= 8 => a,
            Unary(I32Extend16S, a) if bits <= 16 => a,
            Unary(I32WrapI64 | I64ExtendI32U | I64ExtendI32S | I64Extend32S, a) if bits <= 32 => a,
            Unary(F32ReinterpretI32 | F64ReinterpretI64, a) => a,
            Unary(I32ReinterpretF32, a) if bits == 32 => a,
            Unary(I64ReinterpretF64, a) if bits == 64 => a,
            _ => return None,
        };
        let writes = |&&op: &&Op| {
            stored_bits(op) == Some(bits)
                && op.info().params.is_some_and(|p| p[1] == self.f[source].ty)
        };
        let mut store = Inst::new(*STORES.iter().find(writes)?, Type::VOID, self.f[self.value].imm);
        store.mem = self.f[self.value].mem;
        // A conversion with other users stays, and the store would only keep its source alive.
        self.once(x).then(|| self.becomes(store, &[address, source]))?
    }
}

const STORES: [Op; 9] = [
    I32Store8, I32Store16, I32Store, I64Store8, I64Store16, I64Store32, I64Store, F32Store,
    F64Store,
];

fn stored_bits(op: Op) -> Option<u32> {
    access_size(op).filter(|_| op.info().result == Type::VOID).map(|size| 8 * size as u32)
}

/// Whether the low half of the result depends only on the low halves of the operands.
fn keeps_low_half(op: Op) -> bool {
    matches!(op, I32Add | I32Sub | I32Mul | I32And | I32Or | I32Xor)
}
