//! Making machine code ready for the commands that work on text.

use super::registers::{Set, solve, use_and_def};
use phial_decompile::MachineFunction;
use phial_ir::analysis::Liveness;
use phial_ir::{Block, EntityRef, Function, Inst, Op, Var};

/// Machine code as a program that can go through a [`Session`](crate::Session). The registers that
/// are live on entry are parameters, and the flags that nothing reads are left out.
pub fn program_of(functions: Vec<MachineFunction>) -> phial_text::Program {
    let mut program = phial_text::Program::default();
    program.symbols = functions.first().map_or(Vec::new(), |code| code.symbols.to_vec());
    for MachineFunction { name, function: mut f, variables, .. } in functions {
        let local: Vec<_> = f.blocks().map(|block| use_and_def(&f, &f[block].insts)).collect();
        let live = solve(&f, &local);
        let is_flag = |var: Var| {
            let register = variables.get(var.index()).and_then(|it| it.register.as_deref());
            register == Some("flags")
        };
        drop_dead_flags(&mut f, &live, is_flag);
        add_parameters(&mut f, &live.live_in[Block::ENTRY]);
        let variables = variables.iter().map(|variable| &*variable.name);
        program.procedures.push(phial_text::Procedure::new(&name, f, variables));
    }
    program
}

/// Removes the writes of flags that are dead, and what was computed only for them.
fn drop_dead_flags(f: &mut Function, live: &Liveness<Var>, is_flag: impl Fn(Var) -> bool) {
    let mut uses = f.use_counts();
    for block in f.blocks().rev() {
        let mut now = Set::from_iter(live.live_out[block].iter().copied());
        f[block].insts.reverse();
        f.retain_insts(block, |f, value| {
            let inst = &f[value];
            let is_kept = match inst.op {
                Op::SetVar => now.remove(&inst.variable()) || !is_flag(inst.variable()),
                _ => uses[value] > 0 || inst.effects.is_observable(),
            };
            if !is_kept {
                f.args(value).iter().for_each(|&arg| uses[arg] -= 1);
            } else if inst.op == Op::GetVar {
                now.insert(inst.variable());
            }
            is_kept
        });
        f[block].insts.reverse();
    }
}

fn add_parameters(f: &mut Function, registers: &[Var]) {
    let (mut params, mut writes) = (Vec::new(), Vec::new());
    for &var in registers {
        let mut inst = Inst::new(Op::Param, f.vars[var], f.params.len() as u64);
        inst.var = var.into();
        let param = f.make(inst, &[]);
        f.params.push(inst.ty);
        params.push(param);
        writes.push(f.make_set(var, param));
    }
    f.prepend(Block::ENTRY, &[params, writes].concat());
}
