//! Splitting a text into tokens. Keywords are left as words, for the parser to tell by their place.

use crate::error::{Error, Span};
use crate::{MAX_SOURCE_BYTES, operators};
use phial_ir::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    Number,
    Binary(Op),
    /// `=`, or an operator with `=` after it.
    Assign(Option<Op>),
    /// `++` or `--`.
    Step(Op),
    And,
    Or,
    /// Any other ASCII punctuation.
    Mark(u8),
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    pub span: Span,
    pub starts_line: bool,
}

/// What is being read. In a register listing, `;` starts a comment, `#` marks an immediate unless a
/// space follows it, and a name may start with a dot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Statements,
    Assembly,
}

/// The tokens of `source`, ending with [`Kind::End`].
pub(crate) fn tokenize(source: &str, dialect: Dialect) -> Result<Vec<Token>, Error> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Error::new(format!("a text may not exceed {} MiB", MAX_SOURCE_BYTES >> 20)));
    }
    let is_assembly = dialect == Dialect::Assembly;
    let mut tokens = Vec::with_capacity(source.len() / 3);
    let (mut start, mut starts_line) = (0, true);
    while let Some(first) = source[start..].chars().next() {
        let rest = &source[start..];
        let span = |len: usize| Span { start: start as u32, end: (start + len) as u32 };
        let until = |end: fn(char) -> bool| rest.find(end).unwrap_or(rest.len());
        let (kind, len) = match first {
            _ if first.is_whitespace() || is_invisible(first) => (None, first.len_utf8()),
            ';' if is_assembly => (None, until(ends_line)),
            '#' if is_assembly && rest[1..].starts_with(|c| is_in_word(c) || "+-(".contains(c)) => {
                (Some(Kind::Mark(b'#')), 1)
            }
            '.' if is_assembly && rest[1..].starts_with(is_in_word) => {
                (Some(Kind::Word), rest[1..].find(|c| !is_in_word(c)).map_or(rest.len(), |n| n + 1))
            }
            '#' => (None, until(ends_line)),
            '/' if rest.starts_with("//") => (None, until(ends_line)),
            '/' if rest.starts_with("/*") => match rest[2..].find("*/") {
                Some(inside) => (None, inside + 4),
                None => return Err(span(2).error("this comment is never closed")),
            },
            '0'..='9' => (Some(Kind::Number), until(|c| !is_in_word(c) && c != '.')),
            _ if is_in_word(first) => (Some(Kind::Word), until(|c| !is_in_word(c))),
            _ => match punctuation(rest, first) {
                Some((kind, len)) => (Some(kind), len),
                None => return Err(unexpected(rest, first, span(first.len_utf8()))),
            },
        };
        match kind {
            Some(kind) => {
                tokens.push(Token { kind, span: span(len), starts_line });
                starts_line = false;
            }
            None => starts_line |= rest[..len].contains(ends_line),
        }
        start += len;
    }
    let end = tokens.last().map_or(0, |last| last.span.end);
    tokens.push(Token { kind: Kind::End, span: Span { start: end, end }, starts_line: true });
    Ok(tokens)
}

pub(crate) fn ends_line(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// What editors and web pages leave in a text unseen: byte order marks, zero-width spaces, and the
/// end-of-file mark of DOS.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}')
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn punctuation(rest: &str, first: char) -> Option<(Kind, usize)> {
    let typeset = |kind| Some((kind, first.len_utf8()));
    match (first, rest.as_bytes().get(1)) {
        ('&', Some(b'&')) => Some((Kind::And, 2)),
        ('|', Some(b'|')) => Some((Kind::Or, 2)),
        ('+', Some(b'+')) => Some((Kind::Step(Op::I64Add), 2)),
        ('-', Some(b'-')) => Some((Kind::Step(Op::I64Sub), 2)),
        (':', Some(b'=')) => Some((Kind::Assign(None), 2)),
        ('←', _) => typeset(Kind::Assign(None)),
        ('≤', _) => typeset(Kind::Binary(Op::WordLe)),
        ('≥', _) => typeset(Kind::Binary(Op::WordGe)),
        ('≠', _) => typeset(Kind::Binary(Op::WordNe)),
        ('−' | '–', _) => typeset(Kind::Binary(Op::I64Sub)),
        ('×', _) => typeset(Kind::Binary(Op::I64Mul)),
        ('(' | ')' | '[' | ']' | '{' | '}' | ',' | ';' | ':' | '?' | '~', _) => {
            typeset(Kind::Mark(first as u8))
        }
        _ => match operators::leading(rest) {
            Some((op, len)) if rest[len..].starts_with('=') && op.info().negated.is_none() => {
                Some((Kind::Assign(Some(op)), len + 1))
            }
            Some((op, len)) => Some((Kind::Binary(op), len)),
            None if first == '=' => typeset(Kind::Assign(None)),
            None if first == '!' => typeset(Kind::Mark(b'!')),
            None => None,
        },
    }
}

fn unexpected(rest: &str, first: char, span: Span) -> Error {
    match first {
        char::REPLACEMENT_CHARACTER | '\0' => span.error("this is not text in UTF-8"),
        '"' | '\'' => span.error("there are no strings or characters; every value is an integer"),
        '\\' => span
            .error("`\\` has no meaning here")
            .help("a drawing of a graph is not read; write its edges with `goto` and `if`"),
        _ if first == '…' || rest.starts_with("...") => {
            span.error("an ellipsis has no meaning here").help(
                "write out what it stands for; a phi has one operand for each edge into its block",
            )
        }
        _ => span.error(format!("`{}` has no meaning here", first.escape_debug())),
    }
}

/// The bits of a [`Kind::Number`].
pub(crate) fn number(text: &str, span: Span) -> Result<u64, Error> {
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'o' | b'O', ..] => (8, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        _ => (10, text),
    };
    let too_large = || span.error("this number does not fit in 64 bits");
    match u64::from_str_radix(digits, radix) {
        // The magnitude of the least integer is the largest that a sign can go before.
        Ok(bits) if radix == 10 && bits > 1 << 63 => Err(too_large()),
        Ok(bits @ 10..) if radix == 10 && text.starts_with('0') => Err(span
            .error("a leading zero means octal in C and decimal elsewhere")
            .help(format!("write {bits} or 0o{bits}"))),
        Ok(bits) => Ok(bits),
        Err(cause) if *cause.kind() == std::num::IntErrorKind::PosOverflow => Err(too_large()),
        Err(_) => Err(span.error("this is not an integer")),
    }
}

/// An integer as the text writes it, with any sign.
pub fn integer(text: &str) -> Result<i64, Error> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let value = number(digits, Span { start: 0, end: text.len() as u32 })? as i64;
    Ok(if text.starts_with('-') { value.wrapping_neg() } else { value })
}
