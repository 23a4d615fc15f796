//! Changes to a function in SSA form that let its C take the shape that a person would write.

use crate::query::{integer, is_test};
use crate::query::{may_run_early, phi_args};
use phial_ir::Op::*;
use phial_ir::analysis::Analyses;
use phial_ir::{Block, Edge, Function, Inst, Table, Value};
use phial_passes::narrow;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A return is copied with at most this many operators.
const MAX_COPIED: usize = 3;
/// An update is repeated on at most this many edges.
const MAX_EDGES: usize = 8;

/// Makes the bounds check before a jump table the `default` of its switch.
pub(super) fn merge_switch_guards(f: &mut Function) -> bool {
    f.blocks().filter(|&block| merge_switch_guard(f, block).is_some()).count() > 0
}

fn merge_switch_guard(f: &mut Function, block: Block) -> Option<()> {
    let (switch, &[guard]) = (f.terminator(block), f.preds(block)) else { return None };
    let branch = f.terminator(guard.block);
    let is_pure = f[block].insts.iter().all(|&v| v == switch || may_run_early(f, v));
    (f[switch].op == Switch && f[branch].op == Branch && is_pure).then_some(())?;
    let (test, selector) = (f.args(branch)[0], f.args(switch)[0]);
    let (negated, &[x, bound]) = (f[test].op.info().negated?, f.args(test)) else { return None };
    let count = match narrow(if guard.index == 0 { f[test].op } else { negated }) {
        I32LtU => usize::try_from(integer(f, bound)?).ok()?,
        I32LeU => usize::try_from(integer(f, bound)?).ok()? + 1,
        _ => return None,
    };

    let table = f[switch].imm as usize;
    if x != selector || count > f.case_tables[table].len() {
        return None;
    }
    let outside = f.succs(guard.block)[1 - guard.index as usize];
    let args = phi_args(f, outside);
    let same = |&edge: &Edge| {
        edge.block == outside.block
            && phi_args(f, edge).iter().zip(&args).all(|(&a, &b)| f.same_value(a, b))
    };
    let default = f.succs(block).iter().position(same).unwrap_or(f.succs(block).len());
    if default == f.succs(block).len() {
        f.add_edge(block, outside.block, &args);
    }
    f.case_tables[table].truncate(count);
    f.case_tables[table].push(default as u32);
    f.make_jump(guard.block, guard.index as usize);
    drop_idle_edges(f, block, table);
    Some(())
}

/// Removes the successors of a switch that no case names.
fn drop_idle_edges(f: &mut Function, block: Block, table: usize) {
    let mut is_named = vec![false; f.succs(block).len()];
    f.case_tables[table].iter().for_each(|&case| is_named[case as usize] = true);
    // The old index of each successor.
    let mut kept: Vec<usize> = (0..is_named.len()).collect();
    for index in (0..is_named.len()).rev().filter(|&index| !is_named[index]) {
        f.remove_edge(block, index);
        kept.swap_remove(index);
    }
    let mut renumbered = vec![0; is_named.len()];
    (0..).zip(kept).for_each(|(new, old)| renumbered[old] = new);
    f.case_tables[table].iter_mut().for_each(|case| *case = renumbered[*case as usize]);
}

/// Gives each value that a shared exit returns a `return` of its own, in place of a variable.
pub(super) fn split_returns(f: &mut Function) -> bool {
    let (mut pending, mut changed): (Vec<Block>, _) = (f.blocks().collect(), false);
    while let Some(block) = pending.pop() {
        let insts = f[block].insts.clone();
        let (&last, body) = insts.split_last().expect("a block has a terminator");
        let operators = body.iter().filter(|&&v| !f[v].op.is_constant()).count();
        let is_cheap = operators <= MAX_COPIED
            && body.iter().all(|&v| f[v].effects.is_empty())
            && body.iter().all(|&v| f.args(v).len() <= 1);
        if f[last].op != Return || f[block].phis.is_empty() || !is_cheap {
            continue;
        }
        changed = true;
        // Edges that bring the same values share a copy, so that their tests can still be joined.
        let mut twins = FxHashMap::default();
        while let Some(&edge) = f.preds(block).last() {
            let args = phi_args(f, f.succs(edge.block)[edge.index as usize]);
            let copy = |f: &mut Function| {
                let mut copies: FxHashMap<_, _> =
                    f[block].phis.iter().copied().zip(args.clone()).collect();
                let made = insts.iter().map(|&value| {
                    let args: Vec<_> =
                        f.args(value).iter().map(|a| *copies.get(a).unwrap_or(a)).collect();
                    let mut copy = f.make(f[value], &args);
                    if let [only] = args[..]
                        && f[value].op != Return
                        && let Some(bits) = f
                            .number(only)
                            .and_then(|bits| phial_ir::eval::fold(f[value].op, &[bits]))
                    {
                        copy = f.make(Inst::number(f[value].ty, bits), &[]);
                    }
                    copies.insert(value, copy);
                    copy
                });
                made.collect::<Vec<_>>()
            };
            if f.succs(edge.block).len() == 1 {
                let made = copy(f);
                f.remove_edge(edge.block, 0);
                f[edge.block].insts.pop();
                f[edge.block].insts.extend(made);
                pending.push(edge.block);
                continue;
            }
            let key: Vec<_> = args.iter().map(|&arg| f.number(arg).ok_or(arg)).collect();
            let twin = *twins.entry(key).or_insert_with(|| {
                let twin = f.add_block();
                f[twin].insts = own_constants(f, copy).into();
                twin
            });
            f.redirect_edge(edge.block, edge.index as usize, twin, &[]);
        }
    }
    changed
}

/// The instructions that `make` gives, each after a copy of the constants that it reads. A constant
/// that came over one edge does not dominate the others.
fn own_constants(f: &mut Function, make: impl FnOnce(&mut Function) -> Vec<Value>) -> Vec<Value> {
    let mut insts = Vec::new();
    for value in make(f) {
        for i in 0..f.args(value).len() {
            let arg = f.args(value)[i];
            if f[arg].op.is_number() {
                insts.push(f.make(f[arg], &[]));
                f.args_mut(value)[i] = insts[insts.len() - 1];
            }
        }
        insts.push(value);
    }
    insts
}

/// Puts on the left of each comparison the operand that changes more often.
pub(super) fn order_comparisons(f: &mut Function, analyses: &Analyses) {
    let (loops, homes) = (analyses.loops(f), f.homes());
    for block in f.blocks() {
        for value in f[block].insts.clone() {
            let info = f[value].op.info();
            let (true, Some(swapped), &[a, b]) =
                (is_test(f[value].op), info.swapped, f.args(value))
            else {
                continue;
            };
            let rank = |x: Value| {
                (!f[x].op.is_number(), (!f.args(x).is_empty()).then(|| loops.depth(homes[x])))
            };
            if rank(a) < rank(b) {
                f.replace(value, Inst::plain(swapped), &[b, a]);
            }
        }
    }
}

/// Moves each update of a loop's variable down to its first use, so that the old value is dead by
/// then and both can have one name. One that goes to an edge leaves its original to `dce`.
pub(super) fn sink_updates(f: &mut Function) {
    let (uses, homes) = (f.use_counts(), f.homes());
    let mut is_update = f.value_table(false);
    let mut late = Vec::new();
    for block in f.blocks() {
        for &phi in &f[block].phis {
            for (&edge, &arg) in f.preds(block).iter().zip(f.args(phi)) {
                let is_pure = f[arg].effects.is_empty() && !matches!(f[arg].op, Phi | Pick);
                if !is_pure || !f.args(arg).contains(&phi) {
                    continue;
                }
                is_update[arg] = true;
                let is_simple =
                    f.args(arg).iter().all(|&x| x == phi || uses[x] > 1 || f.args(x).is_empty());
                let is_tested = |&test: &Value| test == phi || f.args(test).contains(&phi);
                let is_needed = f.args(f.terminator(edge.block)).iter().any(is_tested);
                let is_private = |n: usize| n <= MAX_EDGES && uses[arg] as usize == n;
                let is_private = is_private(
                    f.args(phi).iter().take(MAX_EDGES * MAX_EDGES).filter(|&&x| x == arg).count(),
                );
                if is_private && is_simple && (is_needed || homes[arg] != edge.block) {
                    late.push((phi, edge, is_needed));
                }
            }
        }
    }
    let mut is_waiting: Table<Value, bool> = f.value_table(false);
    for block in f.blocks() {
        let (mut insts, mut waiting) = (Vec::with_capacity(f[block].insts.len()), Vec::new());
        for &value in &f[block].insts {
            let is_last = f[value].op.is_terminator();
            if is_last || f.args(value).iter().any(|&arg| is_waiting[arg]) {
                // The other updates go first, since they may read a counter's old value.
                let is_counter =
                    |&update: &Value| f.args(update).get(1).is_some_and(|&by| f[by].op.is_number());
                waiting.sort_by_key(is_counter);
                let is_due = |update: &mut Value| {
                    is_last || !is_counter(update) || f.args(value).contains(update)
                };
                insts.extend(
                    waiting.extract_if(.., is_due).inspect(|&update| is_waiting[update] = false),
                );
            }
            is_waiting[value] = is_update[value];
            if is_update[value] { &mut waiting } else { &mut insts }.push(value);
        }
        f[block].insts = insts.into();
    }
    let mut splits = FxHashMap::default();
    for (phi, Edge { block, index }, needs_edge) in late {
        let edge = splits
            .get(&(block, index))
            .map_or(f.succs(block)[index as usize], |&middle| f.succs(middle)[0]);
        let old = f.args(phi)[edge.index as usize];
        let value = f.make(f[old], &SmallVec::<[Value; 3]>::from_slice(f.args(old)));
        f.args_mut(phi)[edge.index as usize] = value;
        let split = || f.split_edge(block, index as usize);
        let place =
            if needs_edge { *splits.entry((block, index)).or_insert_with(split) } else { block };
        f.append(place, &[value]);
    }
}
