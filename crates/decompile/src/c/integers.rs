//! The IR's integer operators in C, with only the casts that change the result.
//!
//! An integer of the IR has no sign. It is written as any C expression whose value is the same
//! modulo its width: a 64-bit one may be an `i32`, which stands for its own sign extension. Each
//! function here works out what C's conversions would make of its operands, and casts only where
//! that is wrong or could overflow a signed type.

use super::ranges::Range;
use super::syntax::{Binary, Expr, Kind, Notation, Unary};
use super::ty::{Int, Ty};
use phial_ir::Type;

/// An integer of the IR.
#[derive(Clone)]
pub(super) struct Number {
    pub expr: Expr,
    /// Its bounds, read as signed.
    pub range: Range,
    /// The unsigned type of its width.
    pub whole: Int,
}

impl Number {
    /// The constant with this value, read as signed.
    pub fn constant(value: i64, whole: Int) -> Number {
        // Far below zero it is more likely a pattern of bits.
        let expr = match value < -(1 << (4 * whole.bytes)) {
            true => Expr::int(value.into()).cast(whole.into()),
            false => Expr::int(value.into()),
        };
        Number { expr, range: Range::new(value, value), whole }
    }

    fn int(&self) -> Int {
        self.expr.ty.int().expect("a number has an integer type")
    }

    fn cast(self, int: Int) -> Number {
        Number { expr: self.expr.cast(int.into()), ..self }
    }

    /// Whether converting it to `int` gives its bits as a signed, or an unsigned, number.
    fn reads_as(&self, int: Int, is_signed: bool) -> bool {
        if int.bytes == self.whole.bytes {
            return int.is_signed == is_signed || self.range.is_natural();
        }
        let is_natural = self.range.is_natural() || !self.int().is_signed;
        let keeps_value = int.is_signed == self.int().is_signed || is_natural;
        keeps_value && (is_signed || is_natural)
    }

    /// An expression whose value is its bits as a signed, or an unsigned, number.
    pub fn read(self, is_signed: bool) -> Expr {
        match self.reads_as(self.int(), is_signed) {
            true => self.expr,
            false => self.expr.cast(self.whole.with_sign(is_signed).into()),
        }
    }

    /// An expression of its full width, as a variadic argument must be.
    pub fn widened(self) -> Expr {
        let int = self.int().promoted();
        if int.bytes == self.whole.bytes {
            self.expr
        } else {
            self.cast(Int::I64.with_sign(int.is_signed)).expr
        }
    }

    /// Its low bytes, extended as `int` says.
    pub fn truncated(self, int: Int) -> Expr {
        let bits = 8 * u32::from(int.bytes);
        let all = if int.is_signed { Range::signed(bits) } else { Range::unsigned(bits) };
        let is_idle = self.range.within(all) && self.int().bytes <= int.bytes;
        if is_idle && self.reads_as(self.int(), true) {
            self.expr
        } else {
            self.expr.cast(int.into())
        }
    }

    /// Whether it came from a byte, so that a constant beside it is likely a character.
    pub fn is_byte(&self) -> bool {
        self.int().bytes == 1 && self.expr.number().is_none()
    }
}

/// Casts as few operands as possible, so that their common type is `wanted`.
fn convert(mut a: Number, mut b: Number, wanted: Int) -> (Number, Number) {
    let is_wrong = |n: &Number| n.int().common(wanted) != wanted;
    if is_wrong(&a) {
        a = a.cast(wanted);
    }
    if is_wrong(&b) {
        b = b.cast(wanted);
    }
    let is_wide = |n: &Number| n.int().bytes >= wanted.bytes;
    let is_cast = |n: &Number| matches!(n.expr.kind, Kind::Cast(..)) && is_wide(n);
    // A cast that is there already changes for free. One on the right leaves room for `+=`.
    let is_right = b.expr.number().is_some()
        || is_cast(&b)
        || (is_wide(&b) && matches!(a.expr.kind, Kind::Local(_)));
    match a.int().common(b.int()) == wanted {
        true => (a, b),
        false if is_right && !is_cast(&a) => (a, b.cast(wanted)),
        false => (a.cast(wanted), b),
    }
}

fn join(op: Binary, (a, b): (Number, Number)) -> Expr {
    let ty = a.int().common(b.int()).into();
    a.expr.binary(op, b.expr, ty)
}

/// Operands whose common type holds both as signed, or as unsigned, numbers.
fn exact(a: Number, b: Number, is_signed: bool, must_be_wide: bool) -> (Number, Number) {
    let (common, wanted) = (a.int().common(b.int()), a.whole.with_sign(is_signed));
    let is_wide = common.bytes == wanted.bytes || !must_be_wide;
    let is_right = is_wide && a.reads_as(common, is_signed) && b.reads_as(common, is_signed);
    if is_right { (a, b) } else { convert(a, b, wanted) }
}

/// Operands that keep all their bits in their common type.
pub(super) fn alike(a: Number, b: Number) -> (Number, Number) {
    let common = a.int().common(b.int());
    let is_right =
        common.bytes == a.whole.bytes || (a.reads_as(common, true) && b.reads_as(common, true));
    let (a, b) = if is_right { (a, b) } else { convert(a, b, Int::I64) };
    // A pattern of bits is written in the type of the other operand.
    match (a.int().promoted(), b.expr.number()) {
        (int, Some(_)) if int.bytes == a.whole.bytes && int.is_signed && !b.int().is_signed => {
            let b = b.cast(int);
            (a, b)
        }
        _ => (a, b),
    }
}

/// `is_signed` is `None` for a test of equality.
pub(super) fn compare(op: Binary, mut a: Number, mut b: Number, is_signed: Option<bool>) -> Expr {
    if a.is_byte() && (is_signed.is_none() || b.expr.number().is_some_and(|c| c > 31)) {
        b.expr = b.expr.written_as(Notation::Character);
    }
    // Bytes are equal under either sign.
    let byte = |n: &Number| match &n.expr.kind {
        Kind::Cast(inner, _) if n.is_byte() && inner.ty.size() == 1 => Some((**inner).clone()),
        _ => None,
    };
    let (a, b) = match (is_signed, byte(&a), byte(&b)) {
        (None, Some(x), Some(y)) if x.ty == y.ty && a.int() == b.int() => {
            return x.binary(op, y, Ty::INT);
        }
        (None, Some(x), _) if b.range.within(Range::unsigned(7)) => {
            a.expr = x;
            (a, b)
        }
        (None, ..) => alike(a, b),
        (Some(is_signed), ..) => exact(a, b, is_signed, false),
    };
    a.expr.binary(op, b.expr, Ty::INT)
}

/// A division or a remainder that does not trap.
pub(super) fn divide(op: Binary, a: Number, b: Number, is_signed: bool) -> Expr {
    let may_overflow = b.range.lo < 0 && is_signed;
    join(op, exact(a, b, is_signed, may_overflow))
}

/// `+`, `-` or `*`. `bounds` are those of the result, if it cannot overflow as signed.
pub(super) fn wrapping(mut op: Binary, a: Number, mut b: Number, bounds: Option<Range>) -> Expr {
    if let (Binary::Add | Binary::Sub, Some(c @ -0xffff_ffff..0)) = (op, b.expr.number()) {
        op = if op == Binary::Add { Binary::Sub } else { Binary::Add };
        b = Number { expr: Expr::int(-c), ..b };
    }
    if a.is_byte()
        && op != Binary::Mul
        && b.expr.number().is_some_and(|c| matches!(c, 48 | 65 | 97))
    {
        b.expr = b.expr.written_as(Notation::Character);
    }
    let (common, whole) = (a.int().common(b.int()), a.whole);
    let fits = |all| bounds.is_some_and(|bounds| bounds.within(all));
    let is_right = match (common.bytes == whole.bytes, common.is_signed) {
        (true, is_signed) => !is_signed || bounds.is_some(),
        (false, true) => fits(Range::signed(32)),
        (false, false) => fits(Range::unsigned(32)),
    };
    if op == Binary::Sub && a.expr.number() == Some(0) {
        let int = if is_right { common } else { whole.with_sign(bounds.is_some()) };
        let b = if b.int().promoted() == int { b } else { b.cast(int) };
        return b.expr.unary(Unary::Negate, int.into());
    }
    join(op, if is_right { (a, b) } else { convert(a, b, whole.with_sign(bounds.is_some())) })
}

/// The sum of 64-bit terms, each times its scale. `is_exact` promises that none of it overflows.
pub(super) fn total(terms: impl Iterator<Item = (Number, i64)>, is_exact: bool) -> Option<Number> {
    let apply = |op: Binary, a: Number, b: Number| {
        let arithmetic: fn(i128, i128) -> i128 = match op {
            Binary::Add => |a, b| a + b,
            Binary::Sub => |a, b| a - b,
            _ => |a, b| a * b,
        };
        let (all, whole) = (Range::signed(64), a.whole);
        let bounds = a.range.combine(b.range, Type::I64, arithmetic).or(is_exact.then_some(all));
        Number { expr: wrapping(op, a, b, bounds), range: bounds.unwrap_or(all), whole }
    };
    terms.fold(None, |total, (term, scale)| {
        let (whole, op) = (term.whole, if scale < 0 { Binary::Sub } else { Binary::Add });
        let term = match scale.wrapping_abs() {
            1 => term,
            scale => apply(Binary::Mul, term, Number::constant(scale, whole)),
        };
        Some(match total {
            None if op == Binary::Add => term,
            total => apply(op, total.unwrap_or(Number::constant(0, whole)), term),
        })
    })
}

/// `&`, `|` or `^`.
pub(super) fn bitwise(op: Binary, a: Number, mut b: Number) -> Expr {
    let mask = |bytes| Int { bytes, is_signed: false };
    match (op, b.expr.number()) {
        (Binary::And, Some(0xff)) => return a.truncated(mask(1)),
        (Binary::And, Some(0xffff)) => return a.truncated(mask(2)),
        (Binary::And, Some(0xffff_ffff)) => return a.truncated(mask(4)),
        (Binary::Xor, Some(-1)) => {
            let int = a.int().promoted();
            let a = if int.is_signed || int.bytes == a.whole.bytes { a.expr } else { a.widened() };
            let ty = a.ty.int().map_or(a.ty, |int| int.promoted().into());
            return a.unary(Unary::Complement, ty);
        }
        _ => b.expr = b.expr.written_as(Notation::Mask),
    }
    let is_wide = a.int().common(b.int()).bytes == a.whole.bytes;
    join(op, if is_wide { (a, b) } else { alike(a, b) })
}

/// The count of a shift, which the IR takes modulo the width.
fn count(by: Number) -> Expr {
    let most = 8 * i64::from(by.whole.bytes) - 1;
    match by.expr.number() {
        Some(c) => Expr::int(c & i128::from(most)),
        None if by.range.within(Range::new(0, most)) => by.expr,
        None => {
            let low = by.expr.assigned(Int::CHAR.into());
            let ty = low.ty.int().map_or(low.ty, |int| int.promoted().into());
            low.binary(Binary::And, Expr::int(most.into()), ty)
        }
    }
}

pub(super) fn shift_left(a: Number, by: Number, bounds: Option<Range>) -> Expr {
    let int = a.int().promoted();
    let all = if int.bytes == a.whole.bytes { Range::signed(64) } else { Range::signed(32) };
    let fits = bounds.is_some_and(|bounds| bounds.is_natural() && bounds.within(all));
    let int = if fits { int } else { a.whole };
    let a = if a.int().promoted() == int { a.expr } else { a.expr.cast(int.into()) };
    a.binary(Binary::Shl, count(by), int.into())
}

pub(super) fn shift_right(a: Number, by: Number, is_signed: bool) -> Expr {
    let is_wide_enough =
        by.range.within(Range::new(0, 31)) || a.int().promoted().bytes == a.whole.bytes;
    let whole = a.whole.with_sign(is_signed);
    let a = if is_wide_enough { a.read(is_signed) } else { a.expr.cast(whole.into()) };
    let ty = a.ty.int().map_or(a.ty, |int| int.promoted().into());
    a.binary(Binary::Shr, count(by), ty)
}
