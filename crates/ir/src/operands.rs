//! The operands of instructions: making, reading, replacing and renumbering them.
//!
//! Nearly every instruction has at most two, which it holds itself. A walk that takes both slots,
//! whether or not they are filled, has no branch on their number for the processor to guess wrong.

use crate::{Block, Function, Inst, Op, PackedOption, PrimaryMap, Table, Type, Value};
use std::ops::Range;

impl Inst {
    /// Where its operands are in the pool, if they are.
    #[inline]
    fn pooled(&self) -> Option<Range<usize>> {
        let [first, count] = self.slots.map(|slot| slot.as_u32() as usize);
        (self.filled == Inst::POOLED).then_some(first..first + count)
    }

    #[inline]
    fn pool(&mut self, Range { start, end }: Range<usize>) {
        self.filled = Inst::POOLED;
        self.slots = [start, end - start].map(|number| Value::from_u32(number as u32));
    }

    /// Gives the instruction for `value` these operands.
    #[inline(always)]
    fn hold(&mut self, value: Value, args: &[Value], pool: &mut Vec<Value>) {
        if args.len() > self.slots.len() {
            pool.extend_from_slice(args);
            return self.pool(pool.len() - args.len()..pool.len());
        }
        self.filled = args.len() as u8;
        self.slots = [0, 1].map(|i| *args.get(i).unwrap_or(&value));
    }
}

impl Function {
    /// The operands of an instruction.
    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self.insts[value];
        match inst.slots.get(..inst.filled.into()) {
            Some(args) => args,
            None => &self.pool[inst.pooled().unwrap_or_default()],
        }
    }

    /// The operands of an instruction, to change in place.
    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &mut self.insts[value];
        match inst.pooled() {
            Some(range) => &mut self.pool[range],
            None => &mut inst.slots[..inst.filled.into()],
        }
    }

    /// Calls `visit` with each operand of an instruction and `true`, in order. If there are fewer than
    /// two, it is also called with some other value and `false`. This is for the hottest walks, where
    /// `visit` should do its work without a branch.
    #[inline(always)]
    pub fn each_slot(&self, value: Value, mut visit: impl FnMut(Value, bool)) {
        let inst = &self.insts[value];
        if let Some(range) = inst.pooled() {
            return self.pool[range].iter().for_each(|&arg| visit(arg, true));
        }
        visit(inst.slots[0], inst.filled > 0);
        visit(inst.slots[1], inst.filled > 1);
    }

    /// How many operands name each value.
    pub fn use_counts(&self) -> Table<Value, u32> {
        let mut counts = self.value_table(0);
        for block in self.blocks() {
            for &phi in &self[block].phis {
                self.args(phi).iter().for_each(|&arg| counts[arg] += 1);
            }
            for &value in &self[block].insts {
                self.each_slot(value, |arg, is_operand| counts[arg] += u32::from(is_operand));
            }
        }
        counts
    }

    /// Makes an instruction that is in no block yet.
    #[inline(always)]
    pub fn make(&mut self, mut inst: Inst, args: &[Value]) -> Value {
        inst.hold(self.insts.next_key(), args, &mut self.pool);
        self.insts.push(inst)
    }

    /// Adds a phi to a block. Every operand starts as the phi itself.
    pub fn add_phi(&mut self, block: Block, ty: Type) -> Value {
        let (phi, count) = (self.insts.next_key(), self[block].preds.len());
        self.make(Inst::new(Op::Phi, ty, 0), &[phi; 2][..count.min(2)]);
        if count > 2 {
            self.pool.resize(self.pool.len() + count, phi);
            self.insts[phi].pool(self.pool.len() - count..self.pool.len());
        }
        self[block].phis.push(phi);
        phi
    }

    /// Turns `value` into another instruction, keeping its place, its uses and its variable.
    #[inline]
    pub fn replace(&mut self, value: Value, mut inst: Inst, args: &[Value]) {
        inst.var = self.insts[value].var;
        match self.insts[value].pooled().filter(|room| (3..=room.len()).contains(&args.len())) {
            Some(Range { start, .. }) => {
                self.pool[start..][..args.len()].copy_from_slice(args);
                inst.pool(start..start + args.len());
            }
            None => inst.hold(value, args, &mut self.pool),
        }
        self.insts[value] = inst;
    }

    /// Appends an operand to a phi. In the pool, its immediate counts the spare room after them.
    pub(crate) fn push_phi_arg(&mut self, phi: Value, arg: Value) {
        let inst = &mut self.insts[phi];
        if let Some(slot) = inst.slots.get_mut(usize::from(inst.filled)) {
            (*slot, inst.filled) = (arg, inst.filled + 1);
            return;
        }
        let range = match inst.pooled() {
            Some(range) if inst.imm > 0 => range,
            full => {
                let start = self.pool.len();
                match full {
                    Some(range) => self.pool.extend_from_within(range),
                    None => self.pool.extend(inst.slots),
                }
                let range = start..self.pool.len();
                inst.imm = range.len() as u64 + 1;
                self.pool.resize(range.end + range.len() + 1, arg);
                range
            }
        };
        self.pool[range.end] = arg;
        inst.pool(range.start..range.end + 1);
        inst.imm -= 1;
    }

    /// Removes one operand of a phi, moving the last into its place.
    pub(crate) fn swap_remove_phi_arg(&mut self, phi: Value, index: usize) {
        let args = self.args_mut(phi);
        args[index] = args[args.len() - 1];
        let inst = &mut self.insts[phi];
        match inst.pooled() {
            Some(range) => {
                inst.pool(range.start..range.end - 1);
                inst.imm += 1;
            }
            None => inst.filled -= 1,
        }
    }

    /// Makes every use of `value` mean `target`. The caller takes `value` out of its block, and
    /// calls [`Function::resolve_aliases`] before the pass ends.
    #[inline]
    pub fn alias(&mut self, value: Value, target: Value) {
        let inst = &mut self.insts[value];
        (inst.op, inst.imm) = (Op::Alias, u64::from(target.as_u32()));
        (inst.filled, inst.slots) = (0, [target; 2]);
    }

    /// The value that `value` stands for, following aliases.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Value {
        resolve(&mut self.insts, value)
    }

    /// Makes the operands of one instruction name no alias.
    #[inline(always)]
    pub fn resolve_args(&mut self, value: Value) {
        let inst = &self.insts[value];
        let (pooled, [a, b]) = (inst.pooled(), inst.slots);
        if let Some(range) = pooled {
            return resolve_all(&mut self.insts, &mut self.pool[range]);
        }
        if (self.insts[a].op == Op::Alias) | (self.insts[b].op == Op::Alias) {
            self.insts[value].slots = [self.resolve(a), self.resolve(b)];
        }
    }

    /// Replaces each operand of an instruction by `rename` of it, which must accept any value.
    #[inline(always)]
    pub fn rename_args(&mut self, value: Value, rename: impl Fn(Value) -> Value) {
        let inst = &mut self.insts[value];
        match inst.pooled() {
            Some(range) => self.pool[range].iter_mut().for_each(|arg| *arg = rename(*arg)),
            None => inst.slots = [rename(inst.slots[0]), rename(inst.slots[1])],
        }
    }

    /// Makes no operand name an alias.
    pub fn resolve_aliases(&mut self) {
        self.insts.keys().for_each(|value| self.resolve_args(value));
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
        let (mut pool, mut args) = (Vec::new(), Vec::new());
        for (new, &old) in self.insts.keys().zip(&kept) {
            let mut inst = self[old];
            args.clear();
            args.extend(self.args(old).iter().map(|&arg| rename(arg)));
            inst.hold(new, &args, &mut pool);
            if inst.op == Op::Phi {
                // It has no spare room any more.
                inst.imm = 0;
            }
            (self[new], self.origins[new]) = (inst, self.origins[old]);
        }
        let mut insts = Vec::from(std::mem::take(&mut self.insts));
        insts.truncate(kept.len());
        (self.insts, self.pool) = (insts.into(), pool);
        self.origins.resize(kept.len());
        for data in self.blocks.values_mut() {
            data.phis.iter_mut().chain(&mut data.insts).for_each(|value| *value = rename(*value));
        }
        for namesake in self.namesakes.values_mut() {
            *namesake = namesake.expand().and_then(|old| renamed[old].expand()).into();
        }
        kept.into()
    }
}

#[inline]
fn resolve(insts: &mut PrimaryMap<Value, Inst>, value: Value) -> Value {
    if insts[value].op == Op::Alias { resolve_chain(insts, value) } else { value }
}

fn resolve_all(insts: &mut PrimaryMap<Value, Inst>, args: &mut [Value]) {
    args.iter_mut().for_each(|arg| *arg = resolve(insts, *arg));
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
