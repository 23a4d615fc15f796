//! One Wasm instruction, as the decoder gives it and the encoder takes it.

use phial_ir::{Inst, Op, Type};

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
