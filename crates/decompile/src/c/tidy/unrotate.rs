//! Puts a loop's test back at its top, where the source had it.
//!
//! ```text
//! if (n <= 0) return 0;
//! s = 0; i = 0;                          s = 0;
//! do { s += a[i]; i++; }        =>       for (i = 0; i < n; i++) s += a[i];
//! while (i != n);                        return s;
//! return s;
//! ```
//!
//! Every latch must make the same test and leave the same way. The first round must pass that test,
//! or else be guarded by a copy of it, which goes. The result has variables, and needs SSA form again.

mod plan;

use super::template::headers;
use crate::edit::Editor;
use phial_ir::Op::*;
use phial_ir::analysis::Analyses;
use phial_ir::{Block, Function, Inst, Table, Value, Var};
use plan::{Plan, plan};

/// The sets of live values can be quadratic in this.
const MAX_BLOCKS: usize = 4000;

/// Changes the loops that share no block at their edges, and says whether there were any.
pub(super) fn unrotate(f: &mut Function, analyses: &Analyses) -> bool {
    if f.block_count() > MAX_BLOCKS {
        return false;
    }
    let (homes, mut is_touched) = (f.homes(), f.block_table(false));
    let mut plans: Vec<Plan> =
        headers(f, analyses, &homes).filter_map(|header| plan(&header, analyses)).collect();
    if plans.is_empty() {
        return false;
    }
    let mut is_inner = f.block_table(false);
    plans.retain(|plan| {
        let loops = analyses.loops(f);
        let ends = plan
            .branches
            .iter()
            .flat_map(|edge| f.succs(edge.block).iter().map(|e| e.block).chain([edge.block]));
        let blocks = ends.chain(plan.exit.target).chain([plan.header]);
        let is_free = !is_inner[plan.header] && blocks.clone().all(|block| !is_touched[block]);
        if is_free {
            blocks.for_each(|block| is_touched[block] = true);
            // What is live out of an outer loop may be about to change.
            std::iter::successors(loops.parent(plan.header), |&outer| loops.parent(outer))
                .for_each(|outer| is_inner[outer] = true);
        }
        is_free
    });
    let mut variables = f.value_table(None);
    for &(value, _) in plans.iter().flat_map(|plan| &plan.survivors) {
        variables[value] = Some(f.vars.push(f[value].ty));
    }
    let mut order: Vec<(Block, Block)> = f.blocks().map(|block| (block, block)).collect();
    let mut exits = Vec::new();
    for plan in &plans {
        plan.branches.iter().for_each(|edge| f.make_jump(edge.block, edge.index as usize));
        let (header, body, exit) = (plan.header, f.add_block(), f.add_block());
        f[body].insts = std::mem::take(&mut f[header].insts);
        f.move_successors(header, body);
        let mut e = Editor::new(f);
        let test = plan.test.build(&mut e);
        e.make(Inst::plain(Branch), &[test]);
        e.prepend(header);
        [body, exit].into_iter().for_each(|next| e.f.add_edge(header, next, &[]));

        let values: Vec<Value> = plan.exit.values.iter().map(|it| it.build(&mut e)).collect();
        let survivors = plan.survivors.iter().map(|(old, it)| (*old, it.build(&mut e)));
        exits.push((exit, survivors.collect::<Vec<_>>()));
        match plan.exit.target {
            Some(_) => e.make(Inst::plain(Jump), &[]),
            None => e.make(Inst::plain(Return), &values),
        };
        e.prepend(exit);
        plan.exit.target.into_iter().for_each(|target| f.add_edge(exit, target, &values));
        order.extend([(header, body), (plan.branches[0].block, exit)]);
    }
    carry_survivors(f, &variables, &exits);
    order.sort();
    f.reorder_blocks(&order.into_iter().map(|key| key.1).collect::<Vec<_>>());
    true
}

/// Sends each survivor through its variable, which the new exit sets as well.
fn carry_survivors(
    f: &mut Function,
    variables: &Table<Value, Option<Var>>,
    exits: &[(Block, Vec<(Value, Value)>)],
) {
    let variable = |value: Value| variables.get(value.as_u32() as usize).copied().flatten();
    let read = |f: &mut Function, value: Value, insts: &mut Vec<Value>| {
        variable(value).map_or(value, |var| *insts.push_mut(f.make_get(var)))
    };
    for block in f.blocks() {
        let mut insts = Vec::new();
        for phi in f[block].phis.clone() {
            insts.extend(variable(phi).map(|var| f.make_set(var, phi)));
        }
        for value in std::mem::take(&mut f[block].insts) {
            for i in 0..f.args(value).len() {
                f.args_mut(value)[i] = read(f, f.args(value)[i], &mut insts);
            }
            if f[value].op.is_terminator() {
                for edge in f.succs(block).to_vec() {
                    for phi in f[edge.block].phis.clone() {
                        let i = edge.index as usize;
                        f.args_mut(phi)[i] = read(f, f.args(phi)[i], &mut insts);
                    }
                }
                let survivors =
                    exits.iter().filter(|exit| exit.0 == block).flat_map(|exit| &exit.1);
                let new: Vec<_> =
                    survivors.map(|&(old, new)| (old, read(f, new, &mut insts))).collect();
                insts.extend(
                    new.into_iter().filter_map(|(old, new)| Some(f.make_set(variable(old)?, new))),
                );
            }
            insts.push(value);
            insts.extend(variable(value).map(|var| f.make_set(var, value)));
        }
        f[block].insts = insts.into();
    }
}
