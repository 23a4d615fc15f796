//! The x87 instructions that `long double` compiles to. Its 80 bits travel in a vector.

use super::flags::Source;
use super::{Lifter, Outcome, UNSUPPORTED};
use crate::x86::Refusal;
use crate::x86::emit::Emit;
use crate::x86::flow::Transfer;
use iced_x86::{CpuidFeature, Instruction, Mnemonic::*};
use phial_ir::{Op, Type, Value, Var};

pub(super) const NAMES: [&str; 9] = ["st0", "st1", "st2", "st3", "st4", "st5", "st6", "st7", "fcw"];

/// The control word that a program starts with.
const DEFAULT_CONTROL: u64 = 0x37f;

/// The variables of the registers, from the top of the stack down, and of the control word.
#[derive(Clone, Copy)]
pub(super) struct Stack {
    registers: [Var; 8],
    control: Var,
}

pub(super) fn is_x87(inst: &Instruction) -> bool {
    use CpuidFeature::{FPU, FPU287, FPU387};
    inst.cpuid_features().iter().any(|feature| matches!(feature, FPU | FPU287 | FPU387))
}

impl Lifter<'_> {
    /// Declares the registers if they are used, and checks that no number in them crosses a call.
    pub(super) fn start_x87(&mut self) -> Result<(), Refusal> {
        let steps = &self.flow.steps;
        if !steps.iter().any(|step| is_x87(&step.inst)) {
            return Ok(());
        }
        let (mut depths, mut pending) = (vec![None; steps.len()], vec![(0, 0)]);
        while let Some((index, depth)) = pending.pop() {
            let (step, known) = (&steps[index], depths[index].replace(depth));
            let after = depth - step.inst.fpu_stack_increment_info().increment();
            let reads = |i| {
                step.inst.op_register(i).is_st()
                    && step.inst.op_register(i).number() as i32 >= depth
            };
            let leaves =
                !matches!(step.transfer, Transfer::Plain | Transfer::Switch(_) | Transfer::Trap);
            if known.is_some_and(|known| known != depth)
                || !(0..=8).contains(&after)
                || (0..2).any(reads)
                || leaves && depth != 0
            {
                return Err(Refusal::new(
                    step.inst.ip(),
                    "a `long double` is returned in a register",
                ));
            }
            if known.is_none() {
                pending.extend(self.flow.successors(index).map(|next| (next, after)));
            }
        }
        let registers = [(); 8].map(|()| self.b.variable(Type::V128));
        let (control, default) =
            (self.b.variable(Type::I32), self.constant(Type::I32, DEFAULT_CONTROL));
        self.b.set(control, default);
        self.x87 = Some(Stack { registers, control });
        Ok(())
    }

    /// The number that an operand holds.
    fn read_x87(&mut self, stack: Stack, operand: u32) -> Outcome<Value> {
        if !self.is_memory(operand) {
            return Ok(self.b.get(stack.registers[self.inst.op_register(operand).number()]));
        }
        let bits = self.bits(operand);
        if bits == 80 {
            let halves = [self.read_literal(0, 64)?, self.read_literal(8, 16)?];
            let halves = halves.map(|half| self.cast(half, Type::I64));
            return Ok(self.join(halves));
        }
        let value = self.read_literal(0, bits)?;
        if matches!(self.inst.mnemonic(), Fild | Fiadd | Fisub | Fisubr | Fimul | Fidiv | Fidivr) {
            let whole = self.widen(value, bits, Type::I64, true);
            return Ok(self.helper("f80_of_long", &[whole]));
        }
        let mut float = self.cast(value, if bits == 32 { Type::F32 } else { Type::F64 });
        if bits == 32 {
            float = self.op(Op::F64PromoteF32, &[float]);
        }
        Ok(self.helper("f80_of_double", &[float]))
    }

    fn store_x87(&mut self, stack: Stack, top: Value) -> Outcome {
        let (mnemonic, bits) = (self.inst.mnemonic(), self.bits(0));
        let value = match (mnemonic, bits) {
            (Fst | Fstp, 80) => {
                let [low, high] = self.halves(top);
                self.write_memory(0, 64, low)?;
                return self.write_memory(8, 16, high);
            }
            (Fst | Fstp, 32) => self.helper("f80_to_float", &[top]),
            (Fst | Fstp, _) => self.helper("f80_to_double", &[top]),
            _ => {
                let control = self.b.get(stack.control);
                let control = if mnemonic == Fisttp {
                    self.op_int(Op::I32Or, control, 0xc00)
                } else {
                    control
                };
                let whole = self.helper("f80_to_long", &[top, control]);
                let low = self.cast(whole, super::operands::integer_type(bits));
                let extended = self.widen(low, bits, Type::I64, true);
                let (fits, least) = (
                    self.op(Op::I32Eq, &[extended, whole]),
                    self.constant(self.ty(low), 1 << (bits - 1)),
                );
                if bits == 64 { whole } else { self.select(fits, low, least) }
            }
        };
        self.write_memory(0, bits, value)
    }

    pub(super) fn x87_operation(&mut self) -> Outcome {
        let (stack, mnemonic) = (self.x87.ok_or(UNSUPPORTED)?, self.inst.mnemonic());
        let (st, last) = (stack.registers, self.inst.op_count().saturating_sub(1));
        let first = st
            [if self.inst.op0_register().is_st() { self.inst.op0_register().number() } else { 0 }];
        match mnemonic {
            Fld | Fild | Fld1 | Fldz => {
                let value = if matches!(mnemonic, Fld | Fild) {
                    self.read_x87(stack, 0)?
                } else {
                    let whole = self.constant(Type::I64, u64::from(mnemonic == Fld1));
                    self.helper("f80_of_long", &[whole])
                };
                for position in (1..8).rev() {
                    let below = self.b.get(st[position - 1]);
                    self.b.set(st[position], below);
                }
                self.b.set(st[0], value);
            }
            Fst | Fstp | Fist | Fistp | Fisttp => {
                let top = self.b.get(st[0]);
                if self.is_memory(0) { self.store_x87(stack, top)? } else { self.b.set(first, top) }
            }
            Fxch => {
                let other = st[self.inst.op_register(last).number()];
                let (a, b) = (self.b.get(st[0]), self.b.get(other));
                self.b.set(st[0], b);
                self.b.set(other, a);
            }
            Fchs | Fabs => {
                let top = self.b.get(st[0]);
                let result =
                    self.helper(if mnemonic == Fchs { "f80_neg" } else { "f80_abs" }, &[top]);
                self.b.set(st[0], result);
            }
            Fnstcw => {
                let control = self.b.get(stack.control);
                self.write(0, control)?;
            }
            Fldcw => {
                let control = self.read(0)?;
                self.b.set(stack.control, control);
            }
            _ if self.inst.op_count() == 0 => return Err(UNSUPPORTED),
            _ => {
                let (a, b) = (self.b.get(first), self.read_x87(stack, last)?);
                let result = self.x87_arithmetic(a, b)?;
                self.b.set(first, result);
            }
        }
        for _ in 0..self.inst.fpu_stack_increment_info().increment() {
            for position in 1..8 {
                let below = self.b.get(st[position]);
                self.b.set(st[position - 1], below);
            }
        }
        Ok(())
    }

    /// What the first operand, `a`, becomes.
    fn x87_arithmetic(&mut self, a: Value, b: Value) -> Outcome<Value> {
        use super::flags::Condition::*;
        let mnemonic = self.inst.mnemonic();
        let (condition, holds) = match mnemonic {
            Fadd | Faddp | Fiadd => return Ok(self.helper("f80_add", &[a, b])),
            Fmul | Fmulp | Fimul => return Ok(self.helper("f80_mul", &[a, b])),
            Fsub | Fsubp | Fisub => return Ok(self.helper("f80_sub", &[a, b])),
            Fsubr | Fsubrp | Fisubr => return Ok(self.helper("f80_sub", &[b, a])),
            Fdiv | Fdivp | Fidiv => return Ok(self.helper("f80_div", &[a, b])),
            Fdivr | Fdivrp | Fidivr => return Ok(self.helper("f80_div", &[b, a])),
            Fcomi | Fcomip | Fucomi | Fucomip => {
                let order = self.helper("f80_compare", &[a, b]);
                self.flags.next = Some(Source::Floats(order, self.constant(Type::F64, 0)));
                return Ok(a);
            }
            Fcmovb | Fcmovnb => (Below, mnemonic == Fcmovb),
            Fcmove | Fcmovne => (Equal, mnemonic == Fcmove),
            Fcmovbe | Fcmovnbe => (BelowOrEqual, mnemonic == Fcmovbe),
            Fcmovu | Fcmovnu => (Parity, mnemonic == Fcmovu),
            _ => return Err(UNSUPPORTED),
        };
        let condition = self.condition(condition)?;
        Ok(if holds { self.select(condition, b, a) } else { self.select(condition, a, b) })
    }
}
