//! Control-flow simplification.
//!
//! ```text
//!     if (1) goto A
//! A:  goto B                 =>   x1 = 1
//! B:  x1 = 1
//! ```
//!
//! Folds branches that have one outcome, sends edges past empty blocks, and merges a block into its
//! only predecessor. Blocks keep their order and their regions, so structured code stays
//! structured.

use crate::Context;
use crate::copy_prop::remove_trivial_phis;
use phial_ir::analysis::Changed;
use phial_ir::{Block, Edge, Function, Op, Value};
use smallvec::SmallVec;

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    f.dissolve_idle_regions();
    let mut changed = false;
    // Backwards, so that a run of empty blocks is skipped in one step, and a branch is folded after
    // its arms have emptied.
    for block in f.blocks().rev() {
        changed |= fold_branch(f, block);
        changed |= skip_if_empty(f, block);
    }
    let mut kept = f.reachable_blocks();
    for block in f.blocks().filter(|&block| !kept[block]) {
        f.remove_successors(block);
        changed = true;
    }
    let mut aliased = false;
    for block in f.blocks() {
        while kept[block]
            && let Some(next) = sole_continuation(f, block)
        {
            aliased |= remove_trivial_phis(f, next, &mut cx.observer);
            let insts = std::mem::take(&mut f[next].insts);
            f[block].insts.pop();
            f[block].insts.extend_from_slice(&insts);
            f.remove_edge(block, 0);
            f.move_successors(next, block);
            kept[next] = false;
            changed = true;
        }
    }
    if aliased {
        f.resolve_aliases();
    }
    if changed {
        let mut order = Vec::with_capacity(f.block_count());
        for block in f.blocks() {
            let mut next = Some(block);
            while let Some(block) = next.filter(|&block| std::mem::take(&mut kept[block])) {
                order.push(block);
                next = receiver(f, block);
            }
        }
        f.reorder_blocks(&order);
    }
    Changed::Cfg.when(changed)
}

/// Whether two edges lead to the same block with the same phi operands.
fn interchangeable(f: &Function, a: Edge, b: Edge) -> bool {
    let agree = |args: &[Value]| f.same_value(args[a.index as usize], args[b.index as usize]);
    a.block == b.block && f[a.block].phis.iter().all(|&phi| agree(f.args(phi)))
}

fn fold_branch(f: &mut Function, block: Block) -> bool {
    let terminator = f.terminator(block);
    if !matches!(f[terminator].op, Op::Branch | Op::Switch) {
        return false;
    }
    let succs = f.succs(block);
    let taken = match f.number(f.args(terminator)[0]) {
        Some(bits) => f.taken_successor(terminator, bits),
        None => succs[1..].iter().all(|&edge| interchangeable(f, succs[0], edge)).then_some(0),
    };
    taken.map(|taken| f.make_jump(block, taken)).is_some()
}

/// Sends the edges into a block that only jumps on to its target.
fn skip_if_empty(f: &mut Function, block: Block) -> bool {
    let (&[jump], []) = (&f[block].insts[..], &f[block].phis[..]) else {
        return false;
    };
    if f[jump].op != Op::Jump || f.preds(block).is_empty() || f.is_pad(block) {
        return false;
    }
    let onward = f.succs(block)[0];
    if onward.block == block {
        return false;
    }
    let args: SmallVec<[Value; 8]> =
        f[onward.block].phis.iter().map(|&phi| f.args(phi)[onward.index as usize]).collect();
    while let Some(&edge) = f.preds(block).last() {
        f.redirect_edge(edge.block, edge.index as usize, onward.block, &args);
    }
    true
}

/// The block that `block` jumps to, if nothing else leads there.
fn sole_continuation(f: &Function, block: Block) -> Option<Block> {
    let &[Edge { block: next, .. }] = f.succs(block) else {
        return None;
    };
    let joinable = f[f.terminator(block)].op == Op::Jump && f[block].region == f[next].region;
    (joinable && f.preds(next).len() == 1).then_some(next)
}

/// The successor that takes values from `block` by falling through, and so must follow it.
fn receiver(f: &Function, block: Block) -> Option<Block> {
    let index = match f[f.terminator(block)].op {
        Op::Invoke | Op::InvokeIndirect | Op::InvokeRef => 0,
        Op::BrOnNull | Op::BrOnCast | Op::BrOnCastFail => 1,
        _ => return None,
    };
    Some(f.succs(block)[index].block).filter(|&next| f[f[next].insts[0]].op == Op::Incoming)
}
