//! Turns the values of a function into C expressions.

use super::access::{Distance, NEAR, Pointers};
use super::fold::Role;
use super::integers::{self, Number};
use super::place::{Owner, place_of};
use super::provenance::Provenance;
use super::ranges::is_test;
use super::strings::{quote, terminated};
use super::sum::{Sum, integer};
use super::syntax::{Binary, Expr, Kind, Local, Notation, Unary};
use super::ty::{Int, Pointee, Ty};
use super::variables::Variables;
use super::{Needs, Procedure};
use crate::runtime;
use crate::unit::{self, Definition, Symbol};
use phial_ir::Op::{self, *};
use phial_ir::{Effects, Function, Imm, Table, Type, Value};
use phial_passes::narrow;

/// The most of a text that a comment shows.
const MAX_SHOWN: usize = 60;
/// The parameters of libc that are characters, though their type is `int`.
const CHARACTERS: [(&str, usize); 8] = [
    ("strchr", 1),
    ("strrchr", 1),
    ("strchrnul", 1),
    ("memchr", 1),
    ("memset", 1),
    ("putchar", 0),
    ("putc", 0),
    ("fputc", 0),
];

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
            Kind::Call(..) | Kind::Binary(Binary::And, ..) => expr,
            _ if is_flag || expr.ty.is_pointer() || expr.ty.size() == 1 => expr,
            _ => {
                let number = self.as_number(value, expr);
                let zero = Number::constant(0, number.whole);
                integers::compare(Binary::Ne, number, zero, None)
            }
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

    /// `&&` or `||` for two truth values, if nothing would be seen to be skipped.
    fn logical(&mut self, value: Value) -> Option<Expr> {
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

    fn comparison(&mut self, op: Op, a: Value, b: Value) -> Expr {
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
        let is_narrow = self.procedure.ranges.of[x].within(super::ranges::Range::new(-128, 255));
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

    fn select(&mut self, value: Value) -> Expr {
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

    fn pointer_arithmetic(&mut self, value: Value) -> Option<Expr> {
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

    fn address(&mut self, value: Value, sum: &Sum, ty: Ty) -> Expr {
        if let Some(literal) =
            place_of(self.f, value).and_then(|place| self.pointers.literal(place))
        {
            return literal;
        }
        let (base, distance) = self.locate(sum);
        self.pointers.pointer(base, distance, ty)
    }

    /// An address as a pointer and a distance from it.
    fn locate(&mut self, sum: &Sum) -> (Expr, Distance) {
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
        if let (I64ExtendI32S, &[step]) = (f[term].op, f.args(term))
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
    fn offset(&mut self, access: Value) -> Expr {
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

    fn access(&mut self, access: Value, accessed: Ty) -> Expr {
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

    fn global(&mut self, access: Value) -> Expr {
        let symbol = Symbol::from_u32(self.f[access].index());
        let data = &self.pointers.program.unit.symbols[symbol];
        self.needs.symbols.insert(symbol);
        let ty =
            if let Definition::Variable(ty, _) = data.definition { Ty::of(ty) } else { Ty::Void };
        Expr::atom(ty, &data.name)
    }

    fn call(&mut self, call: Value) -> Expr {
        let (program, mut args) = (self.pointers.program, self.f.args(call));
        let (callee, prototype) = if self.f[call].op == Call {
            let symbol = Symbol::from_u32(self.f[call].index());
            self.needs.symbols.insert(symbol);
            (
                Expr::atom(Ty::Code, &program.unit.symbols[symbol].name),
                program.prototypes[symbol].clone(),
            )
        } else {
            let (&target, rest) = args.split_last().expect("an indirect call has a target");
            args = rest;
            let site = self.procedure.signature(program.unit, call);
            let prototype = program.prototype(
                site,
                args.iter().map(|&arg| self.procedure.types[arg]),
                self.procedure.types[call],
            );
            let target = match self.operand(target) {
                pointer if pointer.ty.is_pointer() => pointer,
                number => number.cast(Ty::U64),
            };
            let spelling = prototype.declare("(*)", |_, ty| ty.to_string());
            (Expr { ty: Ty::Code, kind: Kind::Cast(Box::new(target), Some(spelling)) }, prototype)
        };
        let mut written = Vec::with_capacity(args.len());
        for (i, &arg) in args.iter().enumerate() {
            let is_text = self.procedure.argument(program.unit, call, i) == Some(unit::Kind::Text);
            let text = place_of(self.f, arg)
                .filter(|_| is_text)
                .and_then(|place| self.pointers.text(place));
            let expr = text.unwrap_or_else(|| self.operand(arg));
            let expr = match prototype.params.get(i) {
                Some(&ty) => expr.assigned(ty),
                None if expr.ty.int().is_some() => self.as_number(arg, expr).widened(),
                None => match expr.kind {
                    Kind::Cast(single, _) if single.ty == Ty::Float(4) => *single,
                    _ => expr,
                },
            };
            let is_character = matches!(&callee.kind, Kind::Atom(name) if CHARACTERS.contains(&(name.as_str(), i)));
            let expr = if is_character { expr.written_as(Notation::Character) } else { expr };
            written.push(self.explained(expr));
        }
        callee.call(written, prototype.result)
    }

    /// A Wasm constant with the text that it is the address of, if there is one.
    fn explained(&self, expr: Expr) -> Expr {
        let text = || {
            let address = u64::try_from(expr.number()?).ok()?;
            let segments = &self.pointers.program.unit.linear_memory.as_ref()?.segments;
            let (start, bytes) = segments[..segments.partition_point(|s| s.0 <= address)].last()?;
            let rest = bytes.get((address - start) as usize..)?;
            let length = rest.iter().take(MAX_SHOWN).take_while(|&&byte| byte != 0).count();
            let text = terminated(&rest[..length]).filter(|text| text.len() > 1)?;
            Some(format!(
                "{address} /* {}{} */",
                quote(text),
                if length == MAX_SHOWN { "..." } else { "" }
            ))
        };
        text().map_or(expr.clone(), |text| Expr::atom(expr.ty, text))
    }

    /// A NaN with a payload. gcc makes a signalling literal quiet wherever it converts one.
    fn nan(&mut self, ty: Ty, bits: u64) -> Expr {
        let op = if ty.size() == 4 { F32ReinterpretI32 } else { F64ReinterpretI64 };
        self.needs.operators.insert(op);
        let name = runtime::definition(op).expect("C has no operator for it").name;
        Expr::atom(Ty::Code, name).call(vec![Expr::atom(Ty::U64, format!("{bits:#x}"))], ty)
    }

    /// A call of the C function that stands for an operator.
    fn routine(&mut self, value: Value) -> Expr {
        let (f, inst) = (self.f, &self.f[value]);
        let Some(routine) = runtime::definition(inst.op) else {
            self.failure.get_or_insert_with(|| format!("C has no counterpart of `{}`", inst.op));
            return Expr::of_bits(Ty::of(inst.ty), 0);
        };
        self.needs.operators.insert(inst.op);
        let (imm, mut args) = (inst.op.info().imm, Vec::new());
        let touches_memory = matches!(imm, Imm::MemArg | Imm::MemArgLane);
        if touches_memory && self.pointers.program.unit.linear_memory.is_some() {
            args.push(Expr::atom(Ty::TEXT, "memory").binary(
                Binary::Add,
                self.offset(value),
                Ty::TEXT,
            ));
        } else if touches_memory {
            let (base, distance) =
                self.locate(&Sum::address(f, value, |part| self.roles[part] == Role::Inline));
            args.push(self.pointers.pointer(base, distance, Ty::TEXT));
        }
        for &arg in &f.args(value)[args.len()..] {
            args.push(self.operand(arg).assigned(Ty::of(f[arg].ty)));
        }
        match imm {
            Imm::Lane => args.push(Expr::int(inst.imm.into())),
            Imm::MemArgLane => args.push(Expr::int(inst.mem.lane.into())),
            Imm::V128 => args.push(vector(f.vectors[inst.imm as usize])),
            _ => {}
        }
        let ty = match inst.ty {
            Type::I32 | Type::I64 => Int::of(inst.ty, routine.is_signed).into(),
            ty => Ty::of(ty),
        };
        Expr::atom(Ty::Code, routine.name).call(args, ty)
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
