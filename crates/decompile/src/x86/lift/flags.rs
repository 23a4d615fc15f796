//! Flags as values.
//!
//! An instruction only notes how its flags would be computed. Whoever reads a condition gets it from
//! that note as one comparison, such as `a < b`, and never sees the flags. A condition that is read
//! in another block is computed at the end of this one, into a variable of its own.

use super::{CASE, Lifter, Outcome};
use crate::x86::emit::Emit;
use crate::x86::flow::{Flow, Preds, Transfer};
use iced_x86::{ConditionCode, Instruction, Mnemonic, RflagsBits};
use phial_ir::{Op, Type, Value};

/// A condition or its opposite, in the order of their encodings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    Overflow,
    Below,
    Equal,
    BelowOrEqual,
    Sign,
    Parity,
    Less,
    LessOrEqual,
}
use Condition::*;

const CONDITIONS: [Condition; 8] =
    [Overflow, Below, Equal, BelowOrEqual, Sign, Parity, Less, LessOrEqual];

/// The names of the conditions' variables.
pub(super) const NAMES: [&str; 8] = ["OF", "CF", "ZF", "BE", "SF", "PF", "LT", "LE"];

/// The conditions that are one flag each.
const FLAGS: [Condition; 5] = [Overflow, Below, Equal, Sign, Parity];

impl Condition {
    /// The flags that it depends on.
    fn flags(self) -> u32 {
        const OF: u32 = RflagsBits::OF;
        const ZF: u32 = RflagsBits::ZF;
        const SF: u32 = RflagsBits::SF;
        [OF, RflagsBits::CF, ZF, RflagsBits::CF | ZF, SF, RflagsBits::PF, SF | OF, ZF | SF | OF]
            [self as usize]
    }

    /// The condition that `inst` tests, and whether it wants the opposite.
    fn of(inst: &Instruction) -> Option<(Condition, bool)> {
        let code = (inst.condition_code() as usize).checked_sub(ConditionCode::o as usize)?;
        Some((CONDITIONS[code / 2], code % 2 == 1))
    }
}

/// How flags would be computed. The integers have `bits` bits, and are the operands and the result.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Source {
    /// They were computed in another block.
    #[default]
    Variables,
    /// No compiler reads them after this.
    Unknown,
    Add(u32, [Value; 3]),
    Sub(u32, [Value; 3]),
    /// A result, with the carry and the overflow clear.
    Logic(u32, Value),
    /// A result, a carry and an overflow.
    Given(u32, Value, Option<Value>, Option<Value>),
    Floats(Value, Value),
}

#[derive(Default)]
pub(super) struct Flags {
    /// The source of each of [`FLAGS`].
    sources: [Source; 5],
    /// That of the instruction in hand.
    pub next: Option<Source>,
}

/// For each step, a bit for each condition that is read after it before it changes.
pub(super) fn live_conditions(flow: &Flow, preds: &Preds) -> Vec<u8> {
    let mut live_out = vec![0u8; flow.steps.len()];
    let single = |flags: u32| {
        FLAGS.iter().filter(|c| c.flags() & flags != 0).fold(0, |set, &c| set | 1 << c as u8)
    };
    let reads = |inst: &Instruction| match Condition::of(inst) {
        Some((condition, _)) => 1 << condition as u8,
        None if inst.rflags_read() == BelowOrEqual.flags() => 1 << BelowOrEqual as u8,
        None => single(inst.rflags_read()),
    };
    let mut pending: Vec<_> = flow.steps.iter().map(|step| reads(&step.inst)).enumerate().collect();
    pending.retain(|&(_, live_in)| live_in != 0);
    while let Some((index, live_in)) = pending.pop() {
        for &pred in &preds[index] {
            let (step, new) = (&flow.steps[pred], live_in & !live_out[pred]);
            if new == 0 || matches!(step.transfer, Transfer::Call(_)) {
                continue;
            }
            live_out[pred] |= new;
            let changed = step.inst.rflags_modified();
            let before = |&c: &Condition| match c.flags() & changed {
                _ if new >> c as u8 & 1 == 0 => 0,
                0 => 1 << c as u8,
                _ => single(c.flags() & !changed),
            };
            pending.push((pred, CONDITIONS.iter().map(before).fold(0, |all, one| all | one)));
        }
    }
    live_out
}

impl Lifter<'_> {
    /// Gives the flags that the instruction in hand changed their new source.
    pub(super) fn settle_flags(&mut self) -> Outcome {
        let (changed, undefined) = (self.inst.rflags_modified(), self.inst.rflags_undefined());
        let source = self.flags.next.take().unwrap_or(Source::Unknown);
        for (position, flag) in FLAGS.into_iter().enumerate().filter(|f| f.1.flags() & changed != 0)
        {
            let source = if flag.flags() & undefined == 0 { source } else { Source::Unknown };
            if self.listing.is_some() {
                let value =
                    self.evaluate(source, flag).unwrap_or_else(|| self.constant(Type::I32, 0));
                self.set(CASE + 1 + flag as usize, value);
            } else {
                self.flags.sources[position] = source;
            }
        }
        Ok(())
    }

    /// Writes the variables of the conditions `live`.
    pub(super) fn save_conditions(&mut self, live: u8) -> Outcome {
        if self.listing.is_none() && self.flags.sources != [Source::Variables; 5] {
            let wanted = CONDITIONS.into_iter().filter(|&c| live >> c as u8 & 1 != 0);
            let values =
                wanted.map(|c| Ok((c, self.condition(c)?))).collect::<Outcome<Vec<_>>>()?;
            values.into_iter().for_each(|(c, value)| self.set(CASE + 1 + c as usize, value));
        }
        Ok(())
    }

    /// The condition that the instruction in hand tests.
    pub(super) fn tested(&mut self) -> Outcome<Value> {
        let (condition, is_negated) = Condition::of(&self.inst).ok_or(super::UNSUPPORTED)?;
        let value = self.condition(condition)?;
        Ok(if is_negated { self.not(value) } else { value })
    }

    pub(super) fn jump_condition(&mut self) -> Outcome<Value> {
        if self.inst.mnemonic() == Mnemonic::Jrcxz {
            let count = self.get(crate::x86::registers::RCX);
            return Ok(self.op_int(Op::I32Eq, count, 0));
        }
        if self.inst.is_jcc_short_or_near() { self.tested() } else { Err(super::UNSUPPORTED) }
    }

    pub(super) fn condition(&mut self, condition: Condition) -> Outcome<Value> {
        let all = FLAGS.iter().zip(self.flags.sources);
        let mut sources =
            all.filter(|(flag, _)| flag.flags() & condition.flags() != 0).map(|s| s.1);
        let first = sources.next().unwrap_or_default();
        if sources.all(|source| source == first)
            && let Some(value) = self.evaluate(first, condition)
        {
            return Ok(value);
        }
        let (op, a, b) = match condition {
            BelowOrEqual => (Op::I32Or, Below, Equal),
            Less => (Op::I32Xor, Sign, Overflow),
            LessOrEqual => (Op::I32Or, Less, Equal),
            _ => return Err("needs a flag that has no certain value"),
        };
        let operands = [self.condition(a)?, self.condition(b)?];
        Ok(self.op(op, &operands))
    }

    fn compare(&mut self, op: Op, bits: u32, operands: [Value; 2]) -> Value {
        let signed = matches!(op, Op::I32LtS | Op::I32LeS);
        let operands = operands.map(|operand| self.extend(operand, bits, signed));
        self.op(op, &operands)
    }

    fn compare_zero(&mut self, op: Op, bits: u32, value: Value) -> Value {
        let zero = self.constant(self.ty(value), 0);
        self.compare(op, bits, [value, zero])
    }

    /// Whether adding or subtracting these operands overflowed, given the result.
    pub(super) fn overflow(&mut self, bits: u32, [a, b, result]: [Value; 3], adds: bool) -> Value {
        let changed = self.op(Op::I32Xor, &[a, result]);
        let other = self.op(Op::I32Xor, &[b, if adds { result } else { a }]);
        let both = self.op(Op::I32And, &[changed, other]);
        self.compare_zero(Op::I32LtS, bits, both)
    }

    /// The condition, if this source gives it in one piece.
    fn evaluate(&mut self, source: Source, condition: Condition) -> Option<Value> {
        use Source::*;
        Some(match (source, condition) {
            (Variables, _) if self.listing.is_none() || FLAGS.contains(&condition) => {
                self.get(CASE + 1 + condition as usize)
            }
            (Floats(a, b), _) => self.compare_floats(a, b, condition)?,
            (Sub(bits, [a, b, _]), Below) => self.compare(Op::I32LtU, bits, [a, b]),
            (Sub(bits, [a, b, _]), Equal) => self.compare(Op::I32Eq, bits, [a, b]),
            (Sub(bits, [a, b, _]), BelowOrEqual) => self.compare(Op::I32LeU, bits, [a, b]),
            (Sub(bits, [a, b, _]), Less) => self.compare(Op::I32LtS, bits, [a, b]),
            (Sub(bits, [a, b, _]), LessOrEqual) => self.compare(Op::I32LeS, bits, [a, b]),
            (Sub(bits, values), Overflow) => self.overflow(bits, values, false),
            (Add(bits, values), Overflow) => self.overflow(bits, values, true),
            (Add(bits, [a, _, result]), Below) => self.compare(Op::I32LtU, bits, [result, a]),
            (Add(bits, [a, b, _]), Less | LessOrEqual) => {
                let negated =
                    self.number(b).filter(|&b| b << (64 - bits) != 1 << 63)?.wrapping_neg();
                let b = self.constant(self.ty(a), negated);
                self.compare(if condition == Less { Op::I32LtS } else { Op::I32LeS }, bits, [a, b])
            }
            (Logic(..), Below | Overflow) => self.constant(Type::I32, 0),
            (Logic(bits, result), BelowOrEqual) => self.compare_zero(Op::I32Eq, bits, result),
            (Logic(bits, result), Less) => self.compare_zero(Op::I32LtS, bits, result),
            (Logic(bits, result), LessOrEqual) => self.compare_zero(Op::I32LeS, bits, result),
            (Given(_, _, carry, _), Below) => carry?,
            (Given(_, _, _, overflow), Overflow) => overflow?,
            (
                Add(bits, [.., result])
                | Sub(bits, [.., result])
                | Logic(bits, result)
                | Given(bits, result, ..),
                _,
            ) => match condition {
                Equal => self.compare_zero(Op::I32Eq, bits, result),
                Sign => self.compare_zero(Op::I32LtS, bits, result),
                Parity => {
                    let byte = self.op_int(Op::I32And, result, 0xff);
                    let ones = self.op(Op::I32Popcnt, &[byte]);
                    let odd = self.op_int(Op::I32And, ones, 1);
                    self.op_int(Op::I32Eq, odd, 0)
                }
                _ => return None,
            },
            (Variables | Unknown, _) => return None,
        })
    }

    /// A comparison of floats sets the zero, carry and parity flags if either is a NaN.
    fn compare_floats(&mut self, a: Value, b: Value, condition: Condition) -> Option<Value> {
        use Op::*;
        let is_single = self.ty(a) == Type::F32;
        let [eq, gt, ge] = if is_single { [F32Eq, F32Gt, F32Ge] } else { [F64Eq, F64Gt, F64Ge] };
        Some(match condition {
            Below | BelowOrEqual => {
                let above = self.op(if condition == Below { ge } else { gt }, &[a, b]);
                self.not(above)
            }
            Parity => self.unordered(a, b),
            Equal => {
                let parts = [self.op(eq, &[a, b]), self.unordered(a, b)];
                self.op(I32Or, &parts)
            }
            Sign | Overflow => self.constant(Type::I32, 0),
            Less | LessOrEqual => return None,
        })
    }

    pub(super) fn unordered(&mut self, a: Value, b: Value) -> Value {
        let ne = if self.ty(a) == Type::F32 { Op::F32Ne } else { Op::F64Ne };
        let parts = [a, b].map(|x| self.with(ne, 0, &[x, x]));
        self.op(Op::I32Or, &parts)
    }
}
