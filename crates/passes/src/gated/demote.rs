//! Making every value that leaves its block travel through a variable, phis included.
//!
//! The entry's values are left alone: it dominates everything, and is never copied.

use crate::layout::Moves;
use phial_ir::{Block, Function, Inst, Op, PackedOption, SecondaryMap, Value, Var};

/// For each new variable, the source variable and the origin of the value that it stands in for.
pub(super) type StandIns = SecondaryMap<Var, Option<(PackedOption<Var>, u32)>>;

pub(super) fn demote(f: &mut Function) -> StandIns {
    let mut stand_ins = StandIns::new();
    let mut stand_in = |f: &mut Function, value: Value| {
        let var = f.vars.push(f[value].ty);
        stand_ins[var] = Some((f[value].var, f.origins[value]));
        var
    };
    let mut moves = Moves::default();
    for block in f.blocks() {
        let phis = std::mem::take(&mut f[block].phis);
        let vars: Vec<Var> = phis.iter().map(|&phi| stand_in(f, phi)).collect();
        for i in (0..f.preds(block).len()).filter(|_| !phis.is_empty()) {
            // Only this block reads the stand-ins, so they can be set before a branch.
            let edge = f.preds(block)[i];
            let is_only_edge =
                f.succs(edge.block).iter().filter(|other| other.block == block).count() == 1;
            let place = if is_only_edge {
                edge.block
            } else {
                moves.own_edge(f, edge.block, edge.index as usize)
            };
            for (&phi, &var) in phis.iter().zip(&vars) {
                let set = f.make_set(var, f.args(phi)[i]);
                f.append(place, &[set]);
            }
        }
        for (&phi, &var) in phis.iter().zip(&vars) {
            f.replace(phi, Inst::new(Op::GetVar, f[phi].ty, var.as_u32().into()), &[]);
        }
        f.prepend(block, &phis);
    }
    moves.apply(f);

    let homes = f.homes();
    let mut carriers = f.value_table(PackedOption::<Var>::default());
    for block in f.blocks() {
        let mut fetched = Vec::new();
        for user in f[block].insts.clone() {
            for i in 0..f.args(user).len() {
                let arg = f.args(user)[i];
                if homes
                    .get(arg.as_u32() as usize)
                    .is_none_or(|&home| home == block || home == Block::ENTRY)
                {
                    continue;
                }
                if carriers[arg].is_none() && !f.is_literal(arg) {
                    carriers[arg] = stand_in(f, arg).into();
                    let set = f.make_set(carriers[arg].unwrap(), arg);
                    f.append(homes[arg], &[set]);
                }
                fetched.push(match carriers[arg].expand() {
                    Some(var) => f.make_get(var),
                    None => f.make(f[arg], &[]),
                });
                f.args_mut(user)[i] = fetched[fetched.len() - 1];
            }
        }
        f.prepend(block, &fetched);
    }
    stand_ins
}

/// Gives the versions of each stand-in the source variable of the value that it stood in for.
pub(super) fn restore_names(f: &mut Function, stand_ins: &StandIns) {
    for value in f.blocks().flat_map(|block| f.values(block)).collect::<Vec<_>>() {
        if let Some(original) = f[value].var.expand().and_then(|var| stand_ins[var]) {
            (f[value].var, f.origins[value]) = original;
        }
    }
}
