//! Wasm code as bytes: the compact form that bodies and constant expressions keep between phases.

mod decode;
mod encode;
mod instr;
mod marks;
mod opcode;
mod recode;
mod splice;

pub(crate) use decode::Decoder;
pub(crate) use encode::{Encoder, constant_size, signed_size, unsigned_size};
pub(crate) use instr::{BlockType, Catch, Instr};
pub(crate) use marks::{Binding, Home, Mark, Name, Origin, View};
pub(crate) use recode::Recoder;

use phial_ir::{Effects, IndexKind, Inst, Op};
use std::ops::Range;

/// Encoded instructions, with the place of every index in them, so that the module can be
/// renumbered without decoding. Every integer has its shortest form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Code {
    pub bytes: Box<[u8]>,
    pub refs: Box<[Ref]>,
    /// In order; none unless the module has debug information to keep.
    pub marks: Vec<Mark>,
    /// A bit for each kind that it mentions, so that a search can pass over most bodies.
    mentioned: u16,
}

/// An index inside [`Code`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ref {
    pub offset: u32,
    pub index: u32,
    pub kind: IndexKind,
    pub role: Role,
}

impl Ref {
    /// Whether this is an immediate of any kind of call.
    #[inline]
    pub fn is_call(&self) -> bool {
        matches!(self.role, Role::Of(op) if op.info().effects.contains(Effects::CALL))
    }

    /// Whether this is anything but the function or the table that a call goes to.
    #[inline]
    fn is_mention(&self) -> bool {
        !(matches!(self.kind, IndexKind::Func | IndexKind::Table) && self.is_call())
    }

    /// Whether this is the function that a call names.
    #[inline]
    pub fn is_direct_call(&self) -> bool {
        self.kind == IndexKind::Func && self.role != Role::Of(Op::RefFunc)
    }
}

/// What an index is there for, where that matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// An immediate of this operator.
    Of(Op),
    /// A block type or a heap type, which is a signed integer.
    Signed,
    /// The tag of a handler.
    Handler,
}

impl Code {
    /// The code of some instructions.
    pub fn of<'a>(instrs: impl IntoIterator<Item = Instr<'a>>) -> Code {
        let mut encoder = Encoder::default();
        instrs.into_iter().for_each(|instr| encoder.instr(instr));
        encoder.finish()
    }

    /// The indices of one kind, other than the function or the table that a call goes to.
    #[inline]
    pub fn mentions(&self, kind: IndexKind) -> impl Iterator<Item = &Ref> {
        let refs = if self.mentioned >> kind as u16 & 1 != 0 { &self.refs[..] } else { &[] };
        refs.iter().filter(move |r| r.kind == kind && r.is_mention())
    }

    /// The operator of a constant expression that has just one.
    pub fn single(&self) -> Option<Inst> {
        let mut decoder = Decoder::new(&self.bytes);
        let Instr::Op(inst) = decoder.next() else { return None };
        decoder.is_done().then_some(inst)
    }

    /// The value of a constant expression that is just a number.
    pub fn number(&self) -> Option<Inst> {
        self.single().filter(|inst| inst.op.is_number())
    }

    /// The bytes of an instruction that has an opcode of one byte and then only this index.
    pub fn instruction(&self, r: &Ref) -> Range<usize> {
        r.offset as usize - 1..self.span(r).end
    }

    /// The bytes that hold one of the indices.
    #[inline]
    pub fn span(&self, r: &Ref) -> Range<usize> {
        let start = r.offset as usize;
        let size = match r.role {
            Role::Signed => signed_size(r.index.into()),
            _ => unsigned_size(r.index.into()),
        };
        start..start + size as usize
    }

    /// The bytes with each index replaced by `renumber` of it.
    pub fn renumbered(&self, renumber: impl Fn(&Ref) -> u32) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.bytes.len() + self.refs.len());
        self.append_renumbered(&mut out, renumber);
        out
    }

    /// Appends what [`Code::renumbered`] gives.
    pub fn append_renumbered(&self, out: &mut Vec<u8>, renumber: impl Fn(&Ref) -> u32) {
        let mut copied = 0;
        for r in &self.refs {
            let index = renumber(r);
            if index != r.index {
                out.extend_from_slice(&self.bytes[copied..r.offset as usize]);
                copied = self.span(r).end;
                encode::index(out, index, r.role);
            }
        }
        out.extend_from_slice(&self.bytes[copied..]);
    }
}

#[cfg(test)]
mod tests;
