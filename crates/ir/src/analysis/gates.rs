//! Gating functions: for each phi, the conditions under which it takes each operand.
//!
//! After Ottenstein, Ballance and Maccabe, "The Program Dependence Web" (1990). A join's `gamma`
//! follows the forward edges from its immediate dominator. That is right even where loops lie
//! between: the edges by which control last left each block make a path with no back edge.

use super::{DomTree, Loops};
use crate::{Block, Edge, Function, Op, Table, Value};
use std::collections::BTreeMap;

/// How many edges the gates of one function may look at.
pub const MAX_GATE_WORK: usize = 10_000_000;

/// What a phi becomes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    /// At the head of a loop: the value on entry, then the one that each turn leaves.
    Mu(Value, Value),
    /// After a loop: the value that it held when the block's one edge was taken.
    Eta(Value),
    /// At a join: the choice that these make. Each refers only to earlier ones, and the last decides.
    Gamma(Vec<Gamma>),
    /// Every path brings this value.
    Same(Value),
}

/// A choice by the way that a branch or switch went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gamma {
    /// The block that ends with it.
    pub block: Block,
    /// The outcome for each successor that can lead to the join.
    pub arms: Vec<Option<Arm>>,
}

/// An outcome of a [`Gamma`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arm {
    /// An operand of the phi.
    Value(Value),
    /// The choice at this position in the same [`Gate::Gamma`].
    Gamma(usize),
}

/// Why a function has no gated form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GateError {
    /// An edge is chosen by something that is not a value.
    #[error("gated form has no condition for the edges of `{0}`")]
    Unconditional(Op),
    /// A cycle has several entries, or a loop has several ways in or back.
    #[error("gated form needs each loop to have one way in and one way back")]
    LoopShape,
    /// The gates, or the copies that make the flow reducible, pass their limit.
    #[error("the gated form of this function would be too large")]
    TooLarge,
}

/// The gate of each phi.
pub type Gates = BTreeMap<Value, Gate>;

/// Finds the gates of a function in SSA form that has no unreachable block.
pub fn gates(f: &Function, doms: &DomTree, loops: &Loops) -> Result<Gates, GateError> {
    if !loops.is_reducible() {
        return Err(GateError::LoopShape);
    }
    let (mut gates, mut work) = (Gates::new(), 0);
    let mut outcomes = f.block_table(None);
    let mut seen_for = f.block_table(Block::ENTRY);
    for join in f.blocks().filter(|&block| !f[block].phis.is_empty()) {
        let is_back = |i: usize| doms.dominates(join, f.preds(join)[i].block);
        let mut region = vec![join];
        let mut next = if loops.is_header(join) { 1 } else { 0 };
        while let Some(&block) = region.get(next) {
            next += 1;
            if Some(block) != doms.idom(join) {
                let forward = f
                    .preds(block)
                    .iter()
                    .map(|edge| edge.block)
                    .filter(|&p| !doms.dominates(block, p));
                region
                    .extend(forward.filter(|&p| std::mem::replace(&mut seen_for[p], join) != join));
            }
        }
        region.swap_remove(0);
        region.sort_unstable_by_key(|&block| std::cmp::Reverse(doms.position(block)));
        work +=
            region.iter().map(|&block| f.succs(block).len()).sum::<usize>() * f[join].phis.len();
        if work > MAX_GATE_WORK {
            return Err(GateError::TooLarge);
        }
        for &phi in &f[join].phis {
            let gate = match *f.args(phi) {
                [a, b] if is_back(0) => Gate::Mu(b, a),
                [a, b] if is_back(1) => Gate::Mu(a, b),
                _ if loops.is_header(join) => return Err(GateError::LoopShape),
                [value] if loops.innermost(region[0]) != loops.innermost(join) => Gate::Eta(value),
                _ => gamma(f, phi, join, &region, &mut outcomes),
            };
            gates.insert(phi, gate);
        }
    }
    Ok(gates)
}

/// `region` holds the blocks from the join's immediate dominator on, last first. So a back edge, like
/// an edge out of the region, finds no outcome at its target.
fn gamma(
    f: &Function,
    phi: Value,
    join: Block,
    region: &[Block],
    outcomes: &mut Table<Block, Option<Arm>>,
) -> Gate {
    let same = |a: Arm, b: Arm| match (a, b) {
        (Arm::Value(a), Arm::Value(b)) => a == b || (f.is_literal(a) && f.same_value(a, b)),
        _ => a == b,
    };
    let mut gammas = Vec::new();
    let mut last = None;
    for &block in region {
        let outcome = |edge: &Edge| match edge.block == join {
            true => Some(Arm::Value(f.args(phi)[edge.index as usize])),
            false => outcomes[edge.block],
        };
        let arms: Vec<_> = f.succs(block).iter().map(outcome).collect();
        last = arms.iter().flatten().next().copied();
        if last.is_some_and(|first| arms.iter().flatten().any(|&arm| !same(first, arm))) {
            last = Some(Arm::Gamma(gammas.len()));
            gammas.push(Gamma { block, arms });
        }
        outcomes[block] = last;
    }
    region.iter().for_each(|&block| outcomes[block] = None);
    match last {
        Some(Arm::Value(value)) => Gate::Same(value),
        _ => Gate::Gamma(gammas),
    }
}
