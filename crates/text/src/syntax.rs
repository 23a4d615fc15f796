//! What the parser gives: for each function, a flat list of statements in which `if` and the loops
//! have become labels and jumps.

use crate::error::Span;
use cranelift_entity::{PrimaryMap, entity_impl};
use phial_ir::Op;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Word<'a> {
    pub text: &'a str,
    pub span: Span,
}

/// An expression. Its parts are indices, so nothing recurses to drop it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Expr(u32);
entity_impl!(Expr, "e");

pub(crate) enum Node<'a> {
    Number(u64),
    Variable(&'a str),
    Not(Expr),
    Binary(Op, Expr, Expr),
    And(Expr, Expr),
    Or(Expr, Expr),
    /// `c ? a : b`.
    Choice([Expr; 3]),
    Element(&'a str, Expr),
    /// In `a[i] += 1`, the element that the statement stores to; its index is computed once.
    Stored(&'a str),
    Call(&'a str, Box<[Expr]>),
}

/// A place to jump to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Label<'a> {
    Written(&'a str),
    /// The end of a structured statement or of a part of one. Only earlier statements jump here.
    After(u32),
    /// The start of a loop.
    Head(u32),
}

/// How the operands of a phi are matched with the edges into its block.
pub(crate) enum Edges<'a> {
    InTextOrder,
    Labelled(Vec<Word<'a>>),
    /// A `mu`: the first operand enters the loop, and the second comes round it.
    EntryThenBack,
}

pub(crate) enum Statement<'a> {
    Label(Label<'a>),
    Goto(Label<'a>),
    /// Jumps if the truth of the condition is `when`.
    Branch {
        condition: Expr,
        when: bool,
        target: Label<'a>,
    },
    Assign(&'a str, Expr),
    /// An assignment of `gamma` or `eta`, which may name versions that only some paths define.
    Gate(&'a str, Expr),
    Phi(&'a str, Vec<Expr>, Box<Edges<'a>>),
    Store {
        array: &'a str,
        index: Expr,
        value: Expr,
    },
    Print(Expr),
    Evaluate(Expr),
    Return(Option<Expr>),
    /// Leaves a fragment, by the named exit or by its end, with these values.
    Yield(Option<&'a str>, Vec<(&'a str, Expr)>),
}

#[derive(Default)]
pub(crate) struct Body<'a> {
    /// `None` for the statements outside every function.
    pub name: Option<Word<'a>>,
    pub params: Vec<Word<'a>>,
    pub statements: Vec<(Statement<'a>, Span)>,
}

impl<'a> Body<'a> {
    pub fn has(&self, test: impl Fn(&Statement<'a>) -> bool) -> bool {
        self.statements.iter().any(|(statement, _)| test(statement))
    }

    pub fn returns(&self) -> bool {
        self.has(|statement| matches!(statement, Statement::Return(_)))
    }

    pub fn jumps_to(&self, label: Label<'a>) -> bool {
        self.has(|statement| match *statement {
            Statement::Goto(target) | Statement::Branch { target, .. } => target == label,
            _ => false,
        })
    }
}

#[derive(Default)]
pub(crate) struct Syntax<'a> {
    pub bodies: Vec<Body<'a>>,
    pub nodes: PrimaryMap<Expr, (Node<'a>, Span)>,
    /// The input that was added for a fragment that starts with a phi.
    pub edge_input: Option<&'static str>,
}
