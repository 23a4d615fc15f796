//! The instructions on general registers.

use super::flags::{Condition, Source};
use super::operands::integer_type;
use super::{Lifter, Outcome, UNSUPPORTED};
use crate::x86::emit::{Emit, operator};
use crate::x86::registers::{CALLER_SAVED, RAX, RBP, RBX, RCX, RDX, RSP, SAVED};
use iced_x86::{ConditionCode, Mnemonic::*, Register};
use phial_ir::Op::*;
use phial_ir::{Type, Value};

/// The parts of `rax` and `rdx` that hold the halves of a number twice as wide as `bits`.
pub(super) fn accumulator(bits: u32) -> [Register; 2] {
    match bits {
        8 => [Register::AL, Register::AH],
        16 => [Register::AX, Register::DX],
        32 => [Register::EAX, Register::EDX],
        _ => [Register::RAX, Register::RDX],
    }
}

impl Lifter<'_> {
    pub(super) fn integer_operation(&mut self) -> Outcome {
        let (mnemonic, bits) = (self.inst.mnemonic(), self.bits(0));
        let result = match mnemonic {
            iced_x86::Mnemonic::Nop | Endbr64 | Cld | Pause | Vzeroupper => return Ok(()),
            Prefetchnta | Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetchw => return Ok(()),
            Mfence | Lfence | Sfence => return self.fence(),
            Xchg if self.is_memory(0) => return self.atomic(),
            _ if self.inst.has_lock_prefix() => return self.atomic(),
            Mov | Movnti => {
                let value = self.read(1)?;
                // A copy into a register shows that something wants it there.
                let is_copy = self.inst.op1_register().is_gpr64() && !self.is_memory(0);
                if is_copy { self.with(Copy, 0, &[value]) } else { value }
            }
            Movzx | Movsx | Movsxd => {
                let value = self.read(1)?;
                self.widen(value, self.bits(1), integer_type(bits), mnemonic != Movzx)
            }
            Lea => {
                let address = self.address()?;
                self.cast(address, integer_type(bits))
            }
            Push | Pop | Leave => return self.stack_operation(),
            Xchg | Xadd => {
                let (a, b) = (self.read(0)?, self.read(1)?);
                let result = if mnemonic == Xadd { self.arithmetic(Add, a, b)? } else { b };
                self.write(1, a)?;
                result
            }
            Cmpxchg => {
                let [accumulator, _] = accumulator(bits);
                let (old, expected, new) =
                    (self.read(0)?, self.read_register(accumulator)?, self.read(1)?);
                let is_equal = self.exchanged(old, expected)?;
                self.is_memory(0).then(|| self.select(is_equal, new, old)).ok_or(UNSUPPORTED)?
            }
            Xor | Sub if self.is_same_register() => {
                let zero = self.constant(integer_type(bits), 0);
                self.flags.next = Some(Source::Logic(bits, zero));
                zero
            }
            Sbb if self.is_same_register() => {
                let zero = self.constant(integer_type(bits), 0);
                self.arithmetic(Sbb, zero, zero)?
            }
            Add | Sub | And | Or | Xor | Adc | Sbb | Cmp | Test => {
                let a = self.read(0)?;
                let b = if self.is_same_register() { a } else { self.read(1)? };
                let result = self.arithmetic(mnemonic, a, b)?;
                // Probes of the stack and fences change nothing.
                let is_idle = mnemonic == Or && self.number(b) == Some(0) && self.is_memory(0);
                if matches!(mnemonic, Cmp | Test) || is_idle {
                    return Ok(());
                }
                // The check of the canary leaves nothing of use.
                if b == self.marker(SAVED) && bits == 64 { b } else { result }
            }
            Inc | Dec | Neg => {
                let (a, other) = (self.read(0)?, u64::from(mnemonic != Neg));
                let b = self.constant(integer_type(bits), other);
                match mnemonic {
                    Neg => self.arithmetic(Sub, b, a)?,
                    _ => self.arithmetic(if mnemonic == Inc { Add } else { Sub }, a, b)?,
                }
            }
            Not => {
                let a = self.read(0)?;
                self.op_int(I32Xor, a, u64::MAX)
            }
            Imul | Mul | Mulx => return self.multiply(),
            Div | Idiv => return self.divide(),
            Cbw | Cwde | Cdqe => {
                let bits =
                    [(Cbw, 8), (Cwde, 16)].iter().find(|m| m.0 == mnemonic).map_or(32, |m| m.1);
                let value = self.read_register(accumulator(bits)[0])?;
                let wide = self.widen(value, bits, integer_type(2 * bits), true);
                return self.write_register(accumulator(2 * bits)[0], wide);
            }
            Cwd | Cdq | Cqo => {
                let bits =
                    [(Cwd, 16), (Cdq, 32)].iter().find(|m| m.0 == mnemonic).map_or(64, |m| m.1);
                let [low, high] = accumulator(bits);
                let value = self.read_register(low)?;
                let value = self.extend(value, bits, true);
                let sign = self.op_int(I32ShrS, value, u64::from(bits) - 1);
                return self.write_register(high, sign);
            }
            Cpuid => {
                let [leaf, subleaf] = [RAX, RCX].map(|register| self.get(register));
                for register in [RAX, RCX, RDX, RBX] {
                    let which = self.constant(Type::I32, register as u64);
                    let value = self.helper("cpuid", &[leaf, subleaf, which]);
                    let value = self.cast(value, Type::I64);
                    self.set(register, value);
                }
                return Ok(());
            }
            Stmxcsr => self.helper("__builtin_ia32_stmxcsr", &[]),
            Ldmxcsr => {
                let control = self.read(0)?;
                self.helper("__builtin_ia32_ldmxcsr", &[control]);
                return Ok(());
            }
            Rdtsc => {
                let time = self.helper("__builtin_ia32_rdtsc", &[]);
                let (low, high) = (self.cast(time, Type::I32), self.op_int(I32ShrU, time, 32));
                self.set(RDX, high);
                return self.write_register(Register::EAX, low);
            }
            _ if self.inst.condition_code() == ConditionCode::None => return self.bit_operation(),
            _ if self.inst.op_count() == 1 => self.tested()?,
            _ => {
                let (old, new, condition) = (self.read(0)?, self.read(1)?, self.tested()?);
                self.select(condition, new, old)
            }
        };
        self.write(0, result)
    }

    /// The low `bits` of `value`, extended to type `to`.
    pub(super) fn widen(&mut self, value: Value, bits: u32, to: Type, signed: bool) -> Value {
        let value = self.extend(value, bits, signed);
        match signed && self.ty(value) != to {
            true => self.op(I64ExtendI32S, &[value]),
            false => self.cast(value, to),
        }
    }

    fn fence(&mut self) -> Outcome {
        self.with(AtomicFence, 0, &[]);
        Ok(())
    }

    fn stack_operation(&mut self) -> Outcome {
        let mnemonic = self.inst.mnemonic();
        if mnemonic != Leave && self.inst.stack_pointer_increment().abs() != 8 {
            return Err(UNSUPPORTED);
        }
        let top = self.get(if mnemonic == Leave { RBP } else { RSP });
        let next = self.op_int(I32Add, top, if mnemonic == Push { 8u64.wrapping_neg() } else { 8 });
        if mnemonic == Push {
            let value = self.read(0)?;
            self.set(RSP, next);
            // A push that is popped at once is a short way to move a constant.
            let index = self.flow.position(self.inst.ip());
            if self.listing.is_none()
                && self.flow.continues(index)
                && self.blocks[index + 1].is_none()
                && self.flow.steps[index + 1].inst.mnemonic() == Pop
            {
                self.pushed = Some(value);
                return Ok(());
            }
            return self.store(next, 0, 64, value);
        }
        if let Some(value) = self.pushed.take() {
            self.set(RSP, next);
            return self.write(0, value);
        }
        let value = self.load(top, 0, 64)?;
        self.set(RSP, next);
        if mnemonic == Leave {
            self.stack_pointers.push(top);
            return self.write_register(Register::RBP, value);
        }
        // Such a pop mostly just frees a word. `x | x` marks its value as one that nobody wants.
        let frees = crate::x86::registers::bits(self.inst.op0_register()) & CALLER_SAVED != 0;
        let value = if frees { self.with(I64Or, 0, &[value, value]) } else { value };
        self.write(0, value)
    }

    /// The result of a two-operand instruction, whose flags it notes.
    fn arithmetic(&mut self, mnemonic: iced_x86::Mnemonic, a: Value, b: Value) -> Outcome<Value> {
        let bits = self.bits(0);
        let op = match mnemonic {
            Add | Adc => I32Add,
            Sub | Sbb | Cmp => I32Sub,
            And | Test => I32And,
            Or => I32Or,
            _ => I32Xor,
        };
        let mut result =
            if a == b && matches!(op, I32And | I32Or) { a } else { self.op(op, &[a, b]) };
        self.flags.next = Some(match mnemonic {
            Add => Source::Add(bits, [a, b, result]),
            Sub | Cmp => Source::Sub(bits, [a, b, result]),
            Adc | Sbb => {
                let carry = self.condition(Condition::Below)?;
                let step = self.cast(carry, self.ty(a));
                result = self.op(op, &[result, step]);
                let pair = if mnemonic == Adc { [result, a] } else { [a, b] };
                let pair = pair.map(|value| self.extend(value, bits, false));
                let (below, equal) = (self.op(I32LtU, &pair), self.op(I32Eq, &pair));
                let ripples = self.op(I32And, &[equal, carry]);
                let carry = self.op(I32Or, &[below, ripples]);
                let overflow = self.overflow(bits, [a, b, result], mnemonic == Adc);
                Source::Given(bits, result, Some(carry), Some(overflow))
            }
            _ => Source::Logic(bits, result),
        });
        Ok(result)
    }

    /// Finishes a `cmpxchg` that found `old`, and says whether that was what it expected.
    fn exchanged(&mut self, old: Value, expected: Value) -> Outcome<Value> {
        let bits = self.bits(0);
        self.arithmetic(Cmp, expected, old)?;
        let pair = [old, expected].map(|value| self.extend(value, bits, false));
        let (is_equal, kept) = (self.op(I32Eq, &pair), self.get(RAX));
        self.write_register(accumulator(bits)[0], old)?;
        if bits == 32 {
            // The upper half is cleared only if the exchange fails.
            let written = self.get(RAX);
            let either = self.select(is_equal, kept, written);
            self.set(RAX, either);
        }
        Ok(is_equal)
    }

    fn atomic(&mut self) -> Outcome {
        let (mnemonic, bits) = (self.inst.mnemonic(), self.bits(0));
        let (verb, arithmetic) = match mnemonic {
            Add | Xadd | Inc => ("add", Add),
            Sub | Dec => ("sub", Sub),
            And => ("and", And),
            Or => ("or", Or),
            Xor => ("xor", Xor),
            Xchg => ("xchg", Xchg),
            Cmpxchg => ("cmpxchg", Cmpxchg),
            _ => return Err(UNSUPPORTED),
        };
        let op = operator(&match bits {
            32 | 64 => format!("i{bits}.atomic.rmw.{verb}"),
            _ => format!("i32.atomic.rmw{bits}.{verb}_u"),
        });
        let is_step = matches!(mnemonic, Inc | Dec);
        let value = if is_step { self.constant(integer_type(bits), 1) } else { self.read(1)? };
        if mnemonic == Or
            && self.number(value) == Some(0)
            && self.inst.memory_base() == Register::RSP
        {
            return self.fence();
        }
        let (address, offset) = self.place()?;
        if mnemonic == Cmpxchg {
            let expected = self.read_register(accumulator(bits)[0])?;
            let old = self.with(op, offset, &[address, expected, value]);
            return self.exchanged(old, expected).map(drop);
        }
        let old = self.with(op, offset, &[address, value]);
        if mnemonic != Xchg {
            self.arithmetic(arithmetic, old, value)?;
        }
        if matches!(mnemonic, Xchg | Xadd) { self.write(1, old) } else { Ok(()) }
    }
}
