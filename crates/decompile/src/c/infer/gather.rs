//! Notes what each instruction of a function says about the types of its values.

use super::{Inference, Interface, Offset, Usage};
use crate::c::Procedure;
use crate::c::classes::{Class, Field};
use crate::c::place::place_of;
use crate::c::strings::text_at;
use crate::c::sum::Sum;
use crate::c::ty::Ty;
use crate::query::integer;
use crate::unit::{Kind, Symbol};
use phial_ir::Op::*;
use phial_ir::{Function, Op, PackedOption, Table, Type, Value};
use phial_passes::narrow;

/// No address is this small.
const LOWEST_ADDRESS: i64 = 4096;

/// Visits the instructions of one function.
pub(super) struct Gatherer<'a, 'b> {
    pub all: &'a mut Inference<'b>,
    pub procedure: &'a Procedure,
    pub f: &'a Function,
    pub classes: Table<Value, PackedOption<Class>>,
}

impl Gatherer<'_, '_> {
    pub fn visit(&mut self, value: Value) {
        let (f, args) = (self.f, self.f.args(value));
        let op = narrow(f[value].op);
        self.note_places(value);
        match op {
            Param => {
                let param =
                    self.all.interfaces[self.procedure.symbol].params[f[value].imm as usize];
                self.join_class(value, param);
            }
            Return => {
                for (i, &arg) in args.iter().enumerate() {
                    self.join_class(arg, self.all.interfaces[self.procedure.symbol].results[i]);
                }
            }
            Phi => args.iter().for_each(|&arg| self.join(value, arg)),
            Select => args[..2].iter().for_each(|&arg| self.join(value, arg)),
            Call | CallIndirect => self.call(value),
            Pick => self.result(args[0], f[value].imm as usize, value),
            I32Add | I32Sub | I32Mul | I32Shl => self.arithmetic(value, op),
            I32Eq | I32Ne | I32LtU | I32LeU | I32GtU | I32GeU | I32LtS | I32LeS | I32GtS
            | I32GeS => self.comparison(value, op),
            _ if let Some(cell) = Ty::accessed(op) => self.access(value, cell),
            I32DivS | I32RemS => args.iter().chain([&value]).for_each(|&v| self.number(v, 3)),
            I32DivU | I32RemU => args.iter().chain([&value]).for_each(|&v| self.number(v, -3)),
            I32ShrS | I64ExtendI32S => [args[0], value].into_iter().for_each(|v| self.number(v, 3)),
            I32ShrU => [args[0], value].into_iter().for_each(|v| self.number(v, -3)),
            I64ExtendI32U => {
                self.number(args[0], -1);
                self.number(value, 0);
            }
            F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => {
                self.number(args[0], 2)
            }
            // Masking aligns a pointer.
            I32And if integer(f, args[1]).is_some_and(|mask| mask < 0) => {}
            I32And | I32Or | I32Xor | I32Rotl | I32Rotr => self.number(value, -1),
            Address | Frame | GlobalGet => {}
            _ => self.number(value, 0),
        }
    }

    /// Records how an instruction uses the known addresses among its operands.
    fn note_places(&mut self, user: Value) {
        let (f, op) = (self.f, self.f[user].op);
        for (i, place) in
            f.args(user).iter().enumerate().filter_map(|(i, &a)| Some((i, place_of(f, a)?)))
        {
            let is_text = matches!(op, Call | CallIndirect)
                && self.procedure.only_reads(self.all.unit, user, i);
            let is_constant = text_at(self.all.unit, place).is_some();
            let usage = self.all.usage(place).0;
            match op {
                _ if is_text && is_constant => {}
                Call | CallIndirect | Return | Phi | Select => usage.is_passed = true,
                _ if Ty::accessed(op).is_some() && i == 0 => {}
                _ if Ty::accessed(op).is_some() => usage.is_passed = true,
                _ => usage.is_computed = true,
            }
        }
    }

    fn join(&mut self, value: Value, other: Value) {
        if let Some(class) = self.classes[value].expand() {
            self.join_class(other, class);
        }
    }

    fn join_class(&mut self, value: Value, class: Class) {
        let classes = &mut self.all.classes;
        match (self.classes[value].expand(), integer(self.f, value)) {
            (Some(own), _) => classes.unify(own, class),
            (_, Some(1..LOWEST_ADDRESS)) => classes[class].is_number = true,
            (_, Some(-128..=-1)) => classes[class].votes += 1,
            _ => {}
        }
    }

    /// Notes that `value` is no pointer, and votes for its sign unless that makes no difference.
    fn number(&mut self, value: Value, votes: i32) {
        let Some(class) = self.classes[value].expand() else { return };
        let is_narrow = Ty::accessed(self.f[value].op).is_some_and(|cell| cell.size() < 4);
        let facts = &mut self.all.classes[class];
        facts.is_number = true;
        if !self.procedure.ranges.of[value].is_natural() && !is_narrow {
            facts.votes = facts.votes.saturating_add(votes);
        }
    }

    fn vote(&mut self, value: Value, votes: i32) {
        if let Some(class) = self.classes[value].expand() {
            let was_number = self.all.classes[class].is_number;
            self.number(value, votes);
            self.all.classes[class].is_number = was_number;
        }
    }

    /// Whether `value` is as wide as where it came from, so that the two can share a sign.
    fn is_whole(&self, value: Value) -> bool {
        let cell = Ty::accessed(self.f[value].op);
        cell.is_none_or(|cell| cell.size() == Ty::of(self.f[value].ty).size())
    }

    fn comparison(&mut self, value: Value, op: Op) {
        let &[a, b] = self.f.args(value) else { return };
        self.number(value, 0);
        if self.is_whole(a)
            && self.is_whole(b)
            && [a, b].iter().all(|&x| place_of(self.f, x).is_none())
        {
            self.join(a, b);
        }
        for side in [a, b] {
            match op {
                I32Eq | I32Ne => {}
                I32LtU | I32LeU | I32GtU | I32GeU => self.vote(side, -3),
                _ => self.number(side, 3),
            }
        }
    }

    fn arithmetic(&mut self, value: Value, op: Op) {
        let (f, &[a, b]) = (self.f, self.f.args(value)) else { return };
        if !self.procedure.ranges.is_exact[value] {
            [a, b].into_iter().for_each(|operand| self.vote(operand, -1));
        }
        if matches!(op, I32Mul | I32Shl) {
            [a, b, value].into_iter().for_each(|v| self.number(v, 0));
        } else if let Some(class) =
            self.classes[value].expand().filter(|_| self.holds_addresses(value))
        {
            self.offset(&Sum::of(f, value, |_| true), Ok(class));
        }
    }

    fn holds_addresses(&self, value: Value) -> bool {
        self.f[value].ty == Type::I64 && self.all.unit.linear_memory.is_none()
    }

    fn offset(&mut self, sum: &Sum, target: Result<Class, Field>) {
        let term = |&(value, scale): &(Value, i64)| Some((self.classes[value].expand()?, scale));
        let terms = sum.terms.iter().filter_map(term).collect();
        let offset = Offset { terms, constant: sum.constant, target };
        // A counter starts at a number and is only added to, so it is never the pointer.
        for &(value, _) in &sum.terms {
            let range = self.procedure.ranges.of[value];
            if range.lo > i64::MIN
                && range.lo < LOWEST_ADDRESS
                && !matches!(self.f[value].op, I64And | Select)
            {
                self.number(value, 0);
            }
        }
        self.all.offsets.push(offset);
    }

    fn access(&mut self, access: Value, accessed: Ty) {
        let (f, cell) = (self.f, accessed.cell());
        let content = match place_of(f, f.args(access)[0]) {
            Some(place) => {
                let (&mut Usage { class, .. }, offset) = self.all.usage(place);
                let content = self.all.classes.access(class, offset, cell);
                let usage = self.all.usage(place).0;
                *if f[access].ty == Type::VOID {
                    &mut usage.is_stored
                } else {
                    &mut usage.is_loaded
                } = true;
                if offset == 0 && usage.direct.is_none_or(|field| field.cell == Ty::Vector) {
                    usage.direct = Some(Field::new(cell, content));
                }
                content
            }
            None if self.holds_addresses(f.args(access)[0]) => {
                let content = self.all.classes.fresh();
                self.offset(&Sum::address(f, access, |_| true), Err(Field::new(cell, content)));
                content
            }
            None => return self.vote(f.args(access)[0], -2),
        };
        let moved = f.args(access).get(1).copied().unwrap_or(access);
        if cell.size() == Ty::of(f[moved].ty).size() {
            // One string is no reason to give every pointer in the same field its type.
            match place_of(f, moved) {
                Some(_) => self.all.classes[content].is_pointer = true,
                None => self.join_class(moved, content),
            }
        } else if moved == access {
            self.number(access, 0);
            let is_signed = accessed != cell;
            let matters = is_signed || self.procedure.needs_sign[access];
            self.all.classes[content].votes += i32::from(matters) * if is_signed { 2 } else { -1 };
        }
    }

    fn call(&mut self, call: Value) {
        for (i, &arg) in self.f.args(call).iter().enumerate() {
            let Some(class) = self.classes[arg].expand() else { continue };
            let kind = self.procedure.argument(self.all.unit, call, i);
            self.all.hint(class, kind.unwrap_or(Kind::Pointer));
            if let Some(&param) = self.interface(call).and_then(|callee| callee.params.get(i)) {
                self.all.links.push((class, param));
            }
        }
        self.result(call, 0, call);
    }

    fn result(&mut self, call: Value, index: usize, value: Value) {
        let Some(class) = self.classes[value].expand() else { return };
        if !matches!(self.f[call].op, Call | CallIndirect) {
            return;
        }
        if let Some(&kind) = self.procedure.signature(self.all.unit, call).results.get(index) {
            self.all.hint(class, kind);
        }
        if let Some(&result) = self.interface(call).and_then(|callee| callee.results.get(index)) {
            self.all.links.push((class, result));
        }
    }

    fn interface(&self, call: Value) -> Option<&Interface> {
        let inst = &self.f[call];
        (inst.op == Call).then(|| &self.all.interfaces[Symbol::from_u32(inst.index())])
    }
}
