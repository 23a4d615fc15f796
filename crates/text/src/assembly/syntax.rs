//! A listing's instructions, in the one form that both notations are read into.

use crate::error::Span;
use crate::syntax::Word;
use phial_ir::Op;

/// A bit for each register.
pub(crate) type Registers = u128;

/// How many registers have names.
pub(crate) const NAMED: u8 = 100;
/// The flags are the two words that were last compared.
pub(crate) const LEFT: u8 = NAMED;
pub(crate) const RIGHT: u8 = NAMED + 1;
/// Where a call with a list of arguments leaves its result.
pub(crate) const RESULT: u8 = NAMED + 2;

/// A node of an operand's tree.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Term<'a> {
    /// This many low bits of a register. A write keeps the others.
    Register(u8, u32),
    Number(u64),
    Address(Word<'a>),
    /// The word at an address.
    Load,
    Binary(Op),
}

/// A tree in postfix order. One that is written ends with a register or a load.
pub(crate) type Operand<'a> = Vec<Term<'a>>;

pub(crate) fn register<'a>(number: u8) -> Operand<'a> {
    vec![Term::Register(number, 64)]
}

pub(crate) fn binary<'a>(op: Op, left: &[Term<'a>], right: &[Term<'a>]) -> Operand<'a> {
    [left, right, &[Term::Binary(op)]].concat()
}

/// The registers in an operand.
pub(crate) fn mentions(operand: &[Term<'_>]) -> Registers {
    let bit = |term: &Term| if let Term::Register(number, _) = term { 1 << number } else { 0 };
    operand.iter().map(bit).fold(0, |all, bit| all | bit)
}

/// What an instruction does before its writes.
#[derive(Debug)]
pub(crate) enum Control<'a> {
    None,
    /// Jumps if the operand, when there is one, is not zero.
    Jump(Word<'a>, Option<Operand<'a>>),
    /// Calls a name, or else the address that the operand gives; with arguments if they are listed.
    Call(Result<Word<'a>, Operand<'a>>, Option<Vec<Operand<'a>>>),
    Return(Option<Operand<'a>>),
}

#[derive(Debug)]
pub(crate) struct Instruction<'a> {
    pub labels: Vec<Word<'a>>,
    /// Its text, without the labels.
    pub span: Span,
    pub control: Control<'a>,
    /// Each destination and its source, in order.
    pub writes: Vec<(Operand<'a>, Operand<'a>)>,
}

impl<'a> Instruction<'a> {
    /// One that the listing only implies, at the place of another.
    pub fn implied(control: Control<'a>, at: Span) -> Instruction<'a> {
        let span = Span { start: at.end, end: at.end };
        Instruction { labels: Vec::new(), span, control, writes: Vec::new() }
    }

    /// Whether the next instruction can follow it.
    pub fn continues(&self) -> bool {
        !matches!(self.control, Control::Jump(_, None) | Control::Return(_))
    }

    /// The operands that its control reads.
    pub fn controls(&self) -> impl Iterator<Item = &Operand<'a>> {
        let (one, many) = match &self.control {
            Control::None => (None, None),
            Control::Jump(_, operand) | Control::Return(operand) => (operand.as_ref(), None),
            Control::Call(target, arguments) => (target.as_ref().err(), arguments.as_ref()),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    /// All its operands.
    pub fn operands(&self) -> impl Iterator<Item = &Operand<'a>> {
        self.controls().chain(self.writes.iter().flat_map(|(to, from)| [to, from]))
    }
}
