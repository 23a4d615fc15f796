//! The operands of a register listing, which are expressions in both notations.
//!
//! A name is its word of memory, but its address after `#` or `&`, before an index, and inside
//! brackets that stand alone. `a[R1]` counts words; `[a + R1]` and `a(R1)` count bytes.

use super::Parser;
use crate::assembly::syntax::{NAMED, Operand, Term};
use crate::error::{Error, Span};
use crate::lexer::{Kind, Token, number};
use crate::operators::precedence;
use phial_ir::Op;

/// What waits for its last operand.
#[derive(Clone, Copy, PartialEq)]
enum Pending {
    Binary(Op),
    /// An operator with this constant as its second operand.
    Prefix(Op, u64),
    Load,
    AddressOf(Span),
    Immediate,
    /// `(`, and `[` alone.
    Group,
    Memory,
    /// `[` and `(` after an operand.
    Index,
    Displacement,
}

impl Pending {
    fn closer(self) -> Option<u8> {
        match self {
            Pending::Group | Pending::Displacement => Some(b')'),
            Pending::Memory | Pending::Index => Some(b']'),
            _ => None,
        }
    }
}

/// Makes the address of the variable that `terms` ends with, if it ends with one.
fn unload_name(terms: &mut Operand<'_>) {
    if let [.., Term::Address(_), Term::Load] = terms[..] {
        terms.pop();
    }
}

/// Applies the pending operators that bind at least as tightly as `least`.
fn reduce(terms: &mut Operand<'_>, pending: &mut Vec<Pending>, least: u8) -> Result<(), Error> {
    let binds = |top: &mut Pending| match *top {
        Pending::Binary(op) => precedence(op) >= least,
        top => top.closer().is_none(),
    };
    while let Some(top) = pending.pop_if(binds) {
        match top {
            Pending::Binary(op) => terms.push(Term::Binary(op)),
            Pending::Prefix(op, bits) => terms.extend([Term::Number(bits), Term::Binary(op)]),
            Pending::Load => terms.push(Term::Load),
            Pending::AddressOf(span) => match terms.pop() {
                Some(Term::Load) => {}
                _ => return Err(span.error("only memory has an address")),
            },
            _ => unload_name(terms),
        }
    }
    Ok(())
}

impl<'a> Parser<'a> {
    /// The next token, unless the line has ended.
    pub(super) fn on_line(&self) -> Option<Kind> {
        Some(self.peek()).filter(|token| !token.starts_line).map(|token| token.kind)
    }

    /// The register that a token names, if any: `R7`, or its low part `R7B`, `R7W` or `R7D`.
    pub(super) fn register(&self, token: Token) -> Result<Option<Term<'a>>, Error> {
        let Some(rest) = self.text(token).strip_prefix(['r', 'R']) else { return Ok(None) };
        let parts = [(['b', 'B'], 8), (['w', 'W'], 16), (['d', 'D'], 32)];
        let part =
            parts.iter().find_map(|(suffix, bits)| Some((rest.strip_suffix(suffix)?, *bits)));
        let (digits, bits) = part.unwrap_or((rest, 64));
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(None);
        }
        match digits.parse() {
            Ok(number @ ..NAMED) => Ok(Some(Term::Register(number, bits))),
            _ => Err(token.span.error(format!("the last register is R{}", NAMED - 1))),
        }
    }

    /// Reads an operand, which starts on this line unless it `opens` one. After a mnemonic,
    /// parentheses after an operand are a displacement.
    pub(super) fn machine_operand(
        &mut self,
        opens: bool,
        has_mnemonic: bool,
    ) -> Result<Operand<'a>, Error> {
        let (mut terms, mut pending) = (Operand::new(), Vec::new());
        // For each open bracket, whether names in it are addresses.
        let (first, mut addressing) = (self.position, vec![false]);
        loop {
            let token = self.peek();
            let kind =
                if opens && self.position == first { Some(token.kind) } else { self.on_line() };
            let in_address = addressing.last() == Some(&true);
            let is_signed = self.ahead(1).kind == Kind::Number && !self.ahead(1).starts_line;
            let prefix = match kind {
                Some(Kind::Binary(Op::I64Sub)) if !is_signed => {
                    Some(Pending::Prefix(Op::I64Mul, !0))
                }
                Some(Kind::Binary(Op::I64Add)) => Some(Pending::Prefix(Op::I64Add, 0)),
                Some(Kind::Mark(b'~')) => Some(Pending::Prefix(Op::I64Xor, !0)),
                Some(Kind::Mark(b'!')) => Some(Pending::Prefix(Op::WordEq, 0)),
                Some(Kind::Binary(Op::I64Mul)) => Some(Pending::Load),
                Some(Kind::Binary(Op::I64And)) => Some(Pending::AddressOf(token.span)),
                Some(Kind::Mark(b'#')) => Some(Pending::Immediate),
                Some(Kind::Mark(b'(')) => Some(Pending::Group),
                Some(Kind::Mark(b'[')) => Some(Pending::Memory),
                Some(Kind::Binary(Op::I64Sub) | Kind::Number | Kind::Word) => None,
                _ => return Err(self.expected("an operand")),
            };
            self.advance();
            match (prefix, token.kind) {
                (Some(prefix), _) => {
                    addressing.extend(prefix.closer().map(|closer| in_address || closer == b']'));
                    pending.push(prefix);
                    continue;
                }
                (_, Kind::Word) => match self.register(token)? {
                    Some(register) => terms.push(register),
                    None => {
                        let (text, span) = (self.text(token), token.span);
                        terms.push(Term::Address(crate::syntax::Word { text, span }));
                        terms.extend((!in_address).then_some(Term::Load));
                    }
                },
                (_, Kind::Number) => {
                    terms.push(Term::Number(number(self.text(token), token.span)?))
                }
                _ => {
                    let digits = self.advance();
                    terms
                        .push(Term::Number(number(self.text(digits), digits.span)?.wrapping_neg()));
                }
            }
            if !self.after_operand(&mut terms, &mut pending, &mut addressing, has_mnemonic)? {
                return Ok(terms);
            }
        }
    }

    /// Reads what follows a register, a name or a number, and says whether another must come.
    fn after_operand(
        &mut self,
        terms: &mut Operand<'a>,
        pending: &mut Vec<Pending>,
        addressing: &mut Vec<bool>,
        has_mnemonic: bool,
    ) -> Result<bool, Error> {
        loop {
            let next = match self.on_line() {
                Some(Kind::Binary(op)) => {
                    reduce(terms, pending, precedence(op))?;
                    Pending::Binary(op)
                }
                Some(Kind::Mark(b'[')) => Pending::Index,
                Some(Kind::Mark(b'(')) if has_mnemonic => Pending::Displacement,
                Some(Kind::And | Kind::Or) => {
                    let error = self.peek().span.error("an instruction tests one condition");
                    return Err(error.help("write a jump for each"));
                }
                kind => {
                    reduce(terms, pending, 0)?;
                    let Some(opener) = pending.pop() else { return Ok(false) };
                    let closer = opener.closer().expect("only brackets are left");
                    if kind != Some(Kind::Mark(closer)) {
                        return Err(self.expected(&format!("`{}`", closer as char)));
                    }
                    self.advance();
                    addressing.pop();
                    let [add, multiply] = [Op::I64Add, Op::I64Mul].map(Term::Binary);
                    match opener {
                        Pending::Index => {
                            terms.extend([Term::Number(8), multiply, add, Term::Load])
                        }
                        Pending::Displacement => terms.extend([add, Term::Load]),
                        Pending::Memory => terms.push(Term::Load),
                        // `(R1)` is `0(R1)`.
                        _ if has_mnemonic && pending.is_empty() => terms.push(Term::Load),
                        _ => {}
                    }
                    continue;
                }
            };
            if next.closer().is_some() {
                unload_name(terms);
                addressing.push(false);
            }
            self.advance();
            pending.push(next);
            return Ok(true);
        }
    }
}
