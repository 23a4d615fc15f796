//! Turns the values of a function into C expressions.

mod calls;
mod conditions;
mod memory;

use super::access::Pointers;
use super::fold::Role;
use super::integers::{self, Number};
use super::provenance::Provenance;
use super::sum::Sum;
use super::syntax::{Binary, Expr, Kind, Local, Notation, Unary};
use super::ty::{Int, Ty};
use super::variables::Variables;
use super::{Needs, Procedure};
use crate::query::{integer, is_test};
use phial_ir::Op::{self, *};
use phial_ir::{Effects, Function, Table, Type, Value};
use phial_passes::narrow;

pub(super) struct Translator<'a> {
    pub pointers: Pointers<'a>,
    pub procedure: &'a Procedure,
    pub f: &'a Function,
    pub roles: &'a Table<Value, Role>,
    pub provenance: Provenance,
    pub variables: Variables,
    pub needs: Needs,
    /// The first thing that C cannot express.
    pub failure: Option<String>,
}

impl Translator<'_> {
    pub fn local(&self, local: Local) -> Expr {
        Expr { ty: self.variables.list[local].ty, kind: Kind::Local(local) }
    }

    /// A use of a value.
    pub fn operand(&mut self, value: Value) -> Expr {
        match self.variables.homes[value].expand() {
            Some(local) => self.local(local),
            None => self.definition(value),
        }
    }

    /// A use of an integer, which is cast if it is a pointer.
    pub fn number(&mut self, value: Value) -> Number {
        let whole = Int::of(self.f[value].ty, false);
        if let Some(c) = integer(self.f, value) {
            return Number::constant(c, whole);
        }
        let expr = self.operand(value);
        self.as_number(value, expr)
    }

    fn as_number(&self, value: Value, expr: Expr) -> Number {
        let expr = if expr.ty.is_pointer() { expr.cast(Ty::U64) } else { expr };
        Number {
            expr,
            range: self.procedure.ranges.of[value],
            whole: Int::of(self.f[value].ty, false),
        }
    }

    /// The expression that computes a value.
    pub fn definition(&mut self, value: Value) -> Expr {
        let (f, inst, args) = (self.f, &self.f[value], self.f.args(value));
        let (op, ty) = (narrow(inst.op), self.procedure.types[value]);
        let bounds =
            Some(self.procedure.ranges.of[value]).filter(|_| self.procedure.ranges.is_exact[value]);
        let int = |bytes, is_signed| Int { bytes, is_signed };
        match op {
            I32Const | I64Const => self.number(value).expr,
            F32Const | F64Const => {
                Expr::float(ty, inst.imm).unwrap_or_else(|| self.nan(ty, inst.imm))
            }
            V128Const => vector(f.vectors[inst.imm as usize]),
            Address | Frame => self.address(value, &Sum::of(f, value, |_| false), ty),
            I32Add | I32Sub if let Some(pointer) = self.pointer_arithmetic(value) => pointer,
            I32Add | I32Sub | I32Mul => {
                integers::wrapping(binary(op), self.number(args[0]), self.number(args[1]), bounds)
            }
            I32Shl
                if let Some(by @ 1..=3) = integer(f, args[1])
                    && !self.procedure.joins_bits[value] =>
            {
                let a = self.number(args[0]);
                let by = Number::constant(1 << by, a.whole);
                integers::wrapping(Binary::Mul, a, by, bounds)
            }
            I32Shl => integers::shift_left(self.number(args[0]), self.number(args[1]), bounds),
            I32ShrS | I32ShrU => {
                integers::shift_right(self.number(args[0]), self.number(args[1]), op == I32ShrS)
            }
            I32DivS | I32DivU | I32RemS | I32RemU
                if !inst.effects.contains(Effects::TRAP)
                    && (op, integer(f, args[1])) != (I32RemS, Some(-1)) =>
            {
                let is_signed = matches!(op, I32DivS | I32RemS);
                integers::divide(binary(op), self.number(args[0]), self.number(args[1]), is_signed)
            }
            I32And | I32Or if let Some(both) = self.logical(value) => both,
            I32And | I32Or | I32Xor => {
                integers::bitwise(binary(op), self.number(args[0]), self.number(args[1]))
            }
            I32Eqz => match self.condition(args[0]) {
                Expr { kind: Kind::Unary(Unary::Not, inner), .. } => {
                    inner.unary(Unary::Not, Ty::INT).unary(Unary::Not, Ty::INT)
                }
                condition => condition.negated(),
            },
            _ if is_test(op) && f[args[0]].ty.is_int() => self.comparison(op, args[0], args[1]),
            I32Extend8S => self.number(args[0]).truncated(int(1, true)),
            I32Extend16S => self.number(args[0]).truncated(int(2, true)),
            I64Extend32S => self.number(args[0]).truncated(Int::I32),
            I32WrapI64 => match self.number(args[0]).expr {
                narrow if narrow.ty.size() <= 4 => narrow,
                wide => wide.cast(ty),
            },
            I64ExtendI32S | I64ExtendI32U => self.number(args[0]).read(op == I64ExtendI32S),
            F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => {
                self.number(args[0]).read(true).cast(ty)
            }
            F32ConvertI32U | F32ConvertI64U | F64ConvertI32U | F64ConvertI64U => {
                self.number(args[0]).read(false).cast(ty)
            }
            F32DemoteF64 | F64PromoteF32 => self.operand(args[0]).cast(ty),
            F32Neg | F64Neg => self.operand(args[0]).unary(Unary::Negate, ty),
            F32Add | F32Sub | F32Mul | F32Div | F64Add | F64Sub | F64Mul | F64Div => {
                self.operand(args[0]).binary(binary(op), self.operand(args[1]), ty)
            }
            _ if is_test(op) && matches!(f[args[0]].ty, Type::F32 | Type::F64) => {
                self.operand(args[0]).binary(binary(op), self.operand(args[1]), Ty::INT)
            }
            Copy => self.operand(args[0]),
            Select => self.select(value),
            Pick => self.operand(args[0]).member(format!("r{}", inst.imm + 1), Ty::of(inst.ty)),
            Call | CallIndirect => self.call(value),
            GlobalGet => self.global(value),
            GlobalSet => self.global(value).assign(self.operand(args[0])),
            VaStart => {
                self.needs.operators.insert(op);
                let last = self.local(Local::from_u32(f.params.len().saturating_sub(1) as u32));
                Expr::atom(Ty::Code, "va_start")
                    .call(vec![self.operand(args[0]).assigned(Ty::ADDRESS), last], Ty::Void)
            }
            _ if let Some(accessed) = Ty::accessed(op) => self.access(value, accessed),
            _ => self.routine(value),
        }
    }
}

fn vector(bits: u128) -> Expr {
    let half = |bits: u64| Expr::int(bits.into()).written_as(Notation::Mask);
    Expr {
        ty: Ty::Vector,
        kind: Kind::Compound(vec![half(bits as u64), half((bits >> 64) as u64)]),
    }
}

/// C's operator for one of the IR, which has its `i32` form if it has two.
fn binary(op: Op) -> Binary {
    match op {
        I32Add | F32Add | F64Add => Binary::Add,
        I32Sub | F32Sub | F64Sub => Binary::Sub,
        I32Mul | F32Mul | F64Mul => Binary::Mul,
        I32DivS | I32DivU | F32Div | F64Div => Binary::Div,
        I32RemS | I32RemU => Binary::Rem,
        I32And => Binary::And,
        I32Or => Binary::Or,
        I32Xor => Binary::Xor,
        I32Eq | F32Eq | F64Eq => Binary::Eq,
        I32Ne | F32Ne | F64Ne => Binary::Ne,
        I32LtS | I32LtU | F32Lt | F64Lt => Binary::Lt,
        I32LeS | I32LeU | F32Le | F64Le => Binary::Le,
        I32GtS | I32GtU | F32Gt | F64Gt => Binary::Gt,
        I32GeS | I32GeU | F32Ge | F64Ge => Binary::Ge,
        _ => unreachable!("C has no operator for {op}"),
    }
}
