//! Making the instructions that read and write variables, outside a [`Builder`](crate::Builder).

use crate::{Block, Function, Inst, Op, Type, Value, Var};

impl Function {
    /// Makes a read of `var` that is in no block yet.
    #[inline]
    pub fn make_get(&mut self, var: Var) -> Value {
        let mut inst = Inst::new(Op::GetVar, self.vars[var], u64::from(var.as_u32()));
        inst.var = var.into();
        self.make(inst, &[])
    }

    /// Makes a write of `value` to `var` that is in no block yet.
    #[inline]
    pub fn make_set(&mut self, var: Var, value: Value) -> Value {
        self.make(Inst::new(Op::SetVar, Type::VOID, u64::from(var.as_u32())), &[value])
    }

    /// Puts instructions at the end of a block, before its terminator.
    pub fn append(&mut self, block: Block, values: &[Value]) {
        let position = self[block].insts.len() - 1;
        self[block].insts.insert_from_slice(position, values);
    }

    /// Whether any instruction reads or writes a variable. If none does, this is SSA form.
    pub fn uses_variables(&self) -> bool {
        let mut insts = self.blocks().flat_map(|block| &self[block].insts);
        insts.any(|&value| matches!(self[value].op, Op::GetVar | Op::SetVar))
    }
}
