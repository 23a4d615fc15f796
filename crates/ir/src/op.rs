//! Operators and what the table says of each.

mod table;

use crate::{Effects, Type};
pub use table::Op;

/// What an index in an immediate counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum IndexKind {
    /// A type definition.
    Type,
    /// A function.
    Func,
    /// A table.
    Table,
    /// A linear memory.
    Memory,
    /// A global.
    Global,
    /// An exception tag.
    Tag,
    /// An element segment.
    Elem,
    /// A data segment.
    Data,
    /// Nothing outside the function: a field, a count or a position.
    Number,
}

/// How an instruction's immediate is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Imm {
    /// There is none.
    Bare,
    /// One index.
    One(IndexKind),
    /// Two indices, the first in the low half.
    Two(IndexKind, IndexKind),
    /// A static offset, with a [`MemArg`](crate::MemArg) beside it.
    MemArg,
    /// The same, and the `MemArg` holds a lane.
    MemArgLane,
    /// A vector lane.
    Lane,
    /// The bits of an `i32`, zero-extended.
    I32,
    /// The bits of an `i64`.
    I64,
    /// The bits of an `f32`.
    F32,
    /// The bits of an `f64`.
    F64,
    /// An index into [`Function::vectors`](crate::Function::vectors).
    V128,
    /// A heap type, as [`Type::heap`] numbers it.
    HeapType,
    /// None here; Wasm writes a reserved zero byte.
    Fence,
    /// None here; Wasm writes the label of successor 0.
    Label,
    /// The bits of the source type, then those of the target type; Wasm adds a label.
    Cast,
}

/// One row of the operator table.
#[derive(Debug)]
pub struct OpInfo {
    /// The mnemonic.
    pub name: &'static str,
    /// The Wasm opcode, with any prefix byte in bits 16 to 23; or [`OpInfo::NO_OPCODE`].
    pub opcode: u32,
    /// The layout of the immediate.
    pub imm: Imm,
    /// The operand types, unless their number varies.
    pub params: Option<&'static [Type]>,
    /// The result type.
    pub result: Type,
    /// The effects when nothing is known of the operands.
    pub effects: Effects,
    /// The operator that gives the same result with the two operands exchanged.
    pub swapped: Option<Op>,
    /// The comparison that gives the opposite result on all operands, NaN included.
    pub negated: Option<Op>,
}

impl OpInfo {
    /// The opcode of an operator that no single Wasm instruction stands for.
    pub const NO_OPCODE: u32 = u32::MAX;
}

impl Op {
    /// Whether this operator ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        self.info().effects.contains(Effects::TERMINATOR)
    }

    /// Whether this is a call that takes the place of its caller's frame.
    #[inline]
    pub fn is_tail_call(self) -> bool {
        matches!(self, Op::ReturnCall | Op::ReturnCallIndirect | Op::ReturnCallRef)
    }

    /// Whether this is a number whose bits are the immediate.
    #[inline]
    pub fn is_number(self) -> bool {
        matches!(self, Op::I32Const | Op::I64Const | Op::F32Const | Op::F64Const)
    }

    /// Whether this is a constant of any type.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.is_number() || matches!(self, Op::V128Const | Op::RefNull | Op::RefFunc)
    }

    /// Whether this is one of Wasm's divisions or remainders of integers.
    #[inline]
    pub fn is_integer_division(self) -> bool {
        use Op::*;
        matches!(
            self,
            I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU
        )
    }

    /// For a terminator that can throw, the index of its first successor that is a landing pad.
    #[inline]
    pub fn first_pad(self) -> Option<usize> {
        match self {
            Op::Invoke | Op::InvokeIndirect | Op::InvokeRef => Some(1),
            Op::Throw | Op::ThrowRef | Op::Rethrow => Some(0),
            _ => None,
        }
    }
}

impl std::fmt::Display for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.info().name)
    }
}

/// Declares [`Op`] and its [`OpInfo`] rows.
macro_rules! operators {
    (@params ..) => { None };
    (@params $($ty:ident)*) => { Some(&[$(Type::$ty),*]) };
    (@op) => { None };
    (@op $op:ident) => { Some(Op::$op) };
    ($(
        $op:ident $name:literal $opcode:tt $imm:ident $(($($kind:ident),*))? [$($param:tt)*]
        $result:ident [$($effect:ident)*] $(swap $swapped:ident)? $(not $negated:ident)?;
    )*) => {
        /// An operator: each of Wasm's, and the few that SSA form and the other languages add.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u16)]
        pub enum Op {
            $(#[doc = concat!("`", $name, "`")] $op,)*
        }

        static INFO: [OpInfo; Op::ALL.len()] = [$(OpInfo {
            name: $name,
            opcode: $opcode,
            imm: Imm::$imm $(($(IndexKind::$kind),*))?,
            params: operators!(@params $($param)*),
            result: Type::$result,
            effects: Effects::empty()$(.union(Effects::$effect))*,
            swapped: operators!(@op $($swapped)?),
            negated: operators!(@op $($negated)?),
        },)*];

        impl Op {
            /// Every operator.
            pub const ALL: &[Op] = &[$(Op::$op,)*];

            /// This operator's row of the table.
            #[inline]
            pub const fn info(self) -> &'static OpInfo {
                &INFO[self as usize]
            }
        }
    };
}
use operators;
