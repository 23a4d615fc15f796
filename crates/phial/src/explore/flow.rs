//! The blocks of a frame, and the live ranges of its names.

use super::Error;
use super::model::{Block, LiveRange};
use super::rows::Rows;
use crate::show::{block_liveness, checked_frontiers, reads};
use phial_ir::analysis::DomTree;
use phial_ir::{EntityRef, Op, Value};
use phial_text::{Listing, Name};
use rustc_hash::FxHashMap;

/// `starts` has the position of each block's label among the rows.
pub(super) fn blocks(listing: &Listing, starts: &[usize]) -> Result<Vec<Block>, Error> {
    let (f, doms) = (listing.function(), DomTree::new(listing.function()));
    let frontiers = checked_frontiers(listing, &doms).or(Err(Error::TooDense))?;
    let block = |(block, &start)| Block {
        start,
        succs: f.succs(block).iter().map(|edge| edge.block.as_u32()).collect(),
        taken: (f[f.terminator(block)].op == Op::Branch).then(|| listing.taken_successor(block)),
        idom: doms.idom(block).map(|idom| idom.as_u32()),
        frontier: frontiers[block].iter().map(|join| join.as_u32()).collect(),
    };
    Ok(f.blocks().zip(starts).map(block).collect())
}

/// `values` has the instruction of each row. The rows are walked backwards, as liveness flows.
pub(super) fn ranges(
    rows: &Rows,
    starts: &[usize],
    values: &[Option<Value>],
) -> Result<Vec<LiveRange>, Error> {
    let (listing, f) = (rows.listing, rows.listing.function());
    let live = block_liveness(listing).or(Err(Error::TooDense))?.1;
    let mut spans: Vec<Vec<[usize; 2]>> = vec![Vec::new(); listing.name_count()];
    let mut add = |name: Name, from: usize, to: usize| match spans[name.index()].last_mut() {
        Some(later) if later[0] == to => later[0] = from,
        _ => spans[name.index()].push([from, to]),
    };
    let mut end = values.len();
    for (block, &start) in f.blocks().zip(starts).rev() {
        // Each name that is live here, with the point where it stops.
        let mut open: FxHashMap<Name, usize> =
            live.live_out[block].iter().map(|&name| (name, 2 * end)).collect();
        for row in (start..end).rev() {
            // A branch on two lines reads on the first.
            let Some(value) = values[row].filter(|_| values[row - 1] != values[row]) else {
                continue;
            };
            if let Some((name, to)) = listing.holder(value).and_then(|it| open.remove_entry(&it)) {
                add(name, 2 * row + 1, to);
            }
            reads(listing, value)
                .into_iter()
                .for_each(|n| _ = open.entry(n).or_insert(2 * row + 1));
        }
        open.into_iter().for_each(|(name, to)| add(name, 2 * start, to));
        end = start;
    }

    let all = f.blocks().flat_map(|block| f.values(block));
    let is_ssa = !f.uses_variables();
    let mut ranges = Vec::new();
    for (value, name) in all.filter_map(|value| Some((value, listing.holder(value)?))) {
        let mut spans = std::mem::take(&mut spans[name.index()]);
        spans.reverse();
        if !spans.is_empty() {
            let value = is_ssa.then(|| rows.id(value));
            ranges.push(LiveRange { name: listing.spelling(name).into(), value, spans });
        }
    }
    Ok(ranges)
}
