//! Braces, `if` and the loops, which become labels and jumps as they are read.

use super::Parser;
use crate::error::{Error, Span};
use crate::lexer::Kind;
use crate::syntax::{Expr, Label, Statement};

/// A statement whose body is being read.
enum Open<'a> {
    Braces,
    /// `branch` is the position of the statement that skips the body.
    Then {
        branch: usize,
        skip: u32,
    },
    Else {
        end: u32,
    },
    /// A `while` or a `for`, with what a `for` does after each turn.
    While {
        step: Vec<(Statement<'a>, Span)>,
    },
    Do,
}

#[derive(Clone, Copy)]
struct Loop {
    head: u32,
    /// Where `continue` goes.
    turn: u32,
    exit: u32,
}

#[derive(Default)]
pub(super) struct Nesting<'a> {
    open: Vec<(Open<'a>, Span)>,
    loops: Vec<Loop>,
    /// For each label that the parser has made, whether anything jumps to it.
    targeted: Vec<bool>,
}

impl<'a> Nesting<'a> {
    fn new_label(&mut self) -> u32 {
        self.targeted.push(false);
        self.targeted.len() as u32 - 1
    }

    fn target(&mut self, label: u32) -> Label<'a> {
        self.targeted[label as usize] = true;
        Label::After(label)
    }
}

impl<'a> Parser<'a> {
    /// Reads one statement with all that is nested in it, or one label.
    pub(super) fn statement(&mut self, nesting: &mut Nesting<'a>) -> Result<(), Error> {
        loop {
            let span = self.peek().span;
            if self.at_label() {
                let label = self.label()?;
                self.advance();
                self.emit(Statement::Label(Label::Written(label.text)), label.span);
            } else if let Some(open) = self.opening(nesting, span)? {
                nesting.open.push((open, span));
            } else {
                self.ending(nesting, span)?;
                self.close(nesting)?;
            }
            if nesting.open.is_empty() {
                return Ok(());
            }
        }
    }

    /// Reads what goes before a nested statement, if that is next.
    fn opening(
        &mut self,
        nesting: &mut Nesting<'a>,
        span: Span,
    ) -> Result<Option<Open<'a>>, Error> {
        let negated = self.eat_keyword("iffalse");
        Ok(Some(if negated || self.eat_keyword("if") {
            let (condition, skip) = (self.condition()?, nesting.new_label());
            self.eat_keyword("then");
            self.emit(
                Statement::Branch { condition, when: negated, target: nesting.target(skip) },
                span,
            );
            Open::Then { branch: self.body.statements.len() - 1, skip }
        } else if self.eat(b'{') {
            Open::Braces
        } else if self.eat_keyword("while") {
            let condition = self.condition()?;
            self.start_loop(nesting, Some(condition), span);
            Open::While { step: Vec::new() }
        } else if self.eat_keyword("for") {
            self.expect(b'(')?;
            self.for_clause(b';')?;
            let is_endless = self.peek().kind == Kind::Mark(b';');
            let condition = if is_endless { None } else { Some(self.condition()?) };
            self.expect(b';')?;
            self.start_loop(nesting, condition, span);
            let first_of_step = self.body.statements.len();
            self.for_clause(b')')?;
            Open::While { step: self.body.statements.split_off(first_of_step) }
        } else if self.eat_keyword("do") {
            self.start_loop(nesting, None, span);
            Open::Do
        } else {
            return Ok(None);
        }))
    }

    fn for_clause(&mut self, end: u8) -> Result<(), Error> {
        while !self.eat(end) {
            self.assignment()?;
            if !self.eat(b',') {
                return self.expect(end);
            }
        }
        Ok(())
    }

    fn start_loop(&mut self, nesting: &mut Nesting<'a>, condition: Option<Expr>, span: Span) {
        let [head, turn, exit] = std::array::from_fn(|_| nesting.new_label());
        nesting.loops.push(Loop { head, turn, exit });
        self.emit(Statement::Label(Label::Head(head)), span);
        if let Some(condition) = condition {
            self.emit(
                Statement::Branch { condition, when: false, target: nesting.target(exit) },
                span,
            );
        }
    }

    /// Reads a closing brace, or a statement with nothing nested in it.
    fn ending(&mut self, nesting: &mut Nesting<'a>, span: Span) -> Result<(), Error> {
        match (self.peek().kind, nesting.open.last()) {
            (Kind::Mark(b'}'), Some((Open::Braces, _))) => drop(nesting.open.pop()),
            (Kind::Mark(b';'), _) => {}
            (Kind::End, Some((Open::Braces, brace))) => {
                return Err(brace.error("this brace is never closed"));
            }
            (Kind::End, _) => return Err(self.expected("a statement")),
            _ if self.at_function() => return Err(span.error("a function cannot be nested")),
            _ => {
                let leaves = self.eat_keyword("break");
                if leaves || self.eat_keyword("continue") {
                    let around =
                        nesting.loops.last().ok_or_else(|| span.error("this is in no loop"))?;
                    let label = if leaves { around.exit } else { around.turn };
                    self.emit(Statement::Goto(nesting.target(label)), span);
                } else {
                    self.simple_statement()?;
                }
                return self.end_of_statement();
            }
        }
        self.advance();
        Ok(())
    }

    fn end_of_statement(&mut self) -> Result<(), Error> {
        if self.eat(b';') || self.at_end_of_statement() || self.at_keyword("while") {
            Ok(())
        } else {
            let error = self.expected("the end of the statement");
            let assigns = self.at_name() && matches!(self.ahead(1).kind, Kind::Assign(_));
            Err(if assigns || self.at_label() {
                error.help("put `;` between statements, or take one column of a listing at a time")
            } else {
                error
            })
        }
    }

    pub(super) fn at_end_of_statement(&self) -> bool {
        let next = self.peek();
        next.starts_line || matches!(next.kind, Kind::Mark(b';' | b'}')) || self.at_keyword("else")
    }

    /// Finishes every statement whose body has just ended.
    fn close(&mut self, nesting: &mut Nesting<'a>) -> Result<(), Error> {
        while let Some((open, span)) =
            nesting.open.pop_if(|(open, _)| !matches!(open, Open::Braces))
        {
            let end = match open {
                Open::Then { branch, skip } => {
                    nesting.targeted[skip as usize] = !self.fuse_jump(branch);
                    if self.eat_keyword("else") {
                        let end = nesting.new_label();
                        if nesting.targeted[skip as usize] && self.falls_through() {
                            self.emit(Statement::Goto(nesting.target(end)), span);
                        }
                        self.place(nesting, skip, span);
                        nesting.open.push((Open::Else { end }, span));
                        return Ok(());
                    }
                    skip
                }
                Open::Else { end } => end,
                _ => self.close_loop(nesting, open, span)?,
            };
            self.place(nesting, end, span);
        }
        Ok(())
    }

    /// Emits the way back to the head of a loop, and returns the label of its exit.
    fn close_loop(
        &mut self,
        nesting: &mut Nesting<'a>,
        open: Open<'a>,
        span: Span,
    ) -> Result<u32, Error> {
        let Loop { head, turn, exit } = nesting.loops.pop().expect("the loop was opened");
        let target = Label::Head(head);
        self.place(nesting, turn, span);
        if let Open::While { step } = open {
            self.body.statements.extend(step);
            self.emit(Statement::Goto(target), span);
        } else if self.eat_keyword("while") {
            let condition = self.condition()?;
            self.emit(Statement::Branch { condition, when: true, target }, span);
            self.end_of_statement()?;
        } else {
            return Err(self.expected("the `while` that ends a `do`"));
        }
        Ok(exit)
    }

    /// Makes one statement of a branch around a lone `goto`, and says whether it was one.
    fn fuse_jump(&mut self, branch: usize) -> bool {
        let statements = &mut self.body.statements;
        let [(Statement::Branch { when, target, .. }, span), (Statement::Goto(label), at)] =
            &mut statements[branch..]
        else {
            return false;
        };
        (*when, *target, *span) = (!*when, *label, *at);
        statements.pop();
        true
    }

    fn falls_through(&self) -> bool {
        !matches!(
            self.body.statements.last(),
            Some((Statement::Goto(_) | Statement::Return(_) | Statement::Yield(..), _))
        )
    }

    fn place(&mut self, nesting: &Nesting<'a>, label: u32, span: Span) {
        if nesting.targeted[label as usize] {
            self.emit(Statement::Label(Label::After(label)), span);
        }
    }
}
