//! What goes into a function and what comes out of a fragment, which the text leaves unsaid.

use super::Variable;
use crate::Exit;
use crate::error::Error;
use crate::syntax::Body;
use crate::versions::{is_temporary, reaching_versions};
use phial_ir::analysis::{Access, DomTree, live_on_entry};
use phial_ir::{Block, EntityRef, Function, Inst, Op, PrimaryMap, Type, Value, Var};
use std::ops::Range;

/// Each exit looks at the whole fragment, so their number times its statements is limited to this.
const MAX_EXIT_WORK: usize = 10_000_000;

type Variables<'a> = PrimaryMap<Var, Variable<'a>>;

/// The `declared` parameters, then the variables that some path reads before it assigns them. A read
/// of an assigned variable by one of the `gates` does not count.
pub(super) fn find_inputs(
    f: &Function,
    variables: &Variables,
    declared: usize,
    gates: &[Range<usize>],
) -> Vec<Var> {
    let mut is_gated = f.value_table(false);
    gates.iter().for_each(|gate| is_gated.as_mut_slice()[gate.clone()].fill(true));
    let mut accesses = Vec::new();
    for block in f.blocks() {
        for &value in &f[block].insts {
            let var = || f[value].variable();
            match f[value].op {
                Op::GetVar if is_gated[value] && variables[var()].assignments > 0 => {}
                Op::GetVar => accesses.push((var(), block, Access::Read)),
                Op::SetVar => accesses.push((var(), block, Access::Define)),
                _ => {}
            }
        }
    }
    let exposed = live_on_entry(f, variables.len(), &accesses).into_iter();
    variables.keys().take(declared).chain(exposed.filter(|var| var.index() >= declared)).collect()
}

/// Gives each input a parameter, which the entry assigns to it.
pub(super) fn add_params(f: &mut Function, inputs: &[Var]) {
    let (mut params, mut sets) = (Vec::new(), Vec::new());
    for (index, &var) in inputs.iter().enumerate() {
        let param = f.make(Inst::new(Op::Param, Type::I64, index as u64), &[]);
        f[param].var = var.into();
        params.push(param);
        sets.push(f.make_set(var, param));
    }
    f.params = vec![Type::I64; inputs.len()];
    f.prepend(Block::ENTRY, &[params, sets].concat());
}

/// Makes each of the `implicit` exits yield the final values, in the order of their names.
pub(super) fn complete_exits(
    f: &mut Function,
    variables: &Variables,
    implicit: &[Value],
    exits: &mut [Exit],
    is_ssa: bool,
    body: &Body,
) -> Result<(), Error> {
    if implicit.len() > 1 && implicit.len() * body.statements.len() > MAX_EXIT_WORK {
        return Err(Error::new(format!(
            "a fragment's exits times its statements may not exceed {MAX_EXIT_WORK}"
        ))
        .help("add the missing labels"));
    }
    if implicit.is_empty() {
        return Ok(());
    }
    let (homes, doms) = (f.homes(), is_ssa.then(|| DomTree::new(f)));
    for &exit in implicit {
        let assigned = |block: Block| {
            let sets =
                f[block].insts.iter().map(|&value| &f[value]).filter(|inst| inst.op == Op::SetVar);
            sets.map(|set| (variables[set.variable()].name, set.variable()))
        };
        let yielded = match &doms {
            Some(doms) => reaching_versions(doms, homes[exit], assigned),
            None => {
                let mut seen = vec![false; variables.len()];
                let mut all: Vec<_> =
                    blocks_before(f, homes[exit]).into_iter().flat_map(assigned).collect();
                all.retain(|&(name, var)| {
                    !std::mem::replace(&mut seen[var.index()], true) && !is_temporary(name)
                });
                all.sort_unstable();
                all
            }
        };
        let described = &mut exits[f[exit].imm as usize];
        described.yields = yielded.iter().map(|&(name, _)| name.into()).collect();
        described.is_explicit = false;
        let values: Vec<Value> = yielded.iter().map(|&(_, var)| f.make_get(var)).collect();
        values.iter().for_each(|&value| f.origins[value] = f.origins[exit]);
        f.append(homes[exit], &values);
        f.replace(exit, f[exit], &values);
    }
    Ok(())
}

/// `last` and the blocks that can run before it.
fn blocks_before(f: &Function, last: Block) -> Vec<Block> {
    let mut unseen = f.reachable_blocks();
    let (mut found, mut next) = (vec![last], 0);
    while let Some(&block) = found.get(next) {
        let preds = f.preds(block).iter().map(|edge| edge.block);
        found.extend(preds.filter(|&pred| std::mem::take(&mut unseen[pred])));
        next += 1;
    }
    found
}
