//! The SSE instructions that move data, or that work on one float.

use super::flags::Source;
use super::operands::integer_type;
use super::{Lifter, Outcome};
use crate::x86::emit::{Emit, on_vectors, operator};
use iced_x86::{Instruction, Mnemonic::*};
use phial_ir::{Op, Type, Value};

/// Whether `inst` makes an integer of a float, which needs no vector register.
pub(super) fn is_conversion(inst: &Instruction) -> bool {
    matches!(inst.mnemonic(), Cvttss2si | Cvttsd2si | Cvtss2si | Cvtsd2si)
}

/// The comparison that each of the first predicates of `cmpss` and its kin makes.
pub(super) const PREDICATES: [&str; 3] = ["eq", "lt", "le"];

/// The rounding that the low bits of the immediate of `roundss` and its kin ask for.
pub(super) fn rounding(immediate: u8) -> &'static str {
    ["nearest", "floor", "ceil", "trunc"]
        [if immediate & 4 == 0 { immediate as usize & 3 } else { 0 }]
}

impl Lifter<'_> {
    pub(super) fn scalar_operation(&mut self) -> Outcome {
        let mnemonic = self.inst.mnemonic();
        let (ty, verb) = match mnemonic {
            Addss => (Type::F32, "add"),
            Addsd => (Type::F64, "add"),
            Subss => (Type::F32, "sub"),
            Subsd => (Type::F64, "sub"),
            Mulss => (Type::F32, "mul"),
            Mulsd => (Type::F64, "mul"),
            Divss => (Type::F32, "div"),
            Divsd => (Type::F64, "div"),
            Minss => (Type::F32, "lt"),
            Minsd => (Type::F64, "lt"),
            Maxss => (Type::F32, "gt"),
            Maxsd => (Type::F64, "gt"),
            Sqrtss => (Type::F32, "sqrt"),
            Sqrtsd => (Type::F64, "sqrt"),
            Roundss => (Type::F32, rounding(self.inst.immediate8())),
            Roundsd => (Type::F64, rounding(self.inst.immediate8())),
            Cvtsd2ss => (Type::F32, "demote_f64"),
            Cvtss2sd => (Type::F64, "promote_f32"),
            Cvtsi2ss | Cvtsi2sd => (
                if mnemonic == Cvtsi2ss { Type::F32 } else { Type::F64 },
                if self.bits(1) == 64 { "convert_i64_s" } else { "convert_i32_s" },
            ),
            Cvttss2si | Cvttsd2si | Cvtss2si | Cvtsd2si => return self.convert_to_integer(),
            Comiss | Ucomiss | Cmpss => return self.compare_scalars(Type::F32),
            Comisd | Ucomisd | Cmpsd => return self.compare_scalars(Type::F64),
            _ => return self.move_operation(),
        };
        let op = operator(&format!("{ty}.{verb}"));
        let result = if let Some(&[from]) = op.info().params {
            let x = self.read_low(1, from)?;
            self.op(op, &[x])
        } else {
            let (a, b) = (self.read_low(0, ty)?, self.read_low(1, ty)?);
            let result = self.op(op, &[a, b]);
            if self.ty(result) == ty { result } else { self.select(result, a, b) }
        };
        self.write_low(result)
    }

    /// The whole part of a float, or the least integer if that does not fit.
    pub(super) fn truncate(&mut self, x: Value, bits: u32) -> Value {
        let from = if self.ty(x) == Type::F32 { "float" } else { "double" };
        self.helper(&format!("{}_of_{from}", if bits == 64 { "long" } else { "int" }), &[x])
    }

    fn convert_to_integer(&mut self) -> Outcome {
        let mnemonic = self.inst.mnemonic();
        let ty = if matches!(mnemonic, Cvttss2si | Cvtss2si) { Type::F32 } else { Type::F64 };
        let mut x = self.read_low(1, ty)?;
        if matches!(mnemonic, Cvtss2si | Cvtsd2si) {
            x = self.op(operator(&format!("{ty}.nearest")), &[x]);
        }
        let whole = self.truncate(x, self.bits(0));
        self.write(0, whole)
    }

    fn compare_scalars(&mut self, ty: Type) -> Outcome {
        let a = self.read_low(0, ty)?;
        let b = if self.is_same_register() { a } else { self.read_low(1, ty)? };
        if self.inst.op_count() == 2 {
            self.flags.next = Some(Source::Floats(a, b));
            return Ok(());
        }
        let predicate = usize::from(self.inst.immediate8());
        let holds = match PREDICATES.get(predicate % 4) {
            Some(verb) => self.op(operator(&format!("{ty}.{verb}")), &[a, b]),
            None => self.unordered(a, b),
        };
        let holds = if predicate & 4 == 0 { holds } else { self.not(holds) };
        let bits = if ty == Type::F32 { Type::I32 } else { Type::I64 };
        let (all, none) = (self.constant(bits, u64::MAX), self.constant(bits, 0));
        let mask = self.select(holds, all, none);
        self.write_low(mask)
    }

    fn move_operation(&mut self) -> Outcome {
        let (mnemonic, stores) = (self.inst.mnemonic(), self.is_memory(0));
        let is_between_registers = !stores && !self.is_memory(1);
        match mnemonic {
            Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu | Lddqu | Movntps | Movntdq => {
                let [mut low, high] = self.read_halves(1)?;
                if is_between_registers {
                    low = self.with(Op::Copy, 0, &[low]);
                }
                self.write_halves([low, high])
            }
            Movd | Movq | Movss | Movsd | Movlps | Movlpd => {
                let bits = if matches!(mnemonic, Movd | Movss) { 32 } else { 64 };
                let value = self.read_low(1, integer_type(bits))?;
                let value = if is_between_registers && bits == 64 {
                    self.with(Op::Copy, 0, &[value])
                } else {
                    value
                };
                let merges = is_between_registers && matches!(mnemonic, Movss | Movsd);
                if !self.inst.op0_register().is_xmm() {
                    self.write(0, value)
                } else if merges || matches!(mnemonic, Movlps | Movlpd) {
                    self.write_low(value)
                } else {
                    let halves = [self.cast(value, Type::I64), self.constant(Type::I64, 0)];
                    self.write_halves(halves)
                }
            }
            Movhps | Movhpd if stores => self.read_high(1).and_then(|high| self.write(0, high)),
            Movhps | Movhpd | Movlhps | Punpcklqdq | Unpcklpd => {
                self.read_low(1, Type::I64).and_then(|low| self.write_high(low))
            }
            Movhlps => self.read_high(1).and_then(|high| self.write_low(high)),
            Movddup => self.read_low(1, Type::I64).and_then(|low| self.write_halves([low, low])),
            Punpckhqdq | Unpckhpd | Shufpd => {
                let choice =
                    if mnemonic == Shufpd { self.inst.immediate8().into() } else { 3usize };
                let (a, b) = (self.read_halves(0)?, self.read_halves(1)?);
                self.write_halves([a[choice & 1], b[choice >> 1 & 1]])
            }
            _ => self.operation_on_halves(),
        }
    }

    /// The operations that treat each half of a vector as one integer.
    fn operation_on_halves(&mut self) -> Outcome {
        let mnemonic = self.inst.mnemonic();
        let op = match mnemonic {
            Pxor | Xorps | Xorpd | Pcmpeqb | Pcmpeqw | Pcmpeqd if self.is_same_register() => {
                let is_zero = matches!(mnemonic, Pxor | Xorps | Xorpd);
                let halves =
                    [(); 2].map(|()| self.constant(Type::I64, if is_zero { 0 } else { u64::MAX }));
                return self.write_halves(halves);
            }
            Pand | Andps | Andpd | Pandn | Andnps | Andnpd => Op::I64And,
            Por | Orps | Orpd => Op::I64Or,
            Pxor | Xorps | Xorpd => Op::I64Xor,
            Paddq => Op::I64Add,
            Psubq => Op::I64Sub,
            Pmuludq => Op::I64Mul,
            _ => return self.packed_operation(),
        };
        let (mut a, mut b) = (self.read_halves(0)?, self.read_halves(1)?);
        let inverts = matches!(mnemonic, Pandn | Andnps | Andnpd);
        let is_half = |half: Value| self.function()[half].op == Op::I64x2ExtractLane;
        let on_integers = matches!(mnemonic, Pand | Pandn | Por | Pxor | Paddq | Psubq);
        // Floats are masked this way too, so the others stay apart unless they meet a vector.
        if mnemonic != Pmuludq
            && (on_integers && self.has_lanes
                || a.into_iter().all(is_half)
                || b.into_iter().all(is_half))
        {
            let (a, b) = (self.join(a), self.join(b));
            let whole = match on_vectors(op).filter(|_| !inverts) {
                Some(op) => self.with(op, 0, &[a, b]),
                None => self.with(Op::V128AndNot, 0, &[b, a]),
            };
            let halves = self.halves(whole);
            return self.write_halves(halves);
        }
        if inverts {
            a = a.map(|half| self.op_int(Op::I32Xor, half, u64::MAX));
        } else if mnemonic == Pmuludq {
            [a, b] = [a, b].map(|x| x.map(|half| self.op_int(Op::I32And, half, u32::MAX.into())));
        }
        let halves = [0, 1].map(|half| self.op(op, &[a[half], b[half]]));
        self.write_halves(halves)
    }
}
