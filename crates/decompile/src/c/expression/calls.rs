//! Calls: of functions, through pointers, and of the routines that stand for operators.

use super::{Translator, vector};
use crate::c::fold::Role;
use crate::c::place::place_of;
use crate::c::strings::{quote, terminated};
use crate::c::sum::Sum;
use crate::c::syntax::{Binary, Expr, Kind, Notation};
use crate::c::ty::{Int, Ty};
use crate::runtime;
use crate::unit::Symbol;
use phial_ir::Op::*;
use phial_ir::{Imm, Type, Value};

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

impl Translator<'_> {
    pub(super) fn call(&mut self, call: Value) -> Expr {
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
            let is_text = self.procedure.only_reads(program.unit, call, i);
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
        match text() {
            Some(text) => Expr::atom(expr.ty, text),
            None => expr,
        }
    }

    /// A NaN with a payload. gcc makes a signalling literal quiet wherever it converts one.
    pub(super) fn nan(&mut self, ty: Ty, bits: u64) -> Expr {
        let op = if ty.size() == 4 { F32ReinterpretI32 } else { F64ReinterpretI64 };
        self.needs.operators.insert(op);
        let name = &runtime::definition(op).expect("C has no operator for it").name;
        Expr::atom(Ty::Code, name).call(vec![Expr::atom(Ty::U64, format!("{bits:#x}"))], ty)
    }

    /// A call of the C function that stands for an operator.
    pub(super) fn routine(&mut self, value: Value) -> Expr {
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
        Expr::atom(Ty::Code, &routine.name).call(args, ty)
    }
}
