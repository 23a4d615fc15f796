//! Expressions, by Dijkstra's shunting yard.

use super::{Parser, is_any};
use crate::error::{Error, Span};
use crate::lexer::{self, Kind, Token};
use crate::operators::{self, AND, OR};
use crate::syntax::{Expr, Node};
use phial_ir::Op;
use smallvec::SmallVec;

pub(super) const PHI: &[&str] = &["phi", "φ", "ϕ", "Φ"];
pub(super) const GAMMA: &[&str] = &["gamma", "γ"];
pub(super) const MU: &[&str] = &["mu", "μ", "µ"];
pub(super) const ETA: &[&str] = &["eta", "η"];

/// Whether a name looks like a function's but makes a statement of its own.
pub(super) fn is_built_in(name: &str) -> bool {
    [PHI, GAMMA, MU, ETA, &["print"]].iter().any(|spellings| is_any(name, spellings))
}

/// What waits for the operand that is being read.
#[derive(Clone, Copy)]
enum Pending<'a> {
    Prefix(Kind),
    /// An operator of this precedence.
    Infix(Kind, u8),
    /// `c ?`, which a colon turns into [`Pending::Otherwise`].
    Question,
    Otherwise,
    Parenthesis,
    Element(&'a str),
    /// A call, whose arguments start at this height of the operand stack.
    Call(&'a str, usize),
}

#[derive(Default)]
struct Yard<'a> {
    operands: SmallVec<[Expr; 8]>,
    pending: SmallVec<[(Pending<'a>, Span); 8]>,
}

impl Yard<'_> {
    fn pop(&mut self) -> Expr {
        self.operands.pop().expect("an operand follows each operator")
    }
}

impl<'a> Parser<'a> {
    pub(super) fn condition(&mut self) -> Result<Expr, Error> {
        let condition = self.expression()?;
        match self.peek().kind {
            Kind::Assign(None) => Err(self.misplaced_assignment()),
            _ => Ok(condition),
        }
    }

    fn misplaced_assignment(&self) -> Error {
        self.peek().span.error("an assignment cannot be part of an expression").suggest(Some("=="))
    }

    pub(super) fn expression(&mut self) -> Result<Expr, Error> {
        let mut yard = Yard::default();
        loop {
            self.operand(&mut yard)?;
            if !self.operator(&mut yard)? {
                return Ok(yard.pop());
            }
        }
    }

    /// Reads prefixes and opening brackets up to a name or a number.
    fn operand(&mut self, yard: &mut Yard<'a>) -> Result<(), Error> {
        loop {
            let (token, after) = (self.peek(), self.ahead(1));
            let (text, span) = (self.text(token), token.span);
            let opens = |mark| after.kind == Kind::Mark(mark) && !after.starts_line;
            // A new line that starts like a statement is one, and the line before is incomplete.
            let is_statement = token.starts_line && matches!(after.kind, Kind::Assign(_));
            let pending = match token.kind {
                Kind::Mark(b'(') => Pending::Parenthesis,
                Kind::Mark(b'!' | b'~') | Kind::Binary(Op::I64Sub | Op::I64Add) => {
                    Pending::Prefix(token.kind)
                }
                Kind::Word if opens(b'(') && is_built_in(text) => {
                    return Err(span.error(format!("`{text}` cannot be part of an expression")));
                }
                Kind::Word if self.at_name() && (opens(b'(') || opens(b'[')) => {
                    self.advance();
                    match opens(b'(') {
                        true => Pending::Call(text, yard.operands.len()),
                        false => Pending::Element(text),
                    }
                }
                Kind::Mark(b')')
                    if matches!(yard.pending.last(),
                        Some((Pending::Call(_, height), _)) if *height == yard.operands.len()) =>
                {
                    return Ok(());
                }
                _ => {
                    let node = match token.kind {
                        Kind::Number => Node::Number(lexer::number(text, span)?),
                        _ if self.at_name() && !is_statement => Node::Variable(text),
                        _ if self.is_any(token, &["true"]) => Node::Number(1),
                        _ if self.is_any(token, &["false"]) => Node::Number(0),
                        _ => return Err(self.expected("a value")),
                    };
                    self.advance();
                    yard.operands.push(self.node(node, span));
                    return Ok(());
                }
            };
            self.advance();
            yard.pending.push((pending, span));
        }
    }

    /// Reads closing brackets up to an operator, and says whether there was one.
    fn operator(&mut self, yard: &mut Yard<'a>) -> Result<bool, Error> {
        loop {
            let Token { kind, span, .. } = self.peek();
            let next = match kind {
                Kind::Binary(op) => Some(Pending::Infix(kind, operators::precedence(op))),
                Kind::And => Some(Pending::Infix(kind, AND)),
                Kind::Or => Some(Pending::Infix(kind, OR)),
                Kind::Mark(b'?') => Some(Pending::Question),
                _ => None,
            };
            match next {
                Some(Pending::Infix(_, precedence)) => self.reduce(yard, precedence),
                Some(_) => self.reduce(yard, OR),
                None => self.reduce(yard, 0),
            }
            if let Some(next) = next {
                self.advance();
                yard.pending.push((next, span));
                return Ok(true);
            }
            let Some((open, at)) = yard.pending.pop() else { return Ok(false) };
            let node = match open {
                Pending::Question if self.eat(b':') => {
                    yard.pending.push((Pending::Otherwise, at));
                    return Ok(true);
                }
                Pending::Call(..) if self.eat(b',') => {
                    yard.pending.push((open, at));
                    return Ok(true);
                }
                Pending::Parenthesis if self.eat(b')') => continue,
                Pending::Call(name, height) if self.eat(b')') => {
                    Node::Call(name, yard.operands.drain(height..).collect())
                }
                Pending::Element(array) if self.eat(b']') => Node::Element(array, yard.pop()),
                _ if kind == Kind::Assign(None) => return Err(self.misplaced_assignment()),
                Pending::Question => return Err(self.expected("`:`")),
                Pending::Element(_) => return Err(self.expected("`]`")),
                _ => return Err(self.expected("`)`")),
            };
            yard.operands.push(self.node(node, at));
        }
    }

    /// Applies the waiting operators that bind at least as tightly as `least`.
    fn reduce(&mut self, yard: &mut Yard<'a>, least: u8) {
        while let Some(&(pending, span)) = yard.pending.last() {
            let result = match pending {
                Pending::Prefix(kind) => self.prefix(kind, yard.pop(), span),
                Pending::Infix(kind, precedence) if precedence >= least => {
                    let (right, left) = (yard.pop(), yard.pop());
                    let node = match kind {
                        Kind::Binary(op) => Node::Binary(op, left, right),
                        Kind::And => Node::And(left, right),
                        _ => Node::Or(left, right),
                    };
                    self.node(node, span)
                }
                Pending::Otherwise if least == 0 => {
                    let (otherwise, then, condition) = (yard.pop(), yard.pop(), yard.pop());
                    self.node(Node::Choice([condition, then, otherwise]), span)
                }
                _ => return,
            };
            yard.pending.pop();
            yard.operands.push(result);
        }
    }

    fn prefix(&mut self, kind: Kind, operand: Expr, span: Span) -> Expr {
        let node = match (kind, &self.syntax.nodes[operand].0) {
            (Kind::Binary(Op::I64Add), _) => return operand,
            (Kind::Binary(_), Node::Number(bits)) => Node::Number(bits.wrapping_neg()),
            (Kind::Binary(op), _) => Node::Binary(op, self.node(Node::Number(0), span), operand),
            (Kind::Mark(b'!'), _) => Node::Not(operand),
            _ => Node::Binary(Op::I64Xor, operand, self.node(Node::Number(u64::MAX), span)),
        };
        self.node(node, span)
    }
}
