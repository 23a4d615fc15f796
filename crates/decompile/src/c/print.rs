//! Prints statements and expressions, with the parentheses that C needs or that compilers ask for.

mod statements;

use super::strings::character;
use super::syntax::{Binary, Expr, Kind, Local, Notation, Unary};
use super::ty::{Int, Pointee, StructId, Ty};
use phial_ir::{Block, Table};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt::Write;

/// How tightly the forms of expression bind. The binary operators lie in between.
const POSTFIX: u8 = 15;
const PREFIX: u8 = 14;
const CONDITIONAL: u8 = 3;
const ASSIGNMENT: u8 = 2;

#[derive(Default)]
pub(super) struct Printer {
    pub text: String,
    pub names: Table<Local, String>,
    pub types: Table<Local, Ty>,
    pub gotos: usize,
    pub casts: usize,
    /// The structs that the text depends on.
    pub structs: FxHashSet<StructId>,
    /// Labels are numbered as they are met.
    labels: FxHashMap<Block, usize>,
}

impl Binary {
    fn spelling(self) -> (&'static str, u8) {
        use Binary::*;
        match self {
            Mul => ("*", 13),
            Div => ("/", 13),
            Rem => ("%", 13),
            Add => ("+", 12),
            Sub => ("-", 12),
            Shl => ("<<", 11),
            Shr => (">>", 11),
            Lt => ("<", 10),
            Le => ("<=", 10),
            Gt => (">", 10),
            Ge => (">=", 10),
            Eq => ("==", 9),
            Ne => ("!=", 9),
            And => ("&", 8),
            Xor => ("^", 7),
            Or => ("|", 6),
            AndAlso => ("&&", 5),
            OrElse => ("||", 4),
            Assign => ("=", ASSIGNMENT),
            Comma => (",", 1),
        }
    }

    /// How tightly an operand must bind to go without parentheses. Few people know how the shifts
    /// and the bitwise operators rank, so their operands get some anyway.
    fn demands(self, operand: &Expr, is_left: bool) -> u8 {
        use Binary::*;
        let is_same = matches!(operand.kind, Kind::Binary(op, ..) if op == self);
        match self {
            And | Xor | Or | AndAlso | OrElse if is_same && (is_left || self.spelling().1 <= 5) => {
                0
            }
            Shl | Shr | And | Xor | Or => PREFIX,
            Lt | Le | Gt | Ge | Eq | Ne => Shl.spelling().1,
            OrElse => Or.spelling().1,
            Assign | Comma => ASSIGNMENT - u8::from(is_same),
            _ => self.spelling().1 + u8::from(!is_left),
        }
    }
}

impl Printer {
    /// An expression that has no variables.
    pub fn expression(expr: &Expr) -> String {
        let mut printer = Printer::default();
        printer.expr(expr, ASSIGNMENT);
        printer.text
    }

    pub fn note(&mut self, ty: Ty) {
        if let Some(Pointee::Struct(id)) = ty.pointee() {
            self.structs.insert(id);
        }
    }

    pub fn expr(&mut self, expr: &Expr, least: u8) {
        let binds = match &expr.kind {
            Kind::Int(..0, _) | Kind::Unary(..) | Kind::Cast(..) => PREFIX,
            Kind::Binary(op, ..) => op.spelling().1,
            Kind::Conditional(_) => CONDITIONAL,
            _ => POSTFIX,
        };
        self.note(expr.ty);
        self.text.extend((binds < least).then_some('('));
        match &expr.kind {
            &Kind::Int(value, notation) => self.literal(value, notation, expr.ty),
            Kind::Atom(text) => self.text.push_str(text),
            &Kind::Local(local) => self.text.push_str(&self.names[local]),
            Kind::Unary(op, inner) => {
                self.text.push(['-', '!', '~', '*', '&'][*op as usize]);
                let is_doubled = *op == Unary::Negate
                    && matches!(inner.kind, Kind::Int(..0, _) | Kind::Unary(Unary::Negate, _));
                self.expr(inner, if is_doubled { POSTFIX } else { PREFIX });
            }
            Kind::Cast(inner, spelling) => {
                self.casts += 1;
                _ = match spelling {
                    Some(spelling) => write!(self.text, "({spelling})"),
                    None => write!(self.text, "({})", expr.ty),
                };
                self.expr(inner, PREFIX);
            }
            Kind::Binary(Binary::Assign, to, value) if self.update(to, value).is_some() => {}
            Kind::Binary(op, a, b) => {
                self.expr(a, op.demands(a, true));
                _ = write!(
                    self.text,
                    "{}{} ",
                    if *op == Binary::Comma { "" } else { " " },
                    op.spelling().0
                );
                self.expr(b, op.demands(b, false));
            }
            Kind::Conditional(parts) => {
                for (part, after) in parts.iter().zip([" ? ", " : ", ""]) {
                    let is_bitwise = matches!(
                        part.kind,
                        Kind::Binary(Binary::And | Binary::Or | Binary::Xor, ..)
                    );
                    self.expr(
                        part,
                        if is_bitwise && after == " ? " { PREFIX } else { CONDITIONAL + 1 },
                    );
                    self.text.push_str(after);
                }
            }
            Kind::Call(callee, args) => {
                self.expr(callee, POSTFIX);
                self.list(args, ["(", ")"]);
            }
            Kind::Cell(address) => {
                let name = if expr.ty == Int::CHAR.into() {
                    "I8".into()
                } else {
                    expr.ty.to_string().to_uppercase()
                };
                self.text.push_str(&name);
                self.list(std::slice::from_ref(address), ["(", ")"]);
            }
            Kind::Index(base, index) => {
                self.expr(base, POSTFIX);
                self.list(std::slice::from_ref(index), ["[", "]"]);
            }
            Kind::Member(whole, name) => {
                self.expr(whole, POSTFIX);
                _ = write!(self.text, "{}{name}", if whole.ty.is_pointer() { "->" } else { "." });
            }
            // The parentheses keep its commas from a macro.
            Kind::Compound(parts) => {
                _ = write!(self.text, "(({})", expr.ty);
                self.list(parts, ["{ ", " })"]);
            }
        }
        self.text.extend((binds < least).then_some(')'));
    }

    fn list(&mut self, items: &[Expr], [open, close]: [&str; 2]) {
        self.text.push_str(open);
        for (i, item) in items.iter().enumerate() {
            self.text.push_str(if i == 0 { "" } else { ", " });
            self.expr(item, CONDITIONAL);
        }
        self.text.push_str(close);
    }

    /// Prints `x += y` or `x++`, if the assignment is one.
    fn update(&mut self, to: &Expr, value: &Expr) -> Option<()> {
        use Binary::*;
        let Kind::Binary(op @ (Mul | Div | Rem | Add | Sub | Shl | Shr | And | Xor | Or), a, b) =
            &value.kind
        else {
            return None;
        };
        let commutes = matches!(op, Mul | Add | And | Xor | Or) && to.ty.int().is_some();
        let by = if **a == *to { b } else { (commutes && **b == *to).then_some(a)? };
        (to.count(|part| matches!(part.kind, Kind::Call(..))) == 0).then_some(())?;
        let is_plain_one = by.number() == Some(1) && (by.ty == Ty::INT || by.ty == to.ty);
        if is_plain_one && matches!(op, Add | Sub) {
            self.expr(to, POSTFIX);
            self.text.push_str(if *op == Add { "++" } else { "--" });
        } else {
            self.expr(to, PREFIX);
            _ = write!(self.text, " {}= ", op.spelling().0);
            self.expr(by, CONDITIONAL);
        }
        Some(())
    }

    fn literal(&mut self, value: i128, notation: Notation, ty: Ty) {
        let (int, size) = (ty.int().unwrap_or(Int::I32), value.unsigned_abs());
        if let Some(text) =
            character(value).filter(|_| notation == Notation::Character && int == Int::I32)
        {
            return self.text.push_str(&text);
        }
        // The most negative number is no negated literal.
        if value < 0 && int.wrap(-value) == value {
            self.casts += 1;
            _ = write!(self.text, "({ty}){size:#x}");
            return;
        }
        let is_round = size.is_multiple_of(1000) || (size + 1).is_multiple_of(1000);
        let is_hex = match notation {
            Notation::Mask => size > 9 && !is_round,
            _ => {
                size > 0xffff
                    && !is_round
                    && (size >> 31 != 0 || size.trailing_zeros() >= 8 || size.trailing_ones() >= 8)
            }
        };
        // A negated hexadecimal literal could be unsigned.
        let is_hex = is_hex && (value >= 0 || size >> 31 == 0);
        let fits = |int: &Int| int.wrap(size as i128) == size as i128 && (int.is_signed || is_hex);
        let natural = [Int::I32, Int::I32.with_sign(false), Int::I64, Int::I64.with_sign(false)]
            .into_iter()
            .find(fits);
        let suffix = match (int.is_signed, int.bytes == 8 && (size >> 32 == 0)) {
            _ if natural == Some(int) => "",
            (true, _) => "L",
            (false, true) => "ul",
            (false, false) => "u",
        };
        let sign = if value < 0 { "-" } else { "" };
        _ = if is_hex {
            write!(self.text, "{sign}{size:#x}{suffix}")
        } else {
            write!(self.text, "{sign}{size}{suffix}")
        };
    }
}
