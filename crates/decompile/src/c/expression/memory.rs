//! Addresses, loads and stores.

use super::Translator;
use crate::c::access::{Distance, NEAR};
use crate::c::fold::Role;
use crate::c::integers::{self, Number};
use crate::c::place::{Owner, place_of};
use crate::c::sum::Sum;
use crate::c::syntax::{Binary, Expr, Kind};
use crate::c::ty::{Int, Pointee, Ty};
use crate::query::integer;
use crate::unit::{Definition, Symbol};
use phial_ir::Op::*;
use phial_ir::{Type, Value};

impl Translator<'_> {
    fn sum(&self, value: Value) -> Sum {
        Sum::of(self.f, value, |part| part == value || self.roles[part] == Role::Inline)
    }

    /// The term that the others are a distance from, if C's pointer arithmetic is right for them.
    fn base(&self, sum: &Sum) -> Option<Value> {
        let mut pointers =
            sum.terms.iter().filter(|term| self.procedure.types[term.0].is_pointer());
        let (Some(&(base, 1)), None) = (pointers.next(), pointers.next()) else { return None };
        sum.terms
            .iter()
            .all(|term| term.0 == base || !self.provenance.strays(base, term.0))
            .then_some(base)
    }

    pub(super) fn pointer_arithmetic(&mut self, value: Value) -> Option<Expr> {
        let (types, &[a, b]) = (&self.procedure.types, self.f.args(value)) else { return None };
        if types[value].is_pointer() {
            let sum = self.sum(value);
            return self.base(&sum).map(|_| self.address(value, &sum, types[value]));
        }
        let is_bytes =
            types[a].pointee().and_then(Pointee::element).is_some_and(|ty| ty.size() == 1);
        (self.f[value].op == I64Sub
            && is_bytes
            && types[b].is_pointer()
            && self.provenance.are_related(a, b))
        .then(|| {
            let (a, b) = (self.operand(a).cast(types[a]), self.operand(b).cast(types[a]));
            a.binary(Binary::Sub, b, Int::I64.into())
        })
    }

    pub(super) fn address(&mut self, value: Value, sum: &Sum, ty: Ty) -> Expr {
        if let Some(literal) =
            place_of(self.f, value).and_then(|place| self.pointers.literal(place))
        {
            return literal;
        }
        let (base, distance) = self.locate(sum);
        self.pointers.pointer(base, distance, ty)
    }

    /// An address as a pointer and a distance from it.
    pub(super) fn locate(&mut self, sum: &Sum) -> (Expr, Distance) {
        let Some(base) = self.base(sum) else {
            let mut terms: Vec<_> =
                sum.terms.iter().map(|&(term, scale)| (self.number(term), scale)).collect();
            if sum.constant != 0 || terms.is_empty() {
                terms.push((Number::constant(sum.constant, Int::of(Type::I64, false)), 1));
            }
            let total = integers::total(terms.into_iter(), false).expect("there is a term");
            return (total.expr.cast(Ty::TEXT), Distance::default());
        };
        let mut distance = Distance::of(sum.constant);
        for &(term, scale) in sum.terms.iter().filter(|term| term.0 != base) {
            let (index, by) = self.index(term);
            distance.terms.push((index, scale));
            distance.constant = distance.constant.wrapping_add(by.wrapping_mul(scale));
        }
        match place_of(self.f, base) {
            Some(place) => {
                self.refer(place.owner);
                self.pointers.base(place, distance)
            }
            None => {
                let (expr, ty) = (self.operand(base), self.procedure.types[base]);
                (
                    if expr.ty.is_pointer() && expr.ty != Ty::ADDRESS {
                        expr
                    } else {
                        expr.cast(ty)
                    },
                    distance,
                )
            }
        }
    }

    /// An index as a number and a constant. An `int` index is never so near the end of its range
    /// that a small step wraps it.
    fn index(&mut self, term: Value) -> (Number, i64) {
        let (f, is_inline) = (self.f, |value: Value| self.roles[value] == Role::Inline);
        if let (I64ExtendI32S | I64ExtendI32U, &[step]) = (f[term].op, f.args(term))
            && (f[term].op == I64ExtendI32S || self.procedure.ranges.of[step].is_natural())
            && let (op @ (I32Add | I32Sub), &[x, by]) = (f[step].op, f.args(step))
            && let Some(by) = integer(f, by).filter(|by| by.unsigned_abs() < NEAR)
            && is_inline(term)
            && is_inline(step)
        {
            let (x, whole) = (self.number(x), Int::of(Type::I64, false));
            return (
                Number { range: x.range, expr: x.read(true), whole },
                if op == I32Add { by } else { -by },
            );
        }
        (self.number(term), 0)
    }

    fn refer(&mut self, owner: Owner) {
        if let Owner::Symbol(symbol) = owner {
            self.needs.symbols.insert(symbol);
        }
    }

    /// The offset into a Wasm memory that an instruction accesses.
    pub(super) fn offset(&mut self, access: Value) -> Expr {
        let (inst, address) = (&self.f[access], self.f.args(access)[0]);
        if inst.mem.memory != 0 {
            self.failure.get_or_insert("it uses a second memory".into());
        }
        let base = self.number(address);
        let offset = Number::constant(
            Int::of(self.f[address].ty, true).wrap(inst.imm.into()) as i64,
            base.whole,
        );
        match (self.f.number(address), inst.imm) {
            (Some(start), _) => Expr::int(i128::from(start) + i128::from(inst.imm)),
            (_, 0) => base.read(false),
            _ => integers::wrapping(Binary::Add, base, offset, None),
        }
    }

    pub(super) fn access(&mut self, access: Value, accessed: Ty) -> Expr {
        let (f, args) = (self.f, self.f.args(access));
        let moved = args.get(1).copied().unwrap_or(access);
        let own = self.procedure.types[moved];
        let ty = if own.cell() == accessed.cell() { own } else { accessed };
        let place = place_of(f, args[0]).filter(|_| f[access].imm == 0);
        let lvalue = if self.pointers.program.unit.linear_memory.is_some() {
            Expr { ty, kind: Kind::Cell(Box::new(self.offset(access))) }
        } else if let Some(scalar) = place
            .and_then(|place| self.pointers.scalar(place))
            .filter(|it| it.ty.cell() == ty.cell())
        {
            place.into_iter().for_each(|place| self.refer(place.owner));
            scalar
        } else {
            let (base, distance) =
                self.locate(&Sum::address(f, access, |part| self.roles[part] == Role::Inline));
            self.pointers.lvalue(base, distance, ty)
        };
        match args.get(1) {
            Some(&stored) => lvalue.assign(self.operand(stored)),
            None if own.cell() == accessed.cell() => lvalue,
            None => lvalue.cast(accessed),
        }
    }

    pub(super) fn global(&mut self, access: Value) -> Expr {
        let symbol = Symbol::from_u32(self.f[access].index());
        let data = &self.pointers.program.unit.symbols[symbol];
        self.needs.symbols.insert(symbol);
        let ty =
            if let Definition::Variable(ty, _) = data.definition { Ty::of(ty) } else { Ty::Void };
        Expr::atom(ty, &data.name)
    }
}
