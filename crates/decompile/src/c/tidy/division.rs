//! Recognizes the multiplications and shifts that compilers put in place of a division.
//!
//! ```text
//! (x * 0x66666667 >> 34) - (x >> 31)        =>        x / 10
//! ```
//!
//! It finds a value of the form `floor(x * m / 2^s)`, and proves from the bounds of `x` that this is
//! a quotient, as in Granlund and Montgomery, "Division by Invariant Integers using Multiplication"
//! (1994). So a near miss stays as it is.

use crate::c::ranges::{Range, Ranges};
use crate::c::sum::Sum;
use crate::query::{integer, width};
use phial_ir::Op::{self, *};
use phial_ir::{Function, Type, Value};
use phial_passes::narrow;

/// The longest sequence has this many operators above its multiplication.
const MAX_DEPTH: u32 = 7;

/// `x op divisor`, where `op` is the `i32` form of a division or a remainder. If `x` is narrower
/// than the value that this stands for, the result is extended as `op` is signed or not; if it is
/// wider, the result is cut.
pub(super) struct Division {
    pub op: Op,
    pub x: Value,
    pub divisor: i64,
}

/// `floor(x * multiplier / 2^shift)`, with no overflow.
#[derive(Clone, Copy)]
struct Scaled {
    x: Value,
    is_signed: bool,
    multiplier: i128,
    shift: u32,
}

pub(super) struct Matcher<'a> {
    pub f: &'a Function,
    pub ranges: &'a Ranges,
}

impl Matcher<'_> {
    /// The division that `value` computes, if it is one of the known sequences.
    pub fn division(&self, value: Value) -> Option<Division> {
        let found = match narrow(self.f[value].op) {
            I32ShrU | I32WrapI64 | I64MulHighU => self.unsigned(value),
            I32ShrS => self.by_power(value).or_else(|| self.unsigned(value)),
            I32Sub | I32Add => self.signed(value).or_else(|| self.rest_of_power(value)),
            _ => None,
        };
        found.filter(|found| width(self.f[found.x].ty) <= width(self.f[value].ty))
    }

    fn binary(&self, value: Value, op: Op) -> Option<(Value, Value)> {
        let args = self.f.args(value);
        (narrow(self.f[value].op) == op).then(|| (args[0], args[1]))
    }

    fn with_constant(&self, value: Value, op: Op) -> Option<(Value, i64)> {
        let (x, c) = self.binary(value, op)?;
        Some((x, integer(self.f, c)?))
    }

    fn shifted(&self, value: Value, op: Op) -> Option<(Value, u32)> {
        let (x, count) = self.with_constant(value, op)?;
        Some((x, count as u32 % width(self.f[x].ty)))
    }

    /// The operand of an extension that keeps its number, else the value itself.
    fn unextended(&self, value: Value, is_signed: bool) -> Value {
        let extension = if is_signed { I64ExtendI32S } else { I64ExtendI32U };
        if self.f[value].op == extension { self.f.args(value)[0] } else { value }
    }

    /// A value that a rewrite has just made has no range yet.
    fn range(&self, x: Value) -> Range {
        let known = self.ranges.of.get(x.as_u32() as usize).copied();
        known.unwrap_or(Range::full(self.f[x].ty))
    }

    fn bounds(&self, x: Value, is_signed: bool) -> (i128, i128) {
        match self.range(x) {
            range if is_signed || range.is_natural() => (range.lo.into(), range.hi.into()),
            _ => (0, (1 << width(self.f[x].ty)) - 1),
        }
    }

    /// Whether every result of `scaled` is a number of the type.
    fn fits(&self, scaled: Scaled, ty: Type) -> bool {
        let ((lo, hi), bits) = (self.bounds(scaled.x, scaled.is_signed), width(ty));
        let limit = 1 << (bits - u32::from(scaled.is_signed));
        let is_within = |x: i128| match x.checked_mul(scaled.multiplier) {
            Some(product) => (-limit..limit).contains(&(product >> scaled.shift)),
            None => bits == 64 && scaled.multiplier.unsigned_abs() >> scaled.shift == 0,
        };
        scaled.shift < 127 && is_within(lo) && is_within(hi)
    }

    fn scaled(&self, value: Value, is_signed: bool, depth: u32) -> Option<Scaled> {
        let (f, op) = (self.f, narrow(self.f[value].op));
        let inner = |value| self.scaled(value, is_signed, depth.checked_sub(1)?);
        let start = |x, multiplier, shift| Scaled { x, is_signed, multiplier, shift };
        let shift = |scaled: Scaled, by: u32| Scaled { shift: scaled.shift + by, ..scaled };
        let plus_x = |scaled: Scaled| {
            Some(Scaled { multiplier: scaled.multiplier.checked_add(1 << scaled.shift)?, ..scaled })
        };
        let product = || {
            let sum = Sum::of(f, value, |_| true);
            let (&[(x, by)], 0) = (&sum.terms[..], sum.constant) else { return None };
            (x != value && (is_signed || by > 0))
                .then(|| start(self.unextended(x, is_signed), by.into(), 0))
        };
        let found = match op {
            I64MulHighS | I64MulHighU if is_signed == (op == I64MulHighS) => {
                let (x, by) = self.with_constant(value, op)?;
                start(x, if is_signed { by.into() } else { (by as u64).into() }, 64)
            }
            I32ShrS | I32ShrU => {
                let (x, by) = self.shifted(value, op)?;
                let agrees = is_signed == (op == I32ShrS) || self.range(x).is_natural();
                shift(inner(x).filter(|_| agrees)?, by)
            }
            // The bits that the two right shifts disagree on are cut off.
            I32WrapI64 => match self.shifted(f.args(value)[0], I32ShrU) {
                Some((x, by @ ..=32)) => shift(inner(x)?, by),
                _ => inner(f.args(value)[0])?,
            },
            I32Add => product().or_else(|| {
                let (a, b) = self.binary(value, op)?;
                [(a, b), (b, a)].into_iter().find_map(|(high, other)| {
                    let scaled = inner(high)?;
                    if other == scaled.x {
                        return plus_x(scaled);
                    }
                    // `(x - high) / 2 + high` is `(x + high) / 2` without the carry.
                    let (difference, 1) = self.shifted(other, I32ShrU)? else { return None };
                    let is_average = self.binary(difference, I32Sub)? == (scaled.x, high);
                    let is_smaller = scaled.multiplier >> scaled.shift == 0;
                    (is_average && is_smaller && !is_signed).then_some(shift(plus_x(scaled)?, 1))
                })
            })?,
            I32Mul | I32Sub | I32Shl => product()?,
            _ => return None,
        };
        self.fits(found, f[value].ty).then_some(found)
    }

    /// The `d` for which `scaled` is `x / d`, but one less where `x` is negative.
    fn divisor(&self, scaled: Scaled) -> Option<i64> {
        let multiplier = u128::try_from(scaled.multiplier).ok().filter(|&m| m > 0)?;
        let (unit, (lo, hi)) = (1u128 << scaled.shift, self.bounds(scaled.x, scaled.is_signed));
        let divisor = unit.div_ceil(multiplier);
        let error = multiplier.checked_mul(divisor)? - unit;
        let holds = error > 0
            && error.checked_mul(hi.max(0) as u128)? < unit
            && error.checked_mul(lo.min(0).unsigned_abs())? <= unit;
        i64::try_from(divisor)
            .ok()
            .filter(|&d| holds && (3..=Range::full(self.f[scaled.x].ty).hi).contains(&d))
    }

    fn unsigned(&self, value: Value) -> Option<Division> {
        let scaled = self.scaled(value, false, MAX_DEPTH)?;
        let (mut x, mut divisor) = (scaled.x, self.divisor(scaled)?);
        // An even divisor may be split into a shift and an odd one.
        if let Some((whole, by)) =
            self.shifted(x, I32ShrU).filter(|&(_, by)| by < 16 && divisor < 1 << 15)
        {
            (x, divisor) = (whole, divisor << by);
        }
        Some(Division { op: I32DivU, x, divisor })
    }

    /// The value whose sign `value` spreads or isolates, by the right shift `op`.
    fn sign(&self, value: Value, op: Op) -> Option<Value> {
        let value = if self.f[value].op == I32WrapI64 { self.f.args(value)[0] } else { value };
        let (x, by) = self.shifted(value, op)?;
        (by == width(self.f[x].ty) - 1).then_some(x)
    }

    fn signed(&self, value: Value) -> Option<Division> {
        let (op, &[a, b]) = (narrow(self.f[value].op), self.f.args(value)) else { return None };
        let (shift, direction) = if op == I32Sub { (I32ShrS, -1) } else { (I32ShrU, 1) };
        [(a, b, 1), (b, a, direction)].into_iter().find_map(|(floor, sign, direction)| {
            let (signed, scaled) = (self.sign(sign, shift)?, self.scaled(floor, true, MAX_DEPTH)?);
            let has_same_sign = self.unextended(signed, true) == scaled.x
                || (self.scaled(signed, true, MAX_DEPTH))
                    .is_some_and(|other| other.x == scaled.x && other.multiplier > 0);
            let divisor = direction * self.divisor(scaled)?;
            has_same_sign.then_some(Division { op: I32DivS, x: scaled.x, divisor })
        })
    }

    /// The `x` and `k` for which `value` is `2^k - 1` if `x` is negative, and else 0.
    fn bias(&self, value: Value) -> Option<(Value, u32)> {
        let (x, by) = self.shifted(value, I32ShrU)?;
        let bits = width(self.f[x].ty) - by;
        match self.shifted(x, I32ShrS) {
            Some((x, spread)) if spread + 1 == width(self.f[x].ty) => Some((x, bits)),
            _ => (bits == 1).then_some((x, 1)),
        }
    }

    /// The `x` and `k` for which `value` is `x` plus that bias.
    fn biased(&self, value: Value) -> Option<(Value, u32)> {
        if let Some((a, b)) = self.binary(value, I32Add) {
            let adds = |(x, bias)| self.bias(bias).filter(|found| found.0 == x);
            return [(a, b), (b, a)].into_iter().find_map(adds);
        }
        let (Select, &[a, b, test]) = (self.f[value].op, self.f.args(value)) else { return None };
        let op = narrow(self.f[test].op);
        let (x, negative, other) = match op {
            I32LtS if let Some((x, 0)) = self.with_constant(test, op) => (x, a, b),
            I32GeS if let Some((x, 0)) = self.with_constant(test, op) => (x, b, a),
            _ => return None,
        };
        let (same, bias) = self.with_constant(negative, I32Add)?;
        let is_mask = bias > 0 && bias & bias.wrapping_add(1) == 0;
        (same == x && other == x && is_mask).then(|| (x, bias.count_ones()))
    }

    fn power(&self, op: Op, x: Value, bits: u32) -> Option<Division> {
        (bits + 1 < width(self.f[x].ty)).then(|| Division { op, x, divisor: 1 << bits })
    }

    fn by_power(&self, value: Value) -> Option<Division> {
        let (biased, by) = self.shifted(value, I32ShrS)?;
        self.power(I32DivS, self.biased(biased).filter(|found| found.1 == by)?.0, by)
    }

    /// `(x + bias & mask) - bias`, or `x - (x + bias & ~mask)`.
    fn rest_of_power(&self, value: Value) -> Option<Division> {
        let (a, b) = self.binary(value, I32Sub)?;
        let masked = |value| {
            let (biased, mask) = self.with_constant(value, I32And)?;
            let (x, bits) = self.biased(biased)?;
            Some((x, bits, mask, (-1i64).checked_shl(bits)?))
        };
        match (masked(a), masked(b)) {
            (Some((x, bits, mask, high)), _)
                if mask == !high && self.bias(b) == Some((x, bits)) =>
            {
                self.power(I32RemS, x, bits)
            }
            (_, Some((x, bits, mask, high))) if mask == high && a == x => {
                self.power(I32RemS, x, bits)
            }
            _ => None,
        }
    }

    /// The remainder that a comparison tests for zero by a multiplication with the divisor's
    /// inverse, as in Warren, "Hacker's Delight", 10-17; and whether it holds if that is zero.
    pub fn divisibility(&self, test: Value) -> Option<(Division, bool)> {
        let (op, &[value, bound]) = (narrow(self.f[test].op), self.f.args(test)) else {
            return None;
        };
        let (bits, bound) = (width(self.f[value].ty), self.f.number(bound)?);
        let most = match op {
            I32LeU | I32GtU => bound,
            I32LtU | I32GeU => bound.checked_sub(1)?,
            _ => return None,
        };
        let left = self.shifted(value, I32Rotl).map(|(value, by)| (value, (bits - by) % bits));
        let (value, twos) = self.shifted(value, I32Rotr).or(left).unwrap_or((value, 0));
        let (value, offset) = self.with_constant(value, I32Add).unwrap_or((value, 0));
        let ((x, inverse), all) = (self.with_constant(value, I32Mul)?, u64::MAX >> (64 - bits));
        // Newton's method doubles the right bits of an inverse at each step.
        let step =
            |odd: u64, _| odd.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse as u64)));
        let odd = (0..5).fold(inverse as u64, step) & all;
        (inverse & 1 == 1 && (3..1 << 15).contains(&odd) && twos < 16).then_some(())?;
        let (divisor, half) = (odd << twos, ((all >> 1) / odd) >> twos << twos);
        let kind = match offset as u64 & all {
            0 if most == all / divisor => I32RemU,
            offset if offset == half && most == (2 * half) >> twos => I32RemS,
            _ => return None,
        };
        Some((Division { op: kind, x, divisor: divisor as i64 }, matches!(op, I32LeU | I32LtU)))
    }

    /// `x - x / d * d`, once the quotient has been recognized.
    pub fn remainder(&self, sum: &Sum) -> Option<Division> {
        let (&[a, b], 0) = (&sum.terms[..], sum.constant) else { return None };
        let unwrapped =
            |value: Value| (self.f[value].op == I32WrapI64).then(|| self.f.args(value)[0]);
        [(a, b), (b, a)].into_iter().find_map(|((x, one), (quotient, scale))| {
            let (x, quotient) = unwrapped(x).zip(unwrapped(quotient)).unwrap_or((x, quotient));
            [(I32DivS, I32RemS), (I32DivU, I32RemU)].into_iter().find_map(|(division, op)| {
                let (dividend, divisor) = self.with_constant(quotient, division)?;
                let holds = one == 1 && dividend == x && divisor > 1 && scale == -divisor;
                holds.then_some(Division { op, x, divisor })
            })
        })
    }
}
