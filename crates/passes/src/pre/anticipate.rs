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
    let (mut set, mut kept, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
    let mut any_stale = true;
    while std::mem::take(&mut any_stale) {
        budget = budget.checked_sub(f.block_count() / 8)?;
        for &block in doms.preorder()[1..].iter().rev() {
            if !std::mem::take(&mut stale[block]) {
                continue;
            }
            budget = budget.checked_sub(1)?;
            set.clear();
            if can_take_insertions(f, block) {
                if !at_end(f, terms, max_terms, &sets, block, &mut set, &mut scratch) {
                    continue;
                }
                set.extend(computations.first(doms, block));
                set.sort_unstable();
                set.dedup();
            }
            // A set only ever shrinks, which makes the iteration end.
            if let Some(old) = &sets[block] {
                intersect(&mut set, old);
            }
            kept.clear();
            for &number in &set {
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
                sets[block] = Some(kept.clone());
                f.preds(block).iter().for_each(|edge| stale[edge.block] = true);
                any_stale = true;
            }
        }
    }
    Some(sets.iter_mut().map(|set| set.take().unwrap_or_default()).collect())
}

/// Fills `common` with what every successor anticipates, by the names that it has at the end of
/// `block`. Says whether that is known.
fn at_end(
    f: &Function,
    terms: &mut Terms,
    max_terms: usize,
    sets: &Table<Block, Option<Vec<Number>>>,
    block: Block,
    common: &mut Vec<Number>,
    scratch: &mut Vec<Number>,
) -> bool {
    let mut is_known = false;
    for edge in f.succs(block) {
        let Some(mut set) = sets[edge.block].as_deref() else { continue };
        // Without phis, every name is the same.
        if !set.is_empty() && !f[edge.block].phis.is_empty() {
            let invents = terms.count() < max_terms;
            scratch.clear();
            scratch.extend(
                terms.translate(f, edge.block, edge.index as usize, set, invents).iter().flatten(),
            );
            scratch.sort_unstable();
            set = scratch;
        }
        if std::mem::replace(&mut is_known, true) {
            intersect(common, set)
        } else {
            common.extend(set)
        }
    }
    is_known || f.succs(block).is_empty()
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
