//! The string instructions. The ABI keeps the direction flag clear, and `std` is refused.

use super::flags::Source;
use super::integer::accumulator;
use super::{Lifter, Outcome, UNSUPPORTED};
use crate::x86::emit::{Emit, mask};
use crate::x86::registers::{RCX, RDI, RSI};
use iced_x86::{Mnemonic::*, Register};
use phial_ir::{Op, Type, Value};

impl Lifter<'_> {
    pub(super) fn string_operation(&mut self) -> Outcome {
        let (inst, size) = (self.inst, self.inst.memory_size().size() as u64);
        let (bits, repeats) = (8 * size as u32, inst.has_rep_prefix() || inst.has_repne_prefix());
        if matches!(inst.segment_prefix(), Register::FS | Register::GS) {
            return Err(UNSUPPORTED);
        }
        let to = self.get(RDI);
        let limit = if repeats { self.get(RCX) } else { self.constant(Type::I64, 1) };
        let length = self.op_int(Op::I32Mul, limit, size);
        let (count, moved): (_, &[usize]) = match inst.mnemonic() {
            Stosb | Stosw | Stosd | Stosq => {
                let word = self.read_register(accumulator(bits)[0])?;
                let is_uniform = |word: u64| {
                    (word ^ (word & 0xff).wrapping_mul(u64::MAX / 0xff)) & mask(bits) == 0
                };
                if !repeats {
                    self.store(to, 0, bits, word)?;
                } else if size == 1 || self.number(word).is_some_and(is_uniform) {
                    self.helper("__builtin_memset", &[to, word, length]);
                } else {
                    let size = self.constant(Type::I64, size);
                    self.helper("fill_words", &[to, word, size, limit]);
                }
                (limit, &[RDI])
            }
            Movsb | Movsw | Movsd | Movsq => {
                let from = self.get(RSI);
                if repeats {
                    self.helper("copy_bytes", &[to, from, length]);
                } else {
                    let word = self.load(from, 0, bits)?;
                    self.store(to, 0, bits, word)?;
                }
                (limit, &[RDI, RSI])
            }
            Scasb if inst.has_repne_prefix() => {
                let byte = self.read_register(Register::AL)?;
                (self.helper("scan_bytes", &[to, byte, limit]), &[RDI])
            }
            Cmpsb
                if inst.has_rep_prefix()
                    && self.flow.is_never_zero(&self.preds, inst.ip(), Register::RCX) =>
            {
                let from = self.get(RSI);
                let count = self.helper("match_bytes", &[from, to, limit]);
                let (a, b) = (self.last_byte(from, count)?, self.last_byte(to, count)?);
                self.flags.next = Some(Source::Sub(8, [a, b, self.op(Op::I32Sub, &[a, b])]));
                (count, &[RDI, RSI])
            }
            _ => return Err(UNSUPPORTED),
        };
        let distance = self.op_int(Op::I32Mul, count, size);
        for &register in moved {
            let old = self.get(register);
            let new = self.op(Op::I32Add, &[old, distance]);
            self.set(register, new);
        }
        if repeats {
            let left = self.op(Op::I32Sub, &[limit, count]);
            self.set(RCX, left);
        }
        Ok(())
    }

    fn last_byte(&mut self, start: Value, count: Value) -> Outcome<Value> {
        let last = self.op_int(Op::I32Add, count, u64::MAX);
        let address = self.op(Op::I32Add, &[start, last]);
        self.load(address, 0, 8)
    }
}
