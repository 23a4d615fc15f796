//! The instructions that read and write variables: making them, and what is asked of them.

use crate::{Function, Inst, Op, Table, Type, Value, Var};

impl Function {
    /// Makes a read of `var` that is in no block yet.
    #[inline(always)]
    pub fn make_get(&mut self, var: Var) -> Value {
        let mut inst = Inst::new(Op::GetVar, self.vars[var], u64::from(var.as_u32()));
        inst.var = var.into();
        self.make(inst, &[])
    }

    /// Makes a write of `value` to `var` that is in no block yet.
    #[inline(always)]
    pub fn make_set(&mut self, var: Var, value: Value) -> Value {
        self.make(Inst::new(Op::SetVar, Type::VOID, u64::from(var.as_u32())), &[value])
    }

    /// Whether any instruction reads or writes a variable. If none does, this is SSA form.
    pub fn uses_variables(&self) -> bool {
        let mut insts = self.blocks().flat_map(|block| &self[block].insts);
        insts.any(|&value| matches!(self[value].op, Op::GetVar | Op::SetVar))
    }

    /// The reads whose variable may have changed by the time that they are used.
    pub fn stale_reads(&self) -> Table<Value, bool> {
        let f = self;
        let mut stale = f.value_table(false);
        let mut writes = Table::<Var, u32>::new(f.vars.len(), 0);
        // For each read, its block and how many writes its variable had seen.
        let mut read_at = f.value_table(None);
        for block in f.blocks() {
            let mut check = |arg: Value, writes: &Table<Var, u32>, read_at: &Table<Value, _>| {
                stale[arg] |= f[arg].op == Op::GetVar
                    && read_at[arg] != Some((block, writes[f[arg].variable()]));
            };
            for &value in &f[block].insts {
                f.args(value).iter().for_each(|&arg| check(arg, &writes, &read_at));
                match f[value].op {
                    Op::GetVar => read_at[value] = Some((block, writes[f[value].variable()])),
                    Op::SetVar => writes[f[value].variable()] += 1,
                    _ => {}
                }
            }
            for edge in f.succs(block) {
                for &phi in &f[edge.block].phis {
                    check(f.args(phi)[edge.index as usize], &writes, &read_at);
                }
            }
        }
        stale
    }
}
