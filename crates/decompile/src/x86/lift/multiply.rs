//! Multiplication and division, whose results may be twice as wide as their operands.

use super::flags::Source;
use super::integer::accumulator;
use super::operands::integer_type;
use super::{Lifter, Outcome};
use crate::x86::emit::{Emit, operand_of, origin};
use iced_x86::Mnemonic::*;
use phial_ir::Op::{self, *};
use phial_ir::{Type, Value};

impl Lifter<'_> {
    pub(super) fn multiply(&mut self) -> Outcome {
        let (count, bits, signed) =
            (self.inst.op_count(), self.bits(0), self.inst.mnemonic() == Imul);
        let is_mulx = self.inst.mnemonic() == Mulx;
        let [low_part, high_part] = accumulator(bits);
        let a = match count {
            1 => self.read_register(low_part)?,
            _ if is_mulx => self.read_register(high_part)?,
            _ => self.read(count - 2)?,
        };
        let b = self.read(count - 1)?;
        let low = self.op(I32Mul, &[a, b]);
        let high = if bits == 64 {
            self.op(if signed { I64MulHighS } else { I64MulHighU }, &[a, b])
        } else {
            let wide = [a, b].map(|value| self.widen(value, bits, integer_type(2 * bits), signed));
            let product = self.op(I32Mul, &wide);
            let high = self.op_int(if signed { I32ShrS } else { I32ShrU }, product, bits.into());
            self.cast(high, Type::I32)
        };
        let extended = self.extend(low, bits, true);
        let fits = match signed {
            true => self.op_int(I32ShrS, extended, u64::from(bits) - 1),
            false => self.constant(self.ty(low), 0),
        };
        let overflow = Some(self.op(I32Ne, &[high, fits]));
        self.flags.next = Some(Source::Given(bits, low, overflow, overflow));
        match count {
            1 => self
                .write_register(low_part, low)
                .and_then(|()| self.write_register(high_part, high)),
            _ if is_mulx => self.write(1, low).and_then(|()| self.write(0, high)),
            _ => self.write(0, low),
        }
    }

    /// Whether `high` is only the extension of `low` to twice its width.
    fn extends(&self, high: Value, low: Value, signed: bool) -> bool {
        let f = self.function();
        let whole = |value| origin(f, operand_of(f, I32WrapI64, value).unwrap_or(value));
        let (high, top) = (origin(f, high), if self.ty(low) == Type::I64 { 63 } else { 31 });
        match (f[high].op, f.args(high)) {
            (I32ShrS | I64ShrS, &[x, by]) => {
                signed && whole(x) == whole(low) && self.number(by) == Some(top)
            }
            _ => !signed && self.number(high) == Some(0),
        }
    }

    pub(super) fn divide(&mut self) -> Outcome {
        let (bits, signed) = (self.bits(0), self.inst.mnemonic() == Idiv);
        let ops: [Op; 2] = if signed { [I32DivS, I32RemS] } else { [I32DivU, I32RemU] };
        let (parts, divisor) = (accumulator(bits), self.read(0)?);
        let (low, high) = (self.read_register(parts[0])?, self.read_register(parts[1])?);
        let results = if bits >= 32 && self.extends(high, low, signed) {
            ops.map(|op| self.op(op, &[low, divisor]))
        } else if bits == 64 {
            let quotient =
                self.helper(if signed { "div_i128" } else { "div_u128" }, &[high, low, divisor]);
            let product = self.op(I32Mul, &[quotient, divisor]);
            [quotient, self.op(I32Sub, &[low, product])]
        } else {
            let (ty, mut whole) = (integer_type(2 * bits), self.cast(low, Type::I64));
            if bits > 8 {
                whole = self.merge(whole, high, bits, bits);
            }
            let whole = self.cast(whole, ty);
            let pair =
                [self.extend(whole, 2 * bits, signed), self.widen(divisor, bits, ty, signed)];
            ops.map(|op| self.op(op, &pair)).map(|value| self.cast(value, Type::I32))
        };
        self.write_register(parts[0], results[0])?;
        self.write_register(parts[1], results[1])
    }
}
