//! The liveness of registers, for each instruction of machine code.
//!
//! Several variables may be parts of one register, as the flags are. It is live if any of them is.

use super::{Cell, Report, check_size};
use crate::Error;
use phial_decompile::MachineFunction;
use phial_ir::analysis::{Access, Liveness};
use phial_ir::{Block, EntityRef, Function, Op, Value, Var};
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

/// Use, Def, LiveIn and LiveOut over the registers, by block and by machine instruction.
pub fn register_liveness(code: &MachineFunction) -> Result<Report, Error> {
    let f = &code.function;
    // The writes that give the registers their first values belong to no instruction.
    let own = |block: Block| {
        let insts = &f[block].insts[..];
        let skipped =
            insts.iter().take_while(|&&value| block == Block::ENTRY && f.origins[value] == 0);
        &insts[skipped.count()..]
    };
    let local: Vec<_> = f.blocks().map(|block| use_and_def(f, own(block))).collect();
    let mut accesses = Vec::new();
    for (block, (uses, defs)) in f.blocks().zip(&local) {
        accesses.extend(uses.iter().map(|&var| (var, block, Access::Read)));
        accesses.extend(defs.iter().map(|&var| (var, block, Access::Define)));
    }
    let live = Liveness::new(f, f.vars.len(), &accesses);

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
        for values in own(block).chunk_by(|&a, &b| f.origins[a] == f.origins[b]).rev() {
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

/// Machine code as a program that can go through a [`Session`](crate::Session).
pub fn program_of(functions: Vec<MachineFunction>) -> phial_text::Program {
    let mut program = phial_text::Program::default();
    program.symbols = functions.first().map_or(Vec::new(), |code| code.symbols.to_vec());
    for MachineFunction { name, function, variables, .. } in functions {
        let variables = variables.iter().map(|variable| &*variable.name);
        program.procedures.push(phial_text::Procedure::new(&name, function, variables));
    }
    program
}
