//! The statements that have none nested in them.

use super::Parser;
use super::expression::{ETA, GAMMA, MU, PHI};
use crate::error::{Error, distance};
use crate::lexer::Kind;
use crate::syntax::{Edges, Expr, Label, Node, Statement, Word};

impl<'a> Parser<'a> {
    pub(super) fn simple_statement(&mut self) -> Result<(), Error> {
        let span = self.peek().span;
        if self.eat_keyword("goto") {
            let label = self.label()?;
            let statement = match !self.peek().starts_line && self.eat_keyword("yield") {
                true => Statement::Yield(Some(label.text), self.yielded()?),
                false => Statement::Goto(Label::Written(label.text)),
            };
            self.emit(statement, label.span);
        } else if self.eat_keyword("yield") {
            let values = self.yielded()?;
            self.emit(Statement::Yield(None, values), span);
        } else if self.eat_keyword("return") {
            let value = if self.at_end_of_statement() { None } else { Some(self.expression()?) };
            self.emit(Statement::Return(value), span);
        } else if self.eat_keyword("print") {
            let value = self.expression()?;
            self.emit(Statement::Print(value), span);
        } else if self.at_name() && self.ahead(1).kind == Kind::Mark(b'(') {
            let call = self.expression()?;
            self.emit(Statement::Evaluate(call), span);
        } else {
            self.assignment()?;
        }
        Ok(())
    }

    /// `x = r0, y`, where a lone name yields itself.
    fn yielded(&mut self) -> Result<Vec<(&'a str, Expr)>, Error> {
        let mut values = Vec::new();
        let mut more = !self.at_end_of_statement();
        while more {
            let name = self.name()?;
            let value = if self.peek().kind == Kind::Assign(None) {
                self.advance();
                self.expression()?
            } else {
                self.node(Node::Variable(name.text), name.span)
            };
            values.push((name.text, value));
            more = self.eat(b',');
        }
        Ok(values)
    }

    /// An assignment in any of its forms, or a declaration.
    pub(super) fn assignment(&mut self) -> Result<(), Error> {
        if self.at_declaration() {
            self.advance();
            return self.declarations();
        }
        let prefix = matches!(self.peek().kind, Kind::Step(_)).then(|| self.advance());
        if !self.at_name() {
            return Err(self.found_instead("a statement"));
        }
        let name = self.word();
        let index = self.index()?;
        let operator = prefix.unwrap_or(self.peek());
        if prefix.is_none() {
            if !matches!(operator.kind, Kind::Assign(_) | Kind::Step(_)) {
                let keywords = ["if", "else", "while", "goto", "return", "print", "func"];
                let meant = keywords.into_iter().find(|keyword| distance(name.text, keyword) == 1);
                return Err(self.expected("`=`").suggest(meant.filter(|_| name.text.len() > 2)));
            }
            self.advance();
        }
        let (op, mut value) = match operator.kind {
            Kind::Assign(None) if index.is_none() => return self.definition(name),
            Kind::Assign(op) => (op, self.expression()?),
            Kind::Step(op) => (Some(op), self.node(Node::Number(1), operator.span)),
            _ => unreachable!("the operator was checked"),
        };
        let Some(index) = index else {
            let old = self.node(Node::Variable(name.text), name.span);
            let new =
                self.node(Node::Binary(op.expect("it is not `=`"), old, value), operator.span);
            self.emit(Statement::Assign(name.text, new), name.span);
            return Ok(());
        };
        if let Some(op) = op {
            let old = self.node(Node::Stored(name.text), name.span);
            value = self.node(Node::Binary(op, old, value), operator.span);
        }
        self.emit(Statement::Store { array: name.text, index, value }, name.span);
        Ok(())
    }

    fn index(&mut self) -> Result<Option<Expr>, Error> {
        if !self.eat(b'[') {
            return Ok(None);
        }
        let index = self.expression()?;
        self.expect(b']').map(|()| Some(index))
    }

    /// `x, a[10], y = 1`, of which only the last does anything.
    fn declarations(&mut self) -> Result<(), Error> {
        loop {
            let name = self.name()?;
            if self.index()?.is_none() && self.peek().kind == Kind::Assign(None) {
                self.advance();
                self.definition(name)?;
            }
            if !self.eat(b',') {
                return Ok(());
            }
        }
    }

    /// What follows `name =`.
    fn definition(&mut self, name: Word<'a>) -> Result<(), Error> {
        let (first, opens) = (self.peek(), self.ahead(1).kind == Kind::Mark(b'('));
        let [phi, mu, gamma, eta] =
            [PHI, MU, GAMMA, ETA].map(|gate| opens && self.is_any(first, gate));
        if !(phi || mu || gamma || eta) {
            let value = self.expression()?;
            self.emit(Statement::Assign(name.text, value), name.span);
            return Ok(());
        }
        self.position += 2;
        let mut labels = Vec::new();
        let operands = self.list(|parser| match phi || mu {
            true => parser.phi_operand(&mut labels),
            false => parser.expression(),
        })?;
        let statement = match operands[..] {
            _ if phi && labels.is_empty() => {
                Statement::Phi(name.text, operands, Edges::InTextOrder.into())
            }
            _ if phi && labels.len() == operands.len() => {
                Statement::Phi(name.text, operands, Edges::Labelled(labels).into())
            }
            [_, _] if mu && labels.is_empty() => {
                Statement::Phi(name.text, operands, Edges::EntryThenBack.into())
            }
            [c, a, b] if gamma => {
                Statement::Gate(name.text, self.node(Node::Choice([c, a, b]), first.span))
            }
            // The branch out of the loop has already tested the condition.
            [_, value] if eta => Statement::Gate(name.text, value),
            _ if phi => return Err(first.span.error("label every operand of this phi, or none")),
            _ if mu => return Err(first.span.error("expected `mu(first, next)`")),
            _ if gamma => return Err(first.span.error("expected `gamma(condition, then, else)`")),
            _ => return Err(first.span.error("expected `eta(condition, value)`")),
        };
        self.emit(statement, first.span);
        Ok(())
    }

    /// `x1`, `B1: x1` or `[x1, B1]`.
    fn phi_operand(&mut self, labels: &mut Vec<Word<'a>>) -> Result<Expr, Error> {
        if self.at_label() {
            labels.push(self.label()?);
            self.advance();
        }
        let bracketed = self.eat(b'[');
        let operand = self.expression()?;
        let (node, span) = &self.syntax.nodes[operand];
        if !matches!(node, Node::Number(_) | Node::Variable(_)) {
            return Err(span.error("an operand of a phi must be a name or a number"));
        }
        if bracketed {
            self.expect(b',')?;
            labels.push(self.label()?);
            self.expect(b']')?;
        }
        Ok(operand)
    }
}
