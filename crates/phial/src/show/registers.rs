//! The liveness of registers, for each instruction of machine code.
//!
//! Several variables may be parts of one register, as the flags are. It is live if any of them is.

use super::{Cell, Report, check_size};
use crate::Error;
use phial_decompile::MachineFunction;
use phial_ir::analysis::{Access, Liveness};
use phial_ir::{Block, EntityRef, Function, Inst, Op, Value, Var};
use std::collections::BTreeSet;

type Set = BTreeSet<Var>;

/// What `values` read before they write it, and what they write.
fn use_and_def(f: &Function, values: &[Value]) -> (Set, Set) {
    let (mut uses, mut defs) = (Set::new(), Set::new());
    for inst in values.iter().map(|&value| &f[value]) {
        match inst.op {
            Op::GetVar if !defs.contains(&inst.variable()) => _ = uses.insert(inst.variable()),
            Op::SetVar => _ = defs.insert(inst.variable()),
            _ => {}
        }
    }
    (uses, defs)
}

/// The instructions of a block, without the writes that give the registers their first values.
fn own(f: &Function, block: Block) -> &[Value] {
    let is_first = |&&value: &&Value| block == Block::ENTRY && f.origins[value] == 0;
    &f[block].insts[f[block].insts.iter().take_while(is_first).count()..]
}

/// Liveness, from the Use and the Def of each block.
fn solve(f: &Function, local: &[(Set, Set)]) -> Liveness<Var> {
    let mut accesses = Vec::new();
    for (block, (uses, defs)) in f.blocks().zip(local) {
        accesses.extend(uses.iter().map(|&var| (var, block, Access::Read)));
        accesses.extend(defs.iter().map(|&var| (var, block, Access::Define)));
    }
    Liveness::new(f, f.vars.len(), &accesses)
}

/// Use, Def, LiveIn and LiveOut over the registers, by block and by machine instruction.
pub fn register_liveness(code: &MachineFunction) -> Result<Report, Error> {
    let f = &code.function;
    let local: Vec<_> = f.blocks().map(|block| use_and_def(f, own(f, block))).collect();
    let live = solve(f, &local);

    let cell = |set: &Set| {
        let register = |var: &Var| code.variables.get(var.index())?.register.clone();
        let mut names: Vec<String> = set.iter().filter_map(register).collect();
        // R2 goes before R10.
        let stem = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
        names.sort_by_cached_key(|name| (stem(name), name.len(), name.clone()));
        names.dedup();
        Cell::Set(names)
    };
    let (mut blocks, mut instructions, mut entries) = (Vec::new(), Vec::new(), 0);
    for (block, (uses, defs)) in f.blocks().zip(&local) {
        let label = || Cell::Text(format!("B{}", block.index() + 1));
        let [live_in, mut now] =
            [&live.live_in, &live.live_out].map(|sets| Set::from_iter(sets[block].iter().copied()));
        blocks.push(vec![label(), cell(uses), cell(defs), cell(&live_in), cell(&now)]);
        let first = instructions.len();
        for values in own(f, block).chunk_by(|&a, &b| f.origins[a] == f.origins[b]).rev() {
            let ((uses, defs), after) = (use_and_def(f, values), cell(&now));
            now.retain(|var| !defs.contains(var));
            now.extend(&uses);
            if let Some(position) = f.origins[values[0]].checked_sub(1) {
                let text = Cell::Text(code.instructions[position as usize].clone());
                instructions.push(vec![label(), text, cell(&uses), cell(&defs), cell(&now), after]);
            }
            entries += 2 * now.len();
            check_size(entries)?;
        }
        instructions[first..].reverse();
    }
    let tables = super::liveness::tables(blocks, instructions);
    Ok(Report { function: code.name.clone(), tables, graph: None })
}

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
