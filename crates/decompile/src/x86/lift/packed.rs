//! The SSE instructions on lanes, which become the IR's vector operators.

use super::scalar::{PREDICATES, rounding};
use super::{Lifter, Outcome, UNSUPPORTED};
use crate::x86::emit::{Emit, operator};
use iced_x86::{Mnemonic, Mnemonic::*, OpKind};
use phial_ir::Op::{self, *};
use phial_ir::{Type, Value};

/// The instructions that are one operator.
#[rustfmt::skip]
const OPERATORS: &[(Mnemonic, Op)] = &[
    (Paddb, I8x16Add), (Paddw, I16x8Add), (Paddd, I32x4Add),
    (Psubb, I8x16Sub), (Psubw, I16x8Sub), (Psubd, I32x4Sub),
    (Paddsb, I8x16AddSatS), (Paddusb, I8x16AddSatU), (Paddsw, I16x8AddSatS), (Paddusw, I16x8AddSatU),
    (Psubsb, I8x16SubSatS), (Psubusb, I8x16SubSatU), (Psubsw, I16x8SubSatS), (Psubusw, I16x8SubSatU),
    (Pmullw, I16x8Mul), (Pmulld, I32x4Mul), (Pmaddwd, I32x4DotI16x8S),
    (Pavgb, I8x16AvgrU), (Pavgw, I16x8AvgrU),
    (Pabsb, I8x16Abs), (Pabsw, I16x8Abs), (Pabsd, I32x4Abs),
    (Pminsb, I8x16MinS), (Pminub, I8x16MinU), (Pmaxsb, I8x16MaxS), (Pmaxub, I8x16MaxU),
    (Pminsw, I16x8MinS), (Pminuw, I16x8MinU), (Pmaxsw, I16x8MaxS), (Pmaxuw, I16x8MaxU),
    (Pminsd, I32x4MinS), (Pminud, I32x4MinU), (Pmaxsd, I32x4MaxS), (Pmaxud, I32x4MaxU),
    (Pcmpeqb, I8x16Eq), (Pcmpeqw, I16x8Eq), (Pcmpeqd, I32x4Eq), (Pcmpeqq, I64x2Eq),
    (Pcmpgtb, I8x16GtS), (Pcmpgtw, I16x8GtS), (Pcmpgtd, I32x4GtS), (Pcmpgtq, I64x2GtS),
    (Packsswb, I8x16NarrowI16x8S), (Packuswb, I8x16NarrowI16x8U),
    (Packssdw, I16x8NarrowI32x4S), (Packusdw, I16x8NarrowI32x4U),
    (Pmovsxbw, I16x8ExtendLowI8x16S), (Pmovzxbw, I16x8ExtendLowI8x16U),
    (Pmovsxwd, I32x4ExtendLowI16x8S), (Pmovzxwd, I32x4ExtendLowI16x8U),
    (Pmovsxdq, I64x2ExtendLowI32x4S), (Pmovzxdq, I64x2ExtendLowI32x4U),
    (Pmovmskb, I8x16Bitmask), (Movmskps, I32x4Bitmask), (Movmskpd, I64x2Bitmask),
    (Addps, F32x4Add), (Subps, F32x4Sub), (Mulps, F32x4Mul), (Divps, F32x4Div), (Sqrtps, F32x4Sqrt),
    (Addpd, F64x2Add), (Subpd, F64x2Sub), (Mulpd, F64x2Mul), (Divpd, F64x2Div), (Sqrtpd, F64x2Sqrt),
    (Minps, F32x4PMin), (Maxps, F32x4PMax), (Minpd, F64x2PMin), (Maxpd, F64x2PMax),
    (Cvtdq2ps, F32x4ConvertI32x4S), (Cvtdq2pd, F64x2ConvertLowI32x4S),
    (Cvtps2pd, F64x2PromoteLowF32x4), (Cvtpd2ps, F32x4DemoteF64x2Zero),
];

/// The shifts, each with the bits of its lanes.
#[rustfmt::skip]
const SHIFTS: &[(Mnemonic, Op, u64)] = &[
    (Psllw, I16x8Shl, 16), (Psrlw, I16x8ShrU, 16), (Psraw, I16x8ShrS, 16),
    (Pslld, I32x4Shl, 32), (Psrld, I32x4ShrU, 32), (Psrad, I32x4ShrS, 32),
    (Psllq, I64x2Shl, 64), (Psrlq, I64x2ShrU, 64),
];

pub(super) fn computes_lanes(inst: &iced_x86::Instruction) -> bool {
    let mut mnemonics = OPERATORS.iter().map(|row| row.0).chain(SHIFTS.iter().map(|row| row.0));
    inst.op0_register().is_xmm()
        && inst.op0_register() != inst.op1_register()
        && mnemonics.any(|mnemonic| mnemonic == inst.mnemonic())
}

impl Lifter<'_> {
    fn read_vector(&mut self, operand: u32) -> Outcome<Value> {
        let halves = self.read_halves(operand)?;
        Ok(self.join(halves))
    }

    /// The vector whose lanes of `size` bytes are those of `a` and then `b` that `lane` numbers.
    fn shuffle(&mut self, size: usize, [a, b]: [Value; 2], lane: impl Fn(usize) -> usize) -> Value {
        let bytes: [u8; 16] = std::array::from_fn(|i| (lane(i / size) * size + i % size) as u8);
        self.with_vector(I8x16Shuffle, u128::from_le_bytes(bytes), &[a, b])
    }

    pub(super) fn packed_operation(&mut self) -> Outcome {
        let result = self.packed_result()?;
        if self.ty(result) != Type::V128 {
            return self.write(0, result);
        }
        let halves = self.halves(result);
        self.write_halves(halves)
    }

    fn packed_result(&mut self) -> Outcome<Value> {
        let (mnemonic, immediate) = (self.inst.mnemonic(), usize::from(self.inst.immediate8()));
        if let Some(&(_, op)) = OPERATORS.iter().find(|row| row.0 == mnemonic) {
            let b = self.read_vector(1)?;
            if op.info().params.is_some_and(|params| params.len() == 1) {
                return Ok(self.op(op, &[b]));
            }
            let (a, swaps) =
                (self.read_vector(0)?, matches!(mnemonic, Minps | Maxps | Minpd | Maxpd));
            return Ok(self.op(op, &if swaps { [b, a] } else { [a, b] }));
        }
        if let Some(&(_, op, bits)) = SHIFTS.iter().find(|row| row.0 == mnemonic) {
            return self.shift_lanes(op, bits);
        }
        let floats = if matches!(mnemonic, Cmpps | Roundps) { "f32x4" } else { "f64x2" };
        Ok(match mnemonic {
            Pextrb | Pextrw | Pextrd | Extractps | Pextrq | Pinsrb | Pinsrw | Pinsrd | Pinsrq => {
                self.move_lane()?
            }
            Pslldq | Psrldq => {
                let (pair, by) =
                    ([self.read_vector(0)?, self.with_vector(V128Const, 0, &[])], immediate);
                let source =
                    |i: usize| if mnemonic == Psrldq { i + by } else { i.wrapping_sub(by) };
                self.shuffle(1, pair, |i| source(i).min(16))
            }
            Pshufd | Pshuflw | Pshufhw | Movshdup | Movsldup => {
                let (pair, chosen) =
                    ([self.read_vector(1)?; 2], |i: usize| immediate >> (2 * (i % 4)) & 3);
                match mnemonic {
                    Pshufd => self.shuffle(4, pair, chosen),
                    Pshuflw => self.shuffle(2, pair, |i| if i < 4 { chosen(i) } else { i }),
                    Pshufhw => self.shuffle(2, pair, |i| if i < 4 { i } else { 4 + chosen(i) }),
                    _ => self.shuffle(4, pair, |i| i & 2 | usize::from(mnemonic == Movshdup)),
                }
            }
            Roundps | Roundpd => {
                let x = self.read_vector(1)?;
                self.op(operator(&format!("{floats}.{}", rounding(immediate as u8))), &[x])
            }
            Cvttps2dq | Cvttpd2dq => {
                let (x, mut result) = (self.read_vector(1)?, self.with_vector(V128Const, 0, &[]));
                let (op, count) = if mnemonic == Cvttps2dq {
                    (F32x4ExtractLane, 4)
                } else {
                    (F64x2ExtractLane, 2)
                };
                for lane in 0..count {
                    let float = self.with(op, lane, &[x]);
                    let whole = self.truncate(float, 32);
                    result = self.with(I32x4ReplaceLane, lane, &[result, whole]);
                }
                result
            }
            Cmpps | Cmppd => {
                let (a, b) = (self.read_vector(0)?, self.read_vector(1)?);
                let holds = match PREDICATES.get(immediate % 4) {
                    Some(verb) => self.op(operator(&format!("{floats}.{verb}")), &[a, b]),
                    None => {
                        let nans =
                            [a, b].map(|x| self.op(operator(&format!("{floats}.ne")), &[x, x]));
                        self.op(V128Or, &nans)
                    }
                };
                if immediate & 4 == 0 { holds } else { self.op(V128Not, &[holds]) }
            }
            _ if self.inst.op_count() < 2 || self.inst.op1_kind() == OpKind::Immediate8 => {
                return Err(UNSUPPORTED);
            }
            _ => {
                let pair = [self.read_vector(0)?, self.read_vector(1)?];
                self.combine(pair, immediate)?
            }
        })
    }

    /// The instructions that mix the lanes of two vectors.
    fn combine(&mut self, pair @ [a, b]: [Value; 2], immediate: usize) -> Outcome<Value> {
        let mnemonic = self.inst.mnemonic();
        let (size, is_high) = match mnemonic {
            Punpcklbw | Punpckhbw => (1, mnemonic == Punpckhbw),
            Punpcklwd | Punpckhwd => (2, mnemonic == Punpckhwd),
            Punpckldq | Unpcklps => (4, false),
            Punpckhdq | Unpckhps => (4, true),
            Shufps => {
                return Ok(self.shuffle(4, pair, |i| (immediate >> (2 * i) & 3) + 4 * (i / 2)));
            }
            Palignr if immediate <= 16 => return Ok(self.shuffle(1, [b, a], |i| i + immediate)),
            Pblendw => return Ok(self.shuffle(2, pair, |i| i + 8 * (immediate >> i & 1))),
            Blendps => return Ok(self.shuffle(4, pair, |i| i + 4 * (immediate >> i & 1))),
            Blendpd => return Ok(self.shuffle(8, pair, |i| i + 2 * (immediate >> i & 1))),
            Pshufb => {
                let used = self.with_vector(V128Const, u128::from_le_bytes([0x8f; 16]), &[]);
                let indices = self.op(V128And, &[b, used]);
                return Ok(self.op(I8x16Swizzle, &[a, indices]));
            }
            Pmulhw | Pmulhuw => {
                let signed = [I32x4ExtMulLowI16x8S, I32x4ExtMulHighI16x8S];
                let ops = if mnemonic == Pmulhw {
                    signed
                } else {
                    [I32x4ExtMulLowI16x8U, I32x4ExtMulHighI16x8U]
                };
                let products = ops.map(|op| self.op(op, &pair));
                return Ok(self.shuffle(2, products, |i| 2 * i + 1));
            }
            Psadbw => {
                let sides = [pair, [b, a]].map(|pair| self.op(I8x16SubSatU, &pair));
                let distances = self.op(V128Or, &sides);
                let pairs = self.op(I16x8ExtAddPairwiseI8x16U, &[distances]);
                let fours = [
                    self.op(I32x4ExtAddPairwiseI16x8U, &[pairs]),
                    self.with_vector(V128Const, 0, &[]),
                ];
                let parts = [0, 1]
                    .map(|odd| self.shuffle(4, fours, |i| if i % 2 == 0 { i + odd } else { 4 }));
                return Ok(self.op(I32x4Add, &parts));
            }
            _ => return Err(UNSUPPORTED),
        };
        let count = 16 / size;
        Ok(self.shuffle(size, pair, |i| i / 2 + i % 2 * count + usize::from(is_high) * count / 2))
    }

    /// A count past the width shifts everything out, where the IR's would wrap.
    fn shift_lanes(&mut self, op: Op, bits: u64) -> Outcome<Value> {
        let count = match self.inst.op1_kind() {
            OpKind::Immediate8 => self.constant(Type::I64, self.inst.immediate8().into()),
            _ => self.read_low(1, Type::I64)?,
        };
        let (x, fits) = (self.read_vector(0)?, self.op_int(I32LtU, count, bits));
        let count = self.cast(count, Type::I32);
        let shifted = self.with(op, 0, &[x, count]);
        if self.number(fits) == Some(1) {
            return Ok(shifted);
        }
        let most = self.constant(Type::I32, bits - 1);
        let emptied = match op {
            I16x8ShrS | I32x4ShrS => self.with(op, 0, &[x, most]),
            _ => self.with_vector(V128Const, 0, &[]),
        };
        Ok(self.select(fits, shifted, emptied))
    }

    fn move_lane(&mut self) -> Outcome<Value> {
        let (op, lanes) = match self.inst.mnemonic() {
            Pextrb => (I8x16ExtractLaneU, 16),
            Pextrw => (I16x8ExtractLaneU, 8),
            Pextrd | Extractps => (I32x4ExtractLane, 4),
            Pextrq => (I64x2ExtractLane, 2),
            Pinsrb => (I8x16ReplaceLane, 16),
            Pinsrw => (I16x8ReplaceLane, 8),
            Pinsrd => (I32x4ReplaceLane, 4),
            _ => (I64x2ReplaceLane, 2),
        };
        let lane = u64::from(self.inst.immediate8()) % lanes;
        if op.info().result != Type::V128 {
            let vector = self.read_vector(1)?;
            return Ok(self.with(op, lane, &[vector]));
        }
        let (vector, value) = (self.read_vector(0)?, self.read(1)?);
        let value = self.cast(value, if lanes == 2 { Type::I64 } else { Type::I32 });
        Ok(self.with(op, lane, &[vector, value]))
    }
}
