//! Gated SSA construction.
//!
//! ```text
//! if (c) x = 1 else x = 2         x3 = gamma(c1, x1, x2)
//! while (x < n) x = x * 2    =>   x4 = mu(x3, x5) ... x6 = eta(x4 >= n1, x4)
//! ```
//!
//! The result is pruned SSA in a shape where every phi has a [`Gate`](phial_ir::analysis::Gate): the
//! flow is reducible, a loop has one way in and one way back, and a variable that a loop changes
//! passes through a phi of one operand on each way out. The shape is made while the function still
//! has variables, when a block can be copied or added with no repair.

mod demote;
mod split_nodes;

use crate::layout::{Moves, unsplittable_terminator};
use crate::{Context, Copies, Placement, into_ssa};
use phial_ir::analysis::{Changed, DomTree, GateError, Gates, Liveness, Loops, gates};
use phial_ir::{Block, Edge, Function, Inst, Op};
use rustc_hash::FxHashSet;

/// The live sets that place the etas hold up to blocks × variables entries, which is limited to this.
const MAX_LIVE_SETS: usize = 100_000_000;

/// Removes every `get` and `set` of a variable, and gives the gate of each phi.
pub fn into_gated_ssa(f: &mut Function, cx: &mut Context<'_>) -> Result<Gates, GateError> {
    if let Some(op) = unsplittable_terminator(f) {
        return Err(GateError::Unconditional(op));
    }
    cx.analyses.invalidate(Changed::Cfg);
    f.remove_unreachable_blocks();
    let stand_ins = demote::demote(f);
    split_nodes::make_reducible(f, &mut cx.observer)?;
    unify_loop_edges(f);
    if f.block_count() * f.vars.len() > MAX_LIVE_SETS {
        return Err(GateError::TooLarge);
    }
    close_loops(f);
    into_ssa(f, cx, Placement::Pruned, Copies::Keep);
    demote::restore_names(f, &stand_ins);
    gates(f, cx.analyses.dominators(f), cx.analyses.loops(f))
}

/// Gives each loop header one edge from outside and one from inside.
fn unify_loop_edges(f: &mut Function) {
    let doms = DomTree::new(f);
    let mut moves = Moves::default();
    for header in f.blocks() {
        let (back, entering): (Vec<Edge>, Vec<Edge>) =
            f.preds(header).iter().partition(|edge| doms.dominates(header, edge.block));
        let Some(last_latch) = back.iter().map(|edge| edge.block).max() else { continue };
        for (edges, anchor) in
            [(entering, Block::from_u32(header.as_u32() - 1)), (back, last_latch)]
        {
            if edges.len() > 1 {
                let (funnel, jump) = (f.add_block(), f.make(Inst::plain(Op::Jump), &[]));
                f[funnel].insts.push(jump);
                f.add_edge(funnel, header, &[]);
                edges
                    .iter()
                    .for_each(|edge| f.redirect_edge(edge.block, edge.index as usize, funnel, &[]));
                moves.after(anchor, funnel);
            }
        }
    }
    moves.apply(f);
}

/// On each edge out of a loop, assigns each live variable that the loop changes a phi of itself.
fn close_loops(f: &mut Function) {
    let loops = Loops::new(f, &DomTree::new(f));
    let live = Liveness::of_variables(f);
    let around =
        |block| std::iter::successors(loops.innermost(block), |&header| loops.parent(header));
    let mut changes = FxHashSet::default();
    for block in f.blocks() {
        for set in
            f[block].insts.iter().map(|&value| &f[value]).filter(|inst| inst.op == Op::SetVar)
        {
            around(block)
                .take_while(|&header| changes.insert((header, set.variable())))
                .for_each(drop);
        }
    }
    let mut moves = Moves::default();
    for block in f.blocks() {
        for index in 0..f.succs(block).len() {
            let target = f.succs(block)[index].block;
            let left = around(block).take_while(|&header| !loops.contains(header, target));
            let Some(outermost) = left.last() else { continue };
            let mut exit = Some(target).filter(|_| f.preds(target).len() == 1);
            for &var in
                live.live_in[target].iter().filter(|&&var| changes.contains(&(outermost, var)))
            {
                let exit = *exit.get_or_insert_with(|| moves.own_edge(f, block, index));
                let (last, phi) = (f.make_get(var), f.add_phi(exit, f.vars[var]));
                (f.args_mut(phi)[0], f[phi].var) = (last, var.into());
                let set = f.make_set(var, phi);
                f.append(block, &[last]);
                f.prepend(exit, &[set]);
            }
        }
    }
    moves.apply(f);
}
