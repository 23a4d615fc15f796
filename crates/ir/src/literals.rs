//! What three-address text writes in place, and so keeps in no variable.
//!
//! In `x1 = 3; y1 = x1 + 4` both numbers are constant instructions. The first has a variable and is
//! a statement; the second has none and is a literal.

use crate::{Block, Function, Inst, Op, PackedOption, Table, Value};

impl Function {
    /// Whether a value is a number that no variable names.
    #[inline]
    pub fn is_literal(&self, value: Value) -> bool {
        self[value].op.is_number() && self[value].var.is_none()
    }

    /// Makes the uses of each named number read a literal, and says whether there were any. An exit
    /// keeps the name, since it yields the variable.
    pub fn use_literals(&mut self) -> bool {
        let mut literals = self.value_table(PackedOption::<Value>::default());
        let mut made = Vec::new();
        for block in self.blocks() {
            for user in self.values(block).collect::<Vec<_>>() {
                for i in 0..self.args(user).len() {
                    let arg = self.args(user)[i];
                    if self[user].op == Op::Exit || self[arg].var.is_none() {
                        continue;
                    }
                    if let Some(bits) = self.number(arg) {
                        if literals[arg].is_none() {
                            made.push(self.make(Inst::number(self[arg].ty, bits), &[]));
                            literals[arg] = made.last().copied().into();
                        }
                        self.args_mut(user)[i] = literals[arg].unwrap();
                    }
                }
            }
        }
        self.prepend(Block::ENTRY, &made);
        !made.is_empty()
    }

    /// Whether a value is the result of a call that is made only for its effects, as in `f(x)`.
    /// `uses` are the [`Function::use_counts`].
    pub fn is_discarded(&self, value: Value, uses: &Table<Value, u32>) -> bool {
        self[value].op == Op::Call && self[value].var.is_none() && uses[value] == 0
    }

    /// The comparison that is part of a block's branch, as in `if (a < b) goto L`: it has no name,
    /// no other use, and comes last. `uses` are the [`Function::use_counts`].
    pub fn fused_comparison(&self, block: Block, uses: &Table<Value, u32>) -> Option<Value> {
        let &[.., last, branch] = &self[block].insts[..] else { return None };
        let compares = self[last].op.info().negated.is_some() && self[last].var.is_none();
        let decides = self[branch].op == Op::Branch && self.args(branch) == [last];
        (compares && decides && uses[last] == 1).then_some(last)
    }
}
