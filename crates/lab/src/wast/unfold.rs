//! Rewrites the folded form of the legacy `try`, which the `wast` crate does not parse.
//!
//! `(try (do A) (catch $e B))` becomes `try A catch $e B end`, on the same lines.

use anyhow::Result;
use wast::lexer::{Lexer, TokenKind};

/// The lexer for scripts, which hold confusable characters on purpose.
pub fn lexer(text: &str) -> Lexer<'_> {
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    lexer
}

/// What an open parenthesis began.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Try,
    /// A `try` whose `delegate` stands in for its `end`.
    DelegatingTry,
    Clause,
    Other,
}

/// Returns `text` with every folded `try` made flat.
pub fn unfold(text: &str) -> Result<String> {
    let lexer = lexer(text);
    let mut tokens = lexer.iter(0).peekable();
    let mut out = String::with_capacity(text.len());
    let mut open = Vec::new();
    while let Some(token) = tokens.next().transpose()? {
        out += match token.kind {
            TokenKind::LParen => {
                let head = tokens.peek().and_then(|next| next.as_ref().ok());
                let form = match (head.map(|head| head.src(text)), open.last_mut()) {
                    (Some("try"), _) => Form::Try,
                    (Some("catch" | "catch_all"), Some(Form::Try)) => Form::Clause,
                    (Some("do"), Some(Form::Try)) => {
                        tokens.next();
                        Form::Clause
                    }
                    (Some("delegate"), Some(parent @ Form::Try)) => {
                        *parent = Form::DelegatingTry;
                        Form::Clause
                    }
                    _ => Form::Other,
                };
                open.push(form);
                if form == Form::Other { "(" } else { " " }
            }
            TokenKind::RParen => match open.pop() {
                Some(Form::Try) => " end ",
                Some(Form::Clause | Form::DelegatingTry) => " ",
                Some(Form::Other) | None => ")",
            },
            _ => token.src(text),
        };
    }
    Ok(out)
}

#[test]
fn folded_forms_become_flat() {
    let words = |text| unfold(text).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        words("(try (do (nop)) (catch $e) (catch_all))"),
        "try (nop) catch $e catch_all end"
    );
    assert_eq!(words("(try $l (do) (delegate 0))"), "try $l delegate 0");
    assert_eq!(words("(try_table (catch $e 0)) \"(try)\""), "(try_table (catch $e 0)) \"(try)\"");
}
