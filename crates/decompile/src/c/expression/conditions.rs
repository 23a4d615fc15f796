//! Comparisons, truth values and `?:`.

use super::{Translator, binary};
use crate::c::fold::Role;
use crate::c::integers::{self, Number};
use crate::c::ranges::Range;
use crate::c::syntax::{Binary, Expr, Kind, Unary};
use crate::c::ty::{Int, Pointee, Ty};
use crate::query::{integer, is_test};
use phial_ir::Op::{self, *};
use phial_ir::Value;
use phial_passes::narrow;

impl Translator<'_> {
    /// A use that asks only whether a value is not zero.
    pub fn condition(&mut self, mut value: Value) -> Expr {
        if let (I32Ne | I64Ne, Role::Inline, &[x, zero]) =
            (self.f[value].op, self.roles[value], self.f.args(value))
            && self.f.number(zero) == Some(0)
        {
            value = x;
        }
        let expr = self.operand(value);
        let is_flag =
            self.procedure.ranges.of[value].hi == 1 && self.procedure.ranges.of[value].lo == 0;
        match &expr.kind {
            Kind::Cast(inner, _)
                if expr.ty.size() == inner.ty.size()
                    && inner.ty.int().is_some()
                    && expr.ty.size() == 1 =>
            {
                (**inner).clone()
            }
            Kind::Binary(Binary::And, bits, mask)
                if mask.number().is_some_and(|mask| (0..1 << 31).contains(&mask)) =>
            {
                let bits = (**bits).clone().uncast(4);
                let ty = bits.ty.int().map(|int| int.promoted().into());
                let masked = ty.map(|ty| bits.binary(Binary::And, (**mask).clone(), ty));
                masked.unwrap_or(expr)
            }
            Kind::Call(..) | Kind::Binary(Binary::And, ..) => expr,
            _ if is_flag || expr.ty.is_pointer() || expr.ty.size() == 1 => expr,
            _ => {
                let number = self.as_number(value, expr);
                let zero = Number::constant(0, number.whole);
                integers::compare(Binary::Ne, number, zero, None)
            }
        }
    }

    /// `&&` or `||` for two truth values, if nothing would be seen to be skipped.
    pub(super) fn logical(&mut self, value: Value) -> Option<Expr> {
        let (f, &[a, b]) = (self.f, self.f.args(value)) else { return None };
        let is_quiet = |x: Value| {
            self.roles[x] != Role::Inline
                || f[x].effects.is_empty()
                    && f.args(x).iter().all(|&y| {
                        self.roles[y] != Role::Inline
                            || f.args(y).is_empty() && f[y].effects.is_empty()
                    })
        };
        (is_test(f[a].op) && is_test(f[b].op) && is_quiet(b)).then_some(())?;
        let op = if narrow(f[value].op) == I32And { Binary::AndAlso } else { Binary::OrElse };
        Some(self.condition(a).binary(op, self.condition(b), Ty::INT))
    }

    pub(super) fn comparison(&mut self, op: Op, a: Value, b: Value) -> Expr {
        let is_signed = (!matches!(op, I32Eq | I32Ne))
            .then_some(matches!(op, I32LtS | I32LeS | I32GtS | I32GeS));
        if (op, integer(self.f, b)) == (I32Ne, Some(0)) {
            let x = self.operand(a);
            let zero = Expr::int(0).assigned(x.ty);
            return x.binary(Binary::Ne, zero, Ty::INT);
        }
        if let Some(between) = self.between(op, a, b) {
            return between;
        }
        let (x, y) = (self.operand(a), self.operand(b));
        if let (Some(p), Some(q), None | Some(false)) = (x.ty.pointee(), y.ty.pointee(), is_signed)
        {
            let converts = is_signed.is_none() && (p == Pointee::Void || q == Pointee::Void);
            let y = if converts { y } else { y.cast(x.ty) };
            return x.binary(binary(op), y, Ty::INT);
        }
        let (x, mut y) = (self.as_number(a, x), self.as_number(b, y));
        // Compilers turn `x < 100` into `x <= 99`.
        let is_rounder = |c: i64| {
            c == -1 && is_signed == Some(true)
                || c > 0 && (c % 10 == 9 || c > 4 && (c as u64 + 1).is_power_of_two())
        };
        let mut op = binary(op);
        if let (Binary::Le | Binary::Gt, Some(c @ ..0x7fff_ffff)) = (op, integer(self.f, b))
            && (is_rounder(c) || op == Binary::Le && self.f[a].op == Phi)
            && !x.is_byte()
        {
            (op, y) = (
                if op == Binary::Le { Binary::Lt } else { Binary::Ge },
                Number::constant(c + 1, y.whole),
            );
        }
        integers::compare(op, x, y, is_signed)
    }

    /// `x >= lo && x <= hi`, which compilers make one unsigned comparison of.
    fn between(&mut self, op: Op, mut a: Value, b: Value) -> Option<Expr> {
        let (f, is_inline) = (self.f, |value: Value| self.roles[value] == Role::Inline);
        let count = integer(f, b).filter(|&c| (1..1 << 30).contains(&c))?
            + i64::from(matches!(op, I32LeU | I32GtU));
        let is_byte = is_inline(a) && f[a].op == I32And && integer(f, f.args(a)[1]) == Some(0xff);
        a = if is_byte { f.args(a)[0] } else { a };
        let (step @ (I32Add | I32Sub), &[x, by]) = (narrow(f[a].op), f.args(a)) else {
            return None;
        };
        let lo = integer(f, by)?.checked_mul(if step == I32Add { -1 } else { 1 })?;
        let (lo, limit) = if is_byte { (lo & 0xff, 128) } else { (lo, 1 << 30) };
        let is_plain_load = Ty::accessed(f[x].op).is_some() && !is_inline(f.args(x)[0]);
        let is_narrow = self.procedure.ranges.of[x].within(Range::new(-128, 255));
        let fits = (1..limit).contains(&lo) && lo + count <= limit && (is_narrow || !is_byte);
        (matches!(op, I32LtU | I32LeU | I32GtU | I32GeU)
            && fits
            && is_inline(a)
            && (!is_inline(x) || is_plain_load))
            .then_some(())?;
        let mut x = self.number(x);
        if is_byte {
            x.expr = x.expr.assigned(Int::CHAR.into());
        }
        let is_signed = Some(x.expr.ty.int().is_some_and(|int| int.promoted().is_signed));
        let [above, below] = [(Binary::Ge, lo), (Binary::Le, lo + count - 1)].map(|(op, bound)| {
            integers::compare(op, x.clone(), Number::constant(bound, x.whole), is_signed)
        });
        let inside = above.binary(Binary::AndAlso, below, Ty::INT);
        Some(if matches!(op, I32LtU | I32LeU) { inside } else { inside.negated() })
    }

    pub(super) fn select(&mut self, value: Value) -> Expr {
        let (&[a, b, test], ty) = (self.f.args(value), self.procedure.types[value]) else {
            unreachable!("a select has three operands")
        };
        let (test, a, b) = match self.condition(test) {
            Expr { kind: Kind::Unary(Unary::Not, test), .. } => (*test, b, a),
            test => (test, a, b),
        };
        let (a, b, ty) = if ty.int().is_some() {
            let (a, b) = integers::alike(self.number(a), self.number(b));
            let common = a.expr.ty.int().zip(b.expr.ty.int()).map(|(a, b)| a.common(b).into());
            (a.expr, b.expr, common.unwrap_or(ty))
        } else {
            let (a, b) = (self.operand(a), self.operand(b));
            let ty = if a.ty == b.ty && a.ty.pointee().is_some() { a.ty } else { ty };
            let [a, b] = [a, b]
                .map(|arm| if arm.number().is_some() { arm.assigned(ty) } else { arm.cast(ty) });
            (a, b, ty)
        };
        Expr { ty, kind: Kind::Conditional(Box::new([test, a, b])) }
    }
}
