//! One instruction.

use crate::{Effects, Op, PackedOption, Type, Value, Var};

/// An instruction. The function knows its operands: see [`Function::args`].
///
/// [`Function::args`]: crate::Function::args
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// The operator.
    pub op: Op,
    /// What it may do: at most the operator's effects.
    pub effects: Effects,
    /// The type of its result.
    pub ty: Type,
    /// The immediate, laid out as [`OpInfo::imm`](crate::OpInfo::imm) says.
    pub imm: u64,
    /// The rest of a memory access's immediate.
    pub mem: MemArg,
    /// The source variable that first held this value: its name, and a hint for coalescing.
    pub var: PackedOption<Var>,
    /// How many of `slots` hold operands, or [`Inst::POOLED`].
    pub(crate) filled: u8,
    /// Up to two operands, and then any valid value; or the start and the length of a list in the
    /// function's pool.
    pub(crate) slots: [Value; 2],
}

/// What a memory access holds besides its static offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemArg {
    /// The index of the memory. A valid module has at most 100.
    pub memory: u8,
    /// The log2 of the alignment that the access promises.
    pub align: u8,
    /// The vector lane, for the operators that have one.
    pub lane: u8,
}

impl Inst {
    /// In place of a count: the operands are in the pool.
    pub(crate) const POOLED: u8 = u8::MAX;

    /// An instruction with the operator's own effects.
    #[inline]
    pub fn new(op: Op, ty: Type, imm: u64) -> Inst {
        Inst {
            op,
            effects: op.info().effects,
            ty,
            imm,
            mem: MemArg::default(),
            var: None.into(),
            filled: 0,
            slots: [Value::from_u32(0); 2],
        }
    }

    /// An instruction with no immediate, whose operator fixes its type.
    #[inline]
    pub fn plain(op: Op) -> Inst {
        Inst::new(op, op.info().result, 0)
    }

    /// The number of type `ty` with these bits; an `i32` or `f32` takes the low half.
    ///
    /// # Panics
    /// If `ty` is not an integer or a float.
    #[inline]
    pub fn number(ty: Type, bits: u64) -> Inst {
        match ty {
            Type::I32 => Inst::new(Op::I32Const, ty, u64::from(bits as u32)),
            Type::I64 => Inst::new(Op::I64Const, ty, bits),
            Type::F32 => Inst::new(Op::F32Const, ty, u64::from(bits as u32)),
            Type::F64 => Inst::new(Op::F64Const, ty, bits),
            _ => panic!("{ty} is not a number type"),
        }
    }

    /// A branch, with a guess of whether it takes successor 0. Its immediate holds that hint.
    #[inline]
    pub fn branch(hint: Option<bool>) -> Inst {
        Inst::new(Op::Branch, Type::VOID, hint.map_or(0, |is_likely| 1 + u64::from(is_likely)))
    }

    /// Whether this is a branch that is likely to take successor 0, or one that is unlikely to.
    #[inline]
    pub fn hint(&self) -> Option<bool> {
        (self.op == Op::Branch && self.imm != 0).then_some(self.imm == 2)
    }

    /// Keeps any hint true when the successors change places.
    #[inline]
    pub fn invert_hint(&mut self) {
        if self.hint().is_some() {
            self.imm ^= 3;
        }
    }

    /// The only index of the immediate, or the first of two.
    #[inline]
    pub fn index(&self) -> u32 {
        self.imm as u32
    }

    /// The second index of the immediate.
    #[inline]
    pub fn second_index(&self) -> u32 {
        (self.imm >> 32) as u32
    }

    /// The immediate that holds two indices.
    #[inline]
    pub fn pair(first: u32, second: u32) -> u64 {
        u64::from(first) | u64::from(second) << 32
    }

    /// The variable that a `get` reads or a `set` writes.
    #[inline]
    pub fn variable(&self) -> Var {
        Var::from_u32(self.index())
    }
}

#[test]
fn two_instructions_fill_a_cache_line() {
    assert_eq!(size_of::<Inst>(), 32);
}
