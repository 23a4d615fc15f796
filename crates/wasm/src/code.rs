//! Wasm code as bytes: the compact form that bodies and constant expressions keep between phases.

mod decode;
mod encode;
mod marks;
mod recode;
mod splice;

pub(crate) use decode::Decoder;
pub(crate) use encode::{Encoder, constant_size, signed_size, unsigned_size};
pub(crate) use marks::{Binding, Home, Mark, Name, Origin, View};
pub(crate) use recode::Recoder;

use phial_ir::{Effects, IndexKind, Inst, Op, Type};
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

/// The types that a structured instruction takes and leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockType {
    Empty,
    Value(Type),
    Func(u32),
}

/// One clause of a `try_table`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Catch {
    pub tag: Option<u32>,
    pub with_ref: bool,
    pub label: u32,
}

/// One Wasm instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Instr<'a> {
    /// An operator of the IR's table. Its type is `ANY` where the module decides it.
    Op(Inst),
    /// An operator whose immediate is 128 bits.
    Vector(Op, [u8; 16]),
    /// A test of a reference, and its label.
    BrOn(Inst, u32),
    Nop,
    Drop,
    LocalGet(u32),
    LocalSet(u32),
    LocalTee(u32),
    Block(BlockType),
    Loop(BlockType),
    If(BlockType),
    Else,
    End,
    Br(u32),
    BrIf(u32),
    /// The labels, the default last.
    BrTable(&'a [u32]),
    TryTable(BlockType, &'a [Catch]),
    Try(BlockType),
    /// `catch`, or `catch_all` without a tag.
    Catch(Option<u32>),
    Delegate(u32),
    Rethrow(u32),
}

/// The opcodes that have no row in the operator table, or that the decoder knows by heart.
mod opcode {
    pub const NOP: u8 = 0x01;
    pub const BLOCK: u8 = 0x02;
    pub const LOOP: u8 = 0x03;
    pub const IF: u8 = 0x04;
    pub const ELSE: u8 = 0x05;
    pub const TRY: u8 = 0x06;
    pub const CATCH: u8 = 0x07;
    pub const RETHROW: u8 = 0x09;
    pub const END: u8 = 0x0b;
    pub const BR: u8 = 0x0c;
    pub const BR_IF: u8 = 0x0d;
    pub const BR_TABLE: u8 = 0x0e;
    pub const CALL: u8 = 0x10;
    pub const DELEGATE: u8 = 0x18;
    pub const CATCH_ALL: u8 = 0x19;
    pub const DROP: u8 = 0x1a;
    pub const TYPED_SELECT: u8 = 0x1c;
    pub const TRY_TABLE: u8 = 0x1f;
    pub const LOCAL_GET: u8 = 0x20;
    pub const LOCAL_SET: u8 = 0x21;
    pub const LOCAL_TEE: u8 = 0x22;
    pub const FIRST_ACCESS: u8 = 0x28;
    pub const LAST_ACCESS: u8 = 0x3e;
    pub const I32_CONST: u8 = 0x41;
    pub const FIRST_NUMERIC: u8 = 0x45;
    pub const FIRST_SIGN_EXTENSION: u8 = 0xc0;
    pub const LAST_NUMERIC: u8 = 0xc4;
    pub const FIRST_PREFIX: u8 = 0xfb;

    pub const EMPTY_TYPE: u8 = 0x40;
    pub const REF_NULL_TYPE: u8 = 0x63;
    pub const REF_TYPE: u8 = 0x64;
    /// In a memory access's alignment: a memory index follows.
    pub const EXPLICIT_MEMORY: u32 = 1 << 6;
}

/// The number types with their codes.
const NUMBER_TYPES: [(Type, u8); 5] = [
    (Type::I32, 0x7f),
    (Type::I64, 0x7e),
    (Type::F32, 0x7d),
    (Type::F64, 0x7c),
    (Type::V128, 0x7b),
];

impl Code {
    /// Encodes valid instructions again. `has_locals` says that they start with declarations, as a
    /// function body does.
    pub fn recode(bytes: &[u8], has_locals: bool) -> Code {
        let (mut decoder, mut encoder) = (Decoder::new(bytes), Encoder::with_capacity(bytes.len()));
        if has_locals {
            encoder.locals(&decoder.locals());
        }
        while !decoder.is_done() {
            encoder.instr(decoder.next());
        }
        encoder.finish()
    }

    /// The code of some instructions.
    pub fn of<'a>(instrs: impl IntoIterator<Item = Instr<'a>>) -> Code {
        let mut encoder = Encoder::with_capacity(0);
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
