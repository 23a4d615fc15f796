//! The parser. Nesting lives on explicit stacks, so its depth is bounded by memory alone.
//!
//! This file reads tokens and function headers; the statements that nest, the ones that do not, and
//! expressions each have their own.

pub(crate) mod assembly;
mod control;
mod entries;
mod expression;
mod operand;
mod simple;

use crate::error::{Error, Span};
use crate::lexer::{Dialect, Kind, Token, tokenize};
use crate::syntax::{Body, Expr, Node, Statement, Syntax, Word};

/// The words that cannot name a variable. Every other keyword is one only where a name makes no
/// sense.
const RESERVED: [&str; 7] = ["if", "else", "while", "goto", "return", "true", "false"];
/// The words that may go before a declaration. They mean nothing.
const DECLARERS: [&str; 9] = ["func", "function", "fn", "def", "int", "long", "void", "var", "let"];

struct Parser<'a> {
    source: &'a str,
    tokens: Vec<Token>,
    position: usize,
    syntax: Syntax<'a>,
    /// The function that statements are added to.
    body: Body<'a>,
}

pub(crate) fn parse(source: &str) -> Result<Syntax<'_>, Error> {
    let mut parser = Parser::new(source, Dialect::Statements)?;
    let mut nesting = control::Nesting::default();
    while parser.peek().kind != Kind::End {
        if parser.at_function() {
            let function = parser.function_header()?;
            let outside = std::mem::replace(&mut parser.body, function);
            parser.statement(&mut nesting)?;
            parser.syntax.bodies.push(std::mem::replace(&mut parser.body, outside));
        } else {
            parser.statement(&mut nesting)?;
        }
    }
    parser.add_missing_entries();
    if !parser.body.statements.is_empty() {
        parser.syntax.bodies.push(parser.body);
    }
    Ok(parser.syntax)
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, dialect: Dialect) -> Result<Parser<'a>, Error> {
        let (syntax, body) = Default::default();
        Ok(Parser { source, tokens: tokenize(source, dialect)?, position: 0, syntax, body })
    }

    fn peek(&self) -> Token {
        self.ahead(0)
    }

    fn ahead(&self, count: usize) -> Token {
        self.tokens[(self.position + count).min(self.tokens.len() - 1)]
    }

    fn advance(&mut self) -> Token {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    fn text(&self, token: Token) -> &'a str {
        &self.source[token.span.range()]
    }

    fn is_any(&self, token: Token, keywords: &[&str]) -> bool {
        token.kind == Kind::Word && is_any(self.text(token), keywords)
    }

    fn eat(&mut self, mark: u8) -> bool {
        let found = self.peek().kind == Kind::Mark(mark);
        self.position += usize::from(found);
        found
    }

    /// Whether `keyword` is next, and is not being assigned to or used as a label.
    fn at_keyword(&self, keyword: &str) -> bool {
        let after = self.ahead(1);
        let is_name = matches!(after.kind, Kind::Assign(_) | Kind::Mark(b':' | b'['));
        self.is_any(self.peek(), &[keyword]) && !is_name
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        let found = self.at_keyword(keyword);
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, mark: u8) -> Result<(), Error> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{}`", mark as char))) }
    }

    /// The error for the next token. What a line lacks is shown at its end, not on the next line.
    fn expected(&self, what: &str) -> Error {
        let token = self.peek();
        match self.position.checked_sub(1).filter(|_| token.starts_line) {
            Some(last) => {
                let end = self.tokens[last].span.end;
                Span { start: end, end }
                    .error(format!("expected {what} before the end of the line"))
            }
            None => self.found_instead(what),
        }
    }

    fn found_instead(&self, what: &str) -> Error {
        let token = self.peek();
        token.span.error(format!("expected {what}, found `{:.40}`", self.text(token)))
    }

    fn word(&mut self) -> Word<'a> {
        let token = self.advance();
        Word { text: self.text(token), span: token.span }
    }

    fn at_name(&self) -> bool {
        self.peek().kind == Kind::Word && !self.is_any(self.peek(), &RESERVED)
    }

    fn name(&mut self) -> Result<Word<'a>, Error> {
        if self.at_name() { Ok(self.word()) } else { Err(self.expected("a name")) }
    }

    /// A name or a line number.
    fn label(&mut self) -> Result<Word<'a>, Error> {
        match self.peek().kind {
            Kind::Word | Kind::Number => Ok(self.word()),
            _ => Err(self.expected("a label")),
        }
    }

    fn at_label(&self) -> bool {
        matches!(self.peek().kind, Kind::Word | Kind::Number)
            && self.ahead(1).kind == Kind::Mark(b':')
    }

    fn at_declaration(&self) -> bool {
        let name = self.ahead(1);
        name.kind == Kind::Word && !name.starts_line && self.is_any(self.peek(), &DECLARERS)
    }

    /// Items with commas between them, up to and including `)`.
    fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while !self.eat(b')') {
            if !items.is_empty() && !self.eat(b',') {
                return Err(self.expected("`,` or `)`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn node(&mut self, node: Node<'a>, span: Span) -> Expr {
        self.syntax.nodes.push((node, span))
    }

    fn emit(&mut self, statement: Statement<'a>, span: Span) {
        self.body.statements.push((statement, span));
    }

    /// Whether `func f(` is next, or `f(a, b) {`.
    fn at_function(&self) -> bool {
        if self.at_declaration() {
            return self.ahead(2).kind == Kind::Mark(b'(');
        }
        if self.ahead(1).kind != Kind::Mark(b'(') || !self.at_name() {
            return false;
        }
        let rest = self.tokens[self.position + 2..].iter().map(|token| token.kind);
        let after = rest.skip_while(|kind| matches!(kind, Kind::Word | Kind::Mark(b',')));
        let is_keyword = self.is_any(self.peek(), &["iffalse", "print"]);
        after.take(2).eq([Kind::Mark(b')'), Kind::Mark(b'{')]) && !is_keyword
    }

    fn function_header(&mut self) -> Result<Body<'a>, Error> {
        self.position += usize::from(self.at_declaration());
        let name = self.name()?;
        if expression::is_built_in(name.text) {
            return Err(name.span.error(format!("`{}` is built in", name.text)));
        }
        self.expect(b'(')?;
        let mut params = self.list(|parser| {
            parser.position += usize::from(parser.at_declaration());
            parser.name()
        })?;
        params.retain(|param| param.text != "void");
        if self.peek().kind != Kind::Mark(b'{') {
            return Err(self.expected("`{`"));
        }
        Ok(Body { name: Some(name), params, statements: Vec::new() })
    }
}

fn is_any(word: &str, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword))
}
