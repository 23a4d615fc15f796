//! The liveness of registers, for each instruction of machine code.
//!
//! Several variables may be parts of one register, as the flags are. It is live if any of them is.

use super::{Cell, Report, check_size};
use crate::Error;
use phial_decompile::MachineFunction;
use phial_ir::analysis::{Access, Liveness};
use phial_ir::{Block, EntityRef, Function, Op, Value, Var};
use std::collections::BTreeSet;

pub(super) type Set = BTreeSet<Var>;

/// What `values` read before they write it, and what they write.
pub(super) fn use_and_def(f: &Function, values: &[Value]) -> (Set, Set) {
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
pub(super) fn solve(f: &Function, local: &[(Set, Set)]) -> Liveness<Var> {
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
