//! A function: its instructions, operands and blocks.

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
    insts: PrimaryMap<Value, Inst>,
    operands: Vec<Value>,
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

    /// Makes room for about this many more instructions and blocks.
    pub fn reserve(&mut self, insts: usize, blocks: usize) {
        self.insts.reserve(insts);
        self.operands.reserve(insts + insts / 2);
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

    /// How many operands name each value.
    pub fn use_counts(&self) -> Table<Value, u32> {
        let mut counts = self.value_table(0);
        for block in self.blocks() {
            self.values(block).for_each(|v| self.args(v).iter().for_each(|&arg| counts[arg] += 1));
        }
        counts
    }

    /// The last instruction of a block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        *self[block].insts.last().expect("a block ends with a terminator")
    }

    /// The operands of an instruction.
    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self.insts[value];
        &self.operands[inst.first_arg as usize..][..inst.arg_count as usize]
    }

    /// The operands of an instruction, to change in place.
    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &self.insts[value];
        &mut self.operands[inst.first_arg as usize..][..inst.arg_count as usize]
    }

    /// Makes an instruction that is in no block yet.
    #[inline]
    pub fn make(&mut self, mut inst: Inst, args: &[Value]) -> Value {
        inst.first_arg = self.operands.len() as u32;
        inst.arg_count = args.len() as u32;
        // Operand lists are too short for a call to `memcpy` to pay.
        for &arg in args {
            self.operands.push(arg);
        }
        self.insts.push(inst)
    }

    /// Puts instructions as early in a block as they can go: after any parameters or incoming values.
    pub fn prepend(&mut self, block: Block, values: &[Value]) {
        let arrives = |&&value: &&Value| matches!(self[value].op, Op::Param | Op::Incoming);
        let position = self[block].insts.iter().take_while(arrives).count();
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

    /// Adds a phi to a block. Every operand starts as the phi itself.
    pub fn add_phi(&mut self, block: Block, ty: Type) -> Value {
        let count = self[block].preds.len();
        let phi = self.make(Inst::new(Op::Phi, ty, 0), &[]);
        self.insts[phi].arg_count = count as u32;
        self.operands.resize(self.operands.len() + count, phi);
        self[block].phis.push(phi);
        phi
    }

    /// Turns `value` into another instruction, keeping its place, its uses and its variable.
    #[inline]
    pub fn replace(&mut self, value: Value, mut inst: Inst, args: &[Value]) {
        let old = self.insts[value];
        (inst.var, inst.first_arg, inst.arg_count) = (old.var, old.first_arg, args.len() as u32);
        if inst.arg_count > old.arg_count {
            inst.first_arg = self.operands.len() as u32;
            self.operands.resize(self.operands.len() + args.len(), value);
        }
        self.insts[value] = inst;
        self.args_mut(value).copy_from_slice(args);
    }

    /// Appends an operand to a phi, whose immediate counts the spare room after its operands.
    pub(crate) fn push_phi_arg(&mut self, phi: Value, arg: Value) {
        let inst = &mut self.insts[phi];
        let (first, count) = (inst.first_arg as usize, inst.arg_count as usize);
        if inst.imm == 0 {
            inst.first_arg = self.operands.len() as u32;
            inst.imm = count as u64 + 1;
            self.operands.extend_from_within(first..first + count);
            self.operands.resize(self.operands.len() + count + 1, arg);
        }
        self.operands[inst.first_arg as usize + count] = arg;
        inst.arg_count += 1;
        inst.imm -= 1;
    }

    /// Removes one operand of a phi, moving the last into its place.
    pub(crate) fn swap_remove_phi_arg(&mut self, phi: Value, index: usize) {
        let args = self.args_mut(phi);
        args[index] = args[args.len() - 1];
        self.insts[phi].arg_count -= 1;
        self.insts[phi].imm += 1;
    }

    /// Makes every use of `value` mean `target`. The caller takes `value` out of its block, and
    /// calls [`Function::resolve_aliases`] before the pass ends.
    #[inline]
    pub fn alias(&mut self, value: Value, target: Value) {
        let inst = &mut self.insts[value];
        (inst.op, inst.imm, inst.arg_count) = (Op::Alias, u64::from(target.as_u32()), 0);
    }

    /// The value that `value` stands for, following aliases.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Value {
        if self.insts[value].op == Op::Alias {
            resolve_chain(&mut self.insts, value)
        } else {
            value
        }
    }

    /// Makes the operands of one instruction name no alias.
    #[inline]
    pub fn resolve_args(&mut self, value: Value) {
        let inst = &self.insts[value];
        let args = &mut self.operands[inst.first_arg as usize..][..inst.arg_count as usize];
        resolve_all(&mut self.insts, args);
    }

    /// Makes no operand name an alias.
    pub fn resolve_aliases(&mut self) {
        resolve_all(&mut self.insts, &mut self.operands);
    }

    /// Forgets the values that are in no block, and renumbers the rest in the same order, so that
    /// tables of values are dense again. Gives the old number of each. No operand may be an alias.
    pub fn compact_values(&mut self) -> Table<Value, Value> {
        let mut renamed = self.value_table(PackedOption::<Value>::default());
        for block in self.blocks() {
            self.values(block).for_each(|value| renamed[value] = value.into());
        }
        let kept: Vec<Value> = self.insts.keys().filter(|&old| renamed[old].is_some()).collect();
        for (new, &old) in self.insts.keys().zip(&kept) {
            renamed[old] = new.into();
        }
        let rename = |old: Value| renamed[old].expect("an operand is in a block");
        let mut operands = Vec::with_capacity(self.operands.capacity());
        for (new, &old) in self.insts.keys().zip(&kept) {
            let mut inst = Inst { first_arg: operands.len() as u32, ..self[old] };
            operands.extend(self.args(old).iter().map(|&arg| rename(arg)));
            if inst.op == Op::Phi {
                // It has no spare room any more.
                inst.imm = 0;
            }
            (self[new], self.origins[new]) = (inst, self.origins[old]);
        }
        let mut insts = Vec::from(std::mem::take(&mut self.insts));
        insts.truncate(kept.len());
        (self.insts, self.operands) = (insts.into(), operands);
        self.origins.resize(kept.len());
        for data in self.blocks.values_mut() {
            data.phis.iter_mut().chain(&mut data.insts).for_each(|value| *value = rename(*value));
        }
        for namesake in self.namesakes.values_mut() {
            *namesake = namesake.expand().and_then(|old| renamed[old].expand()).into();
        }
        kept.into()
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

#[inline]
fn resolve_all(insts: &mut PrimaryMap<Value, Inst>, args: &mut [Value]) {
    for arg in args {
        if insts[*arg].op == Op::Alias {
            *arg = resolve_chain(insts, *arg);
        }
    }
}

/// Follows aliases to their end, and shortens the chain so that long ones are walked once.
fn resolve_chain(insts: &mut PrimaryMap<Value, Inst>, start: Value) -> Value {
    let mut end = start;
    while insts[end].op == Op::Alias {
        end = Value::from_u32(insts[end].index());
    }
    let mut link = start;
    while link != end {
        let next = std::mem::replace(&mut insts[link].imm, u64::from(end.as_u32()));
        link = Value::from_u32(next as u32);
    }
    end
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
