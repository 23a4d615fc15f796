//! The syntax tree of a C function.

mod conversions;

use super::ty::{Int, Ty};
use cranelift_entity::entity_impl;
use phial_ir::Block;
use smallvec::{SmallVec, smallvec};

/// A parameter or a local variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Local(u32);
entity_impl!(Local, "local");

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Expr {
    pub ty: Ty,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// A number that its type can hold.
    Int(i128, Notation),
    /// A name or a literal, as it is written.
    Atom(String),
    Local(Local),
    Unary(Unary, Box<Expr>),
    /// To the type of the expression, or to the one that is spelt out.
    Cast(Box<Expr>, Option<String>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    Call(Box<Expr>, Vec<Expr>),
    /// The bytes at an address of a Wasm memory.
    Cell(Box<Expr>),
    Index(Box<Expr>, Box<Expr>),
    /// `a.name`, or `a->name` for a pointer.
    Member(Box<Expr>, String),
    /// A compound literal.
    Compound(Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Notation {
    Plain,
    Mask,
    Character,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unary {
    Negate,
    Not,
    Complement,
    Deref,
    AddressOf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Binary {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
    And,
    Xor,
    Or,
    AndAlso,
    OrElse,
    Assign,
    Comma,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stmt {
    Expr(Expr),
    /// A variable with its first value.
    Declare(Local, Expr),
    /// A call that never returns.
    Halt(Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Loop(Box<Loop>),
    Switch(Expr, Vec<Section>),
    Return(Option<Expr>),
    Break,
    Continue,
    Goto(Block),
    Label(Block),
}

/// `for (start; test; step) body`, or `do body while (test)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Loop {
    pub start: Option<Stmt>,
    pub test: Option<Expr>,
    pub tests_last: bool,
    pub step: Option<Expr>,
    pub body: Vec<Stmt>,
}

/// The statements after some labels of a switch.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Section {
    pub cases: Vec<Expr>,
    pub is_default: bool,
    pub body: Vec<Stmt>,
}

impl Expr {
    /// A number, with the first type that holds it.
    pub fn int(value: i128) -> Expr {
        let fits = |int: &Int| int.wrap(value) == value;
        let ty = [Int::I32, Int::I64].into_iter().find(fits).map_or(Ty::U64, Ty::Int);
        Expr { ty, kind: Kind::Int(value, Notation::Plain) }
    }

    /// A float, unless it is a NaN with a payload.
    pub fn float(ty: Ty, bits: u64) -> Option<Expr> {
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        let (value, suffix, is_quiet, digits) = match ty {
            Ty::Float(4) => {
                (single.into(), "f", bits << 33 == 0xff8 << 52, format!("{:?}", single.abs()))
            }
            _ => (double, "", bits << 1 == 0xfff << 52, format!("{:?}", double.abs())),
        };
        let magnitude = Expr::atom(
            ty,
            match value {
                _ if value.is_nan() => is_quiet.then(|| format!("__builtin_nan{suffix}(\"\")"))?,
                _ if value.is_infinite() => format!("__builtin_inf{suffix}()"),
                _ => digits + suffix,
            },
        );
        let is_negative = bits >> (8 * ty.size() - 1) & 1 == 1;
        Some(if is_negative { magnitude.unary(Unary::Negate, ty) } else { magnitude })
    }

    /// The constant of a scalar type that has these bits.
    pub fn of_bits(ty: Ty, bits: u64) -> Expr {
        match ty {
            Ty::Int(int) => Expr::int(int.wrap(bits.into())),
            Ty::Float(bytes) => Expr::float(ty, bits).unwrap_or_else(|| {
                let (suffix, mantissa) = if bytes == 4 { ("f", 22) } else { ("", 51) };
                let quiet = if bits >> mantissa & 1 == 1 { "" } else { "s" };
                let payload = bits & !(u64::MAX << mantissa);
                let nan = Expr::atom(ty, format!("__builtin_nan{quiet}{suffix}(\"{payload:#x}\")"));
                if bits >> (8 * bytes - 1) & 1 == 1 { nan.unary(Unary::Negate, ty) } else { nan }
            }),
            _ => Expr::int((bits as i64).into()).assigned(ty),
        }
    }

    pub fn atom(ty: Ty, text: impl Into<String>) -> Expr {
        Expr { ty, kind: Kind::Atom(text.into()) }
    }

    pub fn unary(self, op: Unary, ty: Ty) -> Expr {
        Expr { ty, kind: Kind::Unary(op, Box::new(self)) }
    }

    pub fn binary(self, op: Binary, right: Expr, ty: Ty) -> Expr {
        Expr { ty, kind: Kind::Binary(op, Box::new(self), Box::new(right)) }
    }

    pub fn member(self, name: String, ty: Ty) -> Expr {
        Expr { ty, kind: Kind::Member(Box::new(self), name) }
    }

    pub fn call(self, args: Vec<Expr>, ty: Ty) -> Expr {
        Expr { ty, kind: Kind::Call(Box::new(self), args) }
    }

    /// `self = value`.
    pub fn assign(self, value: Expr) -> Expr {
        let ty = self.ty;
        self.binary(Binary::Assign, value.assigned(ty), ty)
    }

    pub fn number(&self) -> Option<i128> {
        if let Kind::Int(value, _) = self.kind { Some(value) } else { None }
    }

    /// The same literal in another notation.
    pub fn written_as(mut self, notation: Notation) -> Expr {
        if let Kind::Int(_, old) = &mut self.kind {
            *old = notation;
        }
        self
    }

    /// The opposite condition.
    pub fn negated(self) -> Expr {
        use Binary::*;
        match self.kind {
            Kind::Unary(Unary::Not, inner) => *inner,
            Kind::Binary(op @ (AndAlso | OrElse), a, b) => a.negated().binary(
                if op == AndAlso { OrElse } else { AndAlso },
                b.negated(),
                Ty::INT,
            ),
            Kind::Binary(Comma, a, b) => a.binary(Comma, b.negated(), Ty::INT),
            // With a NaN, both `a < b` and `a >= b` are false.
            Kind::Binary(op, a, b)
                if let Some(opposite) = op.opposite()
                    && (matches!(op, Eq | Ne) || !matches!(a.ty, Ty::Float(_))) =>
            {
                a.binary(opposite, *b, Ty::INT)
            }
            _ => self.unary(Unary::Not, Ty::INT),
        }
    }

    /// Shows `visit` this expression and then each part of it. Folding bounds the depth.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        match &self.kind {
            Kind::Int(..) | Kind::Atom(_) | Kind::Local(_) => {}
            Kind::Unary(_, a) | Kind::Cast(a, _) | Kind::Cell(a) | Kind::Member(a, _) => {
                a.walk(visit)
            }
            Kind::Binary(_, a, b) | Kind::Index(a, b) => [a, b].iter().for_each(|e| e.walk(visit)),
            Kind::Conditional(parts) => parts.iter().for_each(|e| e.walk(visit)),
            Kind::Call(callee, args) => args.iter().chain([&**callee]).for_each(|e| e.walk(visit)),
            Kind::Compound(parts) => parts.iter().for_each(|e| e.walk(visit)),
        }
    }

    /// How many of its parts, itself included, satisfy `is_wanted`.
    pub fn count(&self, is_wanted: impl Fn(&Expr) -> bool) -> usize {
        let mut count = 0;
        self.walk(&mut |part| count += usize::from(is_wanted(part)));
        count
    }

    /// How many operators and leaves it has.
    pub fn size(&self) -> usize {
        self.count(|_| true)
    }

    /// Whether it calls nothing and assigns nothing.
    pub fn is_pure(&self) -> bool {
        self.count(|part| matches!(part.kind, Kind::Call(..) | Kind::Binary(Binary::Assign, ..)))
            == 0
    }

    pub fn mentions(&self, local: Local) -> bool {
        self.count(|part| matches!(part.kind, Kind::Local(it) if it == local)) > 0
    }

    /// The variable and the value of an assignment to a variable.
    pub fn assignment(&self) -> Option<(Local, &Expr)> {
        match &self.kind {
            Kind::Binary(Binary::Assign, to, value) if let Kind::Local(local) = to.kind => {
                Some((local, value))
            }
            _ => None,
        }
    }
}

impl Binary {
    fn opposite(self) -> Option<Binary> {
        use Binary::*;
        Some(match self {
            Eq => Ne,
            Ne => Eq,
            Lt => Ge,
            Ge => Lt,
            Gt => Le,
            Le => Gt,
            _ => return None,
        })
    }
}

impl Stmt {
    /// The variable and the value, if this assigns to a variable.
    pub fn assignment(&self) -> Option<(Local, &Expr)> {
        if let Stmt::Expr(expr) = self { expr.assignment() } else { None }
    }

    /// The lists of statements directly inside it.
    pub fn bodies(&self) -> SmallVec<[&Vec<Stmt>; 2]> {
        match self {
            Stmt::If(_, then, otherwise) => smallvec![then, otherwise],
            Stmt::Loop(it) => smallvec![&it.body],
            Stmt::Switch(_, sections) => sections.iter().map(|section| &section.body).collect(),
            _ => smallvec![],
        }
    }

    pub fn bodies_mut(&mut self) -> SmallVec<[&mut Vec<Stmt>; 2]> {
        match self {
            Stmt::If(_, then, otherwise) => smallvec![then, otherwise],
            Stmt::Loop(it) => smallvec![&mut it.body],
            Stmt::Switch(_, sections) => {
                sections.iter_mut().map(|section| &mut section.body).collect()
            }
            _ => smallvec![],
        }
    }
}

/// Whether control may run off the end of these statements.
pub(super) fn falls_through(stmts: &[Stmt]) -> bool {
    match stmts.last() {
        Some(Stmt::Halt(_) | Stmt::Return(_) | Stmt::Break | Stmt::Continue | Stmt::Goto(_)) => {
            false
        }
        Some(Stmt::If(_, then, otherwise)) => falls_through(then) || falls_through(otherwise),
        Some(Stmt::Loop(it)) => it.test.is_some() || holds(&it.body, &Stmt::Break),
        Some(Stmt::Switch(_, sections)) => {
            !sections.iter().any(|section| section.is_default)
                || sections.last().is_none_or(|last| falls_through(&last.body))
                || sections.iter().any(|section| holds(&section.body, &Stmt::Break))
        }
        _ => true,
    }
}

/// Whether the body of a loop or a switch has a `break` or a `continue` of its own.
pub(super) fn holds(stmts: &[Stmt], jump: &Stmt) -> bool {
    stmts.iter().any(|stmt| match stmt {
        Stmt::Loop(_) => false,
        Stmt::Switch(..) if *jump == Stmt::Break => false,
        _ => stmt == jump || stmt.bodies().iter().any(|body| holds(body, jump)),
    })
}
