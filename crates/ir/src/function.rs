//! A function: its instructions and blocks.

use crate::{Block, Inst, Op, PackedOption, Region, RegionData, Table, Type, Value, Var};
use cranelift_entity::{Keys, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};

/// One end of a control-flow edge, seen from the other end.
///
/// Edges have identity, since two may join the same blocks: `index` is this edge's position in
/// the opposite list of `block`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The block at the far end.
    pub block: Block,
    /// For a successor, which phi operand the edge supplies; for a predecessor, which of its
    /// successors the edge is.
    pub index: u32,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// The phis, which all run at once on entry. Operand `i` arrives over predecessor `i`.
    pub phis: SmallVec<[Value; 4]>,
    /// The instructions in order. The last, and only the last, is a terminator.
    pub insts: SmallVec<[Value; 8]>,
    pub(crate) preds: SmallVec<[Edge; 2]>,
    pub(crate) succs: SmallVec<[Edge; 2]>,
    /// The innermost try or catch region around the block.
    pub region: PackedOption<Region>,
    /// The front end's name for the block, which outlasts renumbering.
    pub label: Option<u32>,
}

/// A function body with its signature.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The parameter types.
    pub params: Vec<Type>,
    /// The result types.
    pub results: Vec<Type>,
    /// The type of each variable. A variable starts at zero.
    pub vars: PrimaryMap<Var, Type>,
    /// The try and catch regions.
    pub regions: PrimaryMap<Region, RegionData>,
    /// The case tables of the switches: a successor index for each case, then the default's.
    pub case_tables: Vec<Vec<u32>>,
    /// The 128-bit immediates.
    pub vectors: Vec<u128>,
    /// Where each instruction came from, as the front end counts places; 0 if unknown.
    pub origins: SecondaryMap<Value, u32>,
    /// For a variable that was made to hold SSA values, the one whose name it takes.
    pub namesakes: SecondaryMap<Var, PackedOption<Value>>,
    pub(crate) blocks: PrimaryMap<Block, BlockData>,
    pub(crate) insts: PrimaryMap<Value, Inst>,
    /// The operands that do not fit in their instructions.
    pub(crate) pool: Vec<Value>,
}

impl Function {
    /// The blocks in layout order.
    #[inline]
    pub fn blocks(&self) -> Keys<Block> {
        self.blocks.keys()
    }

    /// The number of blocks.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The number of values ever made, including the removed ones.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// A table with `value` for every block.
    pub fn block_table<T: Clone>(&self, value: T) -> Table<Block, T> {
        Table::new(self.blocks.len(), value)
    }

    /// A table with `value` for every value.
    pub fn value_table<T: Clone>(&self, value: T) -> Table<Value, T> {
        Table::new(self.insts.len(), value)
    }

    /// A table that maps every value to itself.
    #[inline]
    pub fn identity_table(&self) -> Table<Value, Value> {
        (0..self.insts.len() as u32).map(Value::from_u32).collect()
    }

    /// Makes room for about this many more instructions and blocks.
    pub fn reserve(&mut self, insts: usize, blocks: usize) {
        self.insts.reserve(insts);
        self.pool.reserve(insts / 2);
        self.blocks.reserve(blocks);
    }

    /// The phis of a block, then its instructions.
    #[inline]
    pub fn values(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> + '_ {
        self[block].phis.iter().chain(&self[block].insts).copied()
    }

    /// The values of every block, in layout order.
    #[inline]
    pub fn all_values(&self) -> impl DoubleEndedIterator<Item = Value> + '_ {
        self.blocks().flat_map(|block| self.values(block))
    }

    /// The block that holds each value. The entry of a removed value means nothing.
    pub fn homes(&self) -> Table<Value, Block> {
        let mut homes = self.value_table(Block::ENTRY);
        for block in self.blocks() {
            self.values(block).for_each(|value| homes[value] = block);
        }
        homes
    }

    /// The last instruction of a block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        *self[block].insts.last().expect("a block ends with a terminator")
    }

    /// Puts instructions as early in a block as they can go: after any parameters or incoming values.
    pub fn prepend(&mut self, block: Block, values: &[Value]) {
        let arrives = |&&value: &&Value| matches!(self[value].op, Op::Param | Op::Incoming);
        let position = self[block].insts.iter().take_while(arrives).count();
        self[block].insts.insert_from_slice(position, values);
    }

    /// Puts instructions at the end of a block, before its terminator.
    pub fn append(&mut self, block: Block, values: &[Value]) {
        let position = self[block].insts.len() - 1;
        self[block].insts.insert_from_slice(position, values);
    }

    /// Keeps the instructions of a block for which `keep` holds, asking in order. While it is
    /// asked, the block looks empty.
    #[inline]
    pub fn retain_insts(&mut self, block: Block, mut keep: impl FnMut(&mut Self, Value) -> bool) {
        let mut insts = std::mem::take(&mut self[block].insts);
        let (slice, mut kept) = (insts.as_mut_slice(), 0);
        for i in 0..slice.len() {
            slice[kept] = slice[i];
            kept += usize::from(keep(self, slice[i]));
        }
        insts.truncate(kept);
        self[block].insts = insts;
    }

    /// Whether two values are the same one, or constants of the same type and bits.
    #[inline]
    pub fn same_value(&self, a: Value, b: Value) -> bool {
        let (x, y) = (&self[a], &self[b]);
        a == b || (x.op == y.op && x.imm == y.imm && x.op.is_constant())
    }

    /// Makes the zero or null of a type, in no block yet.
    pub fn make_zero(&mut self, ty: Type) -> Value {
        let inst = if ty.is_reference() {
            Inst::new(Op::RefNull, ty.with_null(true), u64::from(ty.heap()))
        } else if ty == Type::V128 {
            self.vectors.push(0);
            Inst::new(Op::V128Const, ty, self.vectors.len() as u64 - 1)
        } else {
            Inst::number(ty, 0)
        };
        self.make(inst, &[])
    }

    /// The bits of a value that is a constant number.
    #[inline]
    pub fn number(&self, value: Value) -> Option<u64> {
        let inst = &self[value];
        inst.op.is_number().then_some(inst.imm)
    }

    /// Whether a value is the constant that a variable of its type starts with.
    pub fn is_zero(&self, value: Value) -> bool {
        match self[value].op {
            Op::RefNull => true,
            Op::V128Const => self.vectors[self[value].imm as usize] == 0,
            _ => self.number(value) == Some(0),
        }
    }

    /// The index of the successor that a branch or switch takes when its operand is `bits`.
    pub fn taken_successor(&self, terminator: Value, bits: u64) -> Option<usize> {
        match self[terminator].op {
            Op::Branch => Some(usize::from(bits == 0)),
            Op::Switch => {
                let cases = &self.case_tables[self[terminator].imm as usize];
                Some(cases[bits.min(cases.len() as u64 - 1) as usize] as usize)
            }
            _ => None,
        }
    }
}

macro_rules! index_by {
    ($key:ty, $output:ty, $field:ident) => {
        impl Index<$key> for Function {
            type Output = $output;

            #[inline]
            fn index(&self, key: $key) -> &$output {
                &self.$field[key]
            }
        }

        impl IndexMut<$key> for Function {
            #[inline]
            fn index_mut(&mut self, key: $key) -> &mut $output {
                &mut self.$field[key]
            }
        }
    };
}
index_by!(Value, Inst, insts);
index_by!(Block, BlockData, blocks);
