//! Shifts, rotations, and the instructions that test, count and gather bits.

use super::flags::Source;
use super::operands::integer_type;
use super::{Lifter, Outcome, UNSUPPORTED};
use crate::x86::emit::{Emit, mask};
use iced_x86::{Mnemonic::*, OpKind};
use phial_ir::Op::*;
use phial_ir::{Type, Value};

impl Lifter<'_> {
    pub(super) fn bit_operation(&mut self) -> Outcome {
        let (mnemonic, bits) = (self.inst.mnemonic(), self.bits(0));
        let ty = integer_type(bits);
        let result = match mnemonic {
            Shl | Sal | Shr | Sar | Rol | Ror | Shlx | Shrx | Sarx | Rorx => self.shift()?,
            Shld | Shrd if bits >= 32 => {
                let (a, b, count) = (self.read(0)?, self.read(1)?, self.count(2)?);
                let (out, into) =
                    if mnemonic == Shld { (I32Shl, I32ShrU) } else { (I32ShrU, I32Shl) };
                let filling = match self.number(count).filter(|&count| count != 0) {
                    Some(count) => self.op_int(into, b, u64::from(bits) - count),
                    None => {
                        let (b, rest) =
                            (self.op_int(into, b, 1), self.op_int(I32Xor, count, u64::MAX));
                        self.op(into, &[b, rest])
                    }
                };
                let shifted = self.op(out, &[a, count]);
                self.op(I32Or, &[shifted, filling])
            }
            Bt | Bts | Btr | Btc => {
                if bits < 32 || self.is_memory(0) && self.inst.op1_kind() == OpKind::Register {
                    return Err(UNSUPPORTED);
                }
                let (a, position, one) = (self.read(0)?, self.count(1)?, self.constant(ty, 1));
                let shifted = self.op(I32ShrU, &[a, position]);
                let bit = self.op(I32And, &[shifted, one]);
                self.flags.next =
                    Some(Source::Given(bits, a, Some(self.op_int(I32Ne, bit, 0)), None));
                let bit = self.op(I32Shl, &[one, position]);
                let (op, operand) = match mnemonic {
                    Bt => return Ok(()),
                    Btr => (I32And, self.op_int(I32Xor, bit, u64::MAX)),
                    _ => (if mnemonic == Bts { I32Or } else { I32Xor }, bit),
                };
                self.op(op, &[a, operand])
            }
            Bswap | Movbe if bits >= 32 => {
                let a = self.read(self.inst.op_count() - 1)?;
                self.helper(
                    if bits == 64 { "__builtin_bswap64" } else { "__builtin_bswap32" },
                    &[a],
                )
            }
            Bsf | Bsr | Tzcnt | Lzcnt | Popcnt if bits >= 32 => self.count_bits()?,
            Andn | Blsr | Blsi | Bzhi => {
                let a = self.read(1)?;
                let other = match mnemonic {
                    Andn => self.read(2)?,
                    Blsr => self.op_int(I32Add, a, u64::MAX),
                    Blsi => self.op_int(I32Mul, a, u64::MAX),
                    _ => {
                        let (count, all) = (self.read(2)?, self.constant(ty, u64::MAX));
                        let count = self.op_int(I32And, count, 0xff);
                        let (high, fits) = (
                            self.op(I32Shl, &[all, count]),
                            self.op_int(I32LtU, count, bits.into()),
                        );
                        let low = self.op(I32Xor, &[high, all]);
                        self.select(fits, low, all)
                    }
                };
                let a = if mnemonic == Andn { self.op_int(I32Xor, a, u64::MAX) } else { a };
                let (result, zero) = (self.op(I32And, &[a, other]), self.constant(Type::I32, 0));
                let carry = (mnemonic == Andn).then_some(zero);
                self.flags.next = Some(Source::Given(bits, result, carry, Some(zero)));
                result
            }
            Bextr => {
                let (a, control, all) = (self.read(1)?, self.read(2)?, self.constant(ty, u64::MAX));
                let (second, zero) = (self.op_int(I32ShrU, control, 8), self.constant(ty, 0));
                let [field, high] =
                    [(I32ShrU, a, control), (I32Shl, all, second)].map(|(op, x, by)| {
                        let by = self.op_int(I32And, by, 0xff);
                        let (shifted, fits) =
                            (self.op(op, &[x, by]), self.op_int(I32LtU, by, bits.into()));
                        self.select(fits, shifted, zero)
                    });
                let low = self.op(I32Xor, &[high, all]);
                let result = self.op(I32And, &[field, low]);
                self.flags.next = Some(Source::Logic(bits, result));
                result
            }
            _ => return Err(UNSUPPORTED),
        };
        self.write(0, result)
    }

    /// A number of bits, of the type of the first operand.
    fn count(&mut self, operand: u32) -> Outcome<Value> {
        let (count, bits) = (self.read(operand)?, self.bits(0).max(32));
        Ok(match self.number(count) {
            Some(count) => self.constant(integer_type(bits), count % u64::from(bits)),
            None => self.cast(count, integer_type(bits)),
        })
    }

    fn shift(&mut self) -> Outcome<Value> {
        let (operands, bits) = (self.inst.op_count(), self.bits(0));
        let (a, count) = (self.read(operands - 2)?, self.count(operands - 1)?);
        let (op, a) = match self.inst.mnemonic() {
            Shl | Sal | Shlx => (I32Shl, a),
            Sar | Sarx => (I32ShrS, self.extend(a, bits, true)),
            Shr | Shrx => (I32ShrU, self.extend(a, bits, false)),
            mnemonic => {
                (if mnemonic == Rol { I32Rotl } else { I32Rotr }, self.extend(a, bits, false))
            }
        };
        let is_rotation = matches!(op, I32Rotl | I32Rotr);
        let result = if is_rotation && bits < 32 {
            let (out, into) = if op == I32Rotl { (I32Shl, I32ShrU) } else { (I32ShrU, I32Shl) };
            let (count, width) = (
                self.op_int(I32And, count, u64::from(bits) - 1),
                self.constant(Type::I32, bits.into()),
            );
            let rest = self.op(I32Sub, &[width, count]);
            let parts = [self.op(out, &[a, count]), self.op(into, &[a, rest])];
            self.op(I32Or, &parts)
        } else {
            self.op(op, &[a, count])
        };
        // A count that may be zero may leave the flags as they were.
        if let Some(count) = self.number(count).filter(|count| (1..bits.into()).contains(count)) {
            let last =
                if matches!(op, I32Shl | I32Rotl) { u64::from(bits) - count } else { count - 1 };
            let bit = self.op_int(I32And, a, 1 << last);
            let carry = self.op_int(I32Ne, bit, 0);
            self.flags.next = Some(Source::Given(bits, result, Some(carry), None));
        }
        Ok(result)
    }

    fn count_bits(&mut self) -> Outcome<Value> {
        let (mnemonic, bits, a) = (self.inst.mnemonic(), self.bits(0), self.read(1)?);
        let op = match mnemonic {
            Bsf | Tzcnt => I32Ctz,
            Bsr | Lzcnt => I32Clz,
            _ => I32Popcnt,
        };
        let (count, is_zero) = (self.op(op, &[a]), self.op_int(I32Eq, a, 0));
        self.flags.next = Some(match mnemonic {
            Tzcnt | Lzcnt => Source::Given(bits, count, Some(is_zero), None),
            Popcnt => Source::Logic(bits, count),
            _ => Source::Given(bits, a, None, None),
        });
        let result =
            if mnemonic == Bsr { self.op_int(I32Xor, count, mask(bits.ilog2())) } else { count };
        // For zero the result is undefined, but newer compilers count on the constant that was there.
        if matches!(mnemonic, Bsf | Bsr) && self.listing.is_none() {
            let old = self.read(0)?;
            if self.number(old).is_some() {
                return Ok(self.select(is_zero, old, result));
            }
        }
        Ok(result)
    }
}
