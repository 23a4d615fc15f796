//! Anticipation: the expressions that every path from the start of a block computes.
//!
//! It is a backward data-flow problem, solved from the optimistic end. Any subset of the true answer
//! is safe, so the sets are capped to keep the work linear.

use super::terms::{Computations, Leaders, Number, Terms};
use crate::layout::has_plain_edges;
use phial_ir::analysis::DomTree;
use phial_ir::{Block, Function, Table};

/// The blocks of a function share this many set elements, but each gets at least [`MIN_SET`].
const ELEMENTS: usize = 1 << 15;
const MIN_SET: usize = 8;
/// The solver gives up after this many visits for each block.
const VISITS_PER_BLOCK: usize = 16;
/// A join with more edges than this would need too many copies of an expression.
const MAX_EDGES: usize = 16;
/// A term that the function never computes is followed back through this many phis, until there are
/// [`ELEMENTS`] such terms.
const MAX_JOINS: u32 = 3;

/// The sorted set of each block, without what its dominators have computed; `None` past the budget.
pub(super) fn solve(
    f: &Function,
    doms: &DomTree,
    terms: &mut Terms,
    leaders: &Leaders,
    computations: &Computations,
) -> Option<Table<Block, Vec<Number>>> {
    let cap = (ELEMENTS / f.block_count()).max(MIN_SET);
    let max_terms = terms.count() + ELEMENTS;
    let mut budget = VISITS_PER_BLOCK * f.block_count();
    // `None` stands for everything, until a successor is known.
    let mut sets: Table<Block, Option<Vec<Number>>> = f.block_table(None);
    let mut stale = f.block_table(true);
    let mut any_stale = true;
    while std::mem::take(&mut any_stale) {
        budget = budget.checked_sub(f.block_count() / 8)?;
        for &block in doms.preorder()[1..].iter().rev() {
            if !std::mem::take(&mut stale[block]) {
                continue;
            }
            budget = budget.checked_sub(1)?;
            let mut set = if can_take_insertions(f, block) {
                let Some(at_end) = at_end(f, terms, max_terms, &sets, block) else { continue };
                [&at_end, &computations.first[block][..]].concat()
            } else {
                Vec::new()
            };
            set.sort_unstable();
            set.dedup();
            // A set only ever shrinks, which makes the iteration end.
            if let Some(old) = &sets[block] {
                intersect(&mut set, old);
            }
            let mut kept: Vec<Number> = Vec::new();
            for number in set {
                let is_known = |n| leaders.on_entry(f, block, n);
                if kept.len() < cap
                    && terms.is_ready_on_entry(number, block)
                    && terms.joins(number) <= MAX_JOINS
                    && !is_known(number)
                    && terms
                        .inner_expressions(number)
                        .all(|n| kept.binary_search(&n).is_ok() || is_known(n))
                {
                    kept.push(number);
                }
            }
            if sets[block].as_ref() != Some(&kept) {
                sets[block] = Some(kept);
                f.preds(block).iter().for_each(|edge| stale[edge.block] = true);
                any_stale = true;
            }
        }
    }
    Some(sets.iter_mut().map(|set| set.take().unwrap_or_default()).collect())
}

/// What every successor anticipates, by the names that it has at the end of `block`.
fn at_end(
    f: &Function,
    terms: &mut Terms,
    max_terms: usize,
    sets: &Table<Block, Option<Vec<Number>>>,
    block: Block,
) -> Option<Vec<Number>> {
    let mut common = f.succs(block).is_empty().then(Vec::new);
    for edge in f.succs(block) {
        let Some(set) = &sets[edge.block] else { continue };
        let invents = terms.count() < max_terms;
        let translated = terms.translate(f, edge.block, edge.index as usize, set, invents);
        let mut translated: Vec<Number> = translated.into_iter().flatten().collect();
        translated.sort_unstable();
        match &mut common {
            Some(common) => intersect(common, &translated),
            None => common = Some(translated),
        }
    }
    common
}

/// Nothing is anticipated across a block where a phi could not be given its operands, since an
/// insertion above it would then not pay for itself below.
fn can_take_insertions(f: &Function, block: Block) -> bool {
    let preds = f.preds(block);
    (preds.len() == 1 && f[block].phis.is_empty())
        || (preds.len() <= MAX_EDGES && preds.iter().all(|edge| has_plain_edges(f, edge.block)))
}

fn intersect(set: &mut Vec<Number>, sorted: &[Number]) {
    set.retain(|number| sorted.binary_search(number).is_ok());
}
