//! Dead-store elimination: a write goes if every path overwrites it before anything can see it.
//!
//! ```text
//! sp = a
//! p[8] = 1; p[4] = 2          =>   p[4] = 2
//! p[8] = 3; sp = b                 p[8] = 3; sp = b
//! ```
//!
//! The host sees memory and globals at a trap too, so nothing in between may trap, and neither may
//! the store that goes. An access cannot trap once a dominating one has reached as far from the same
//! base. It leaves dead operands to `dce`, and changes no edge.

use crate::Context;
use crate::alias::Place;
use phial_ir::analysis::Changed;
use phial_ir::{Block, Edge, Effects, EntityRef, Function, Op, Table, Value};
use std::hint::select_unpredictable;
use std::ops::Range;

/// Only this many places that are about to be overwritten are followed.
const MAX_DOOMED: usize = 16;

/// An instruction that has effects.
#[derive(Clone, Copy)]
struct Step {
    value: Value,
    place: Option<Place>,
    writes: bool,
    /// Whether control always goes on to the next instruction.
    is_safe: bool,
}

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let (steps, spans) = steps(f, cx);
    if steps.iter().filter(|step| step.writes & step.is_safe).nth(1).is_none() {
        return Changed::Nothing;
    }
    // The places that are about to be overwritten at the start of each block, in one array.
    let (mut places, mut at_start) = (Vec::<Place>::new(), f.block_table(0..0));
    let (mut doomed, mut dead) = (Vec::with_capacity(MAX_DOOMED), Vec::new());
    let mut changed = false;
    for block in f.blocks().rev() {
        // An edge that does not go forward may start a loop that never ends, and finds nothing here.
        let at = |edge: &Edge| &places[at_start[edge.block].clone()];
        if let [first, rest @ ..] = f.succs(block)
            && !at(first).is_empty()
            && matches!(f[f.terminator(block)].op, Op::Jump | Op::Branch)
        {
            let everywhere = |place: &&Place| rest.iter().all(|edge| at(edge).contains(place));
            doomed.extend(at(first).iter().filter(everywhere).copied());
        }
        for &Step { value, place, writes, is_safe } in steps[spans[block].clone()].iter().rev() {
            match place.filter(|_| is_safe) {
                Some(place) if writes && doomed.iter().any(|later| later.covers(place)) => {
                    dead.push(value)
                }
                Some(place) if writes => {
                    doomed.truncate(MAX_DOOMED - 1);
                    doomed.push(place);
                }
                Some(read) => doomed.retain(|later| read.is_apart_from(*later, cx.target)),
                // A store that traps leaves the earlier bytes, so it hides them only if it is safe.
                None => doomed.clear(),
            }
        }
        if !dead.is_empty() {
            f.retain_insts(block, |_, value| dead.last() != Some(&value) || dead.pop().is_none());
            changed = true;
        }
        if !doomed.is_empty() {
            at_start[block] = places.len()..places.len() + doomed.len();
            places.append(&mut doomed);
        }
    }
    Changed::Instructions.when(changed)
}

/// The steps before the terminator of each reachable block, and where those of each block lie.
fn steps(f: &Function, cx: &Context<'_>) -> (Vec<Step>, Table<Block, Range<usize>>) {
    let doms = cx.analyses.dominators(f);
    // Each instruction is written down, and only one with effects is counted: that takes no branch.
    let (mut effectful, mut count) = (vec![(Value::new(0), Block::ENTRY); f.value_count()], 0);
    let mut spans = f.block_table(0..0);
    for &block in doms.preorder() {
        let first = count;
        for &value in f[block].insts.split_last().expect("a block has a terminator").1 {
            effectful[count] = (value, block);
            count += usize::from(!f[value].effects.is_empty());
        }
        spans[block] = first..count;
    }
    // For each base, and last for none: the furthest access, with its memory and block.
    let mut reached = vec![(0, 0, Block::ENTRY); f.value_count() + 1];
    let step = |&(value, block): &(Value, Block)| {
        let (effects, place) = (f[value].effects, Place::of(f, value));
        let mut is_safe = !cx.target.possible(effects).intersects(Effects::EXITS);
        if effects.contains(Effects::TRAP)
            && let Some(Place::Memory { memory, base, offset, size }) = place
        {
            let end = offset.saturating_add(size);
            let known = &mut reached[base.map_or(f.value_count(), Value::index)];
            let in_bounds = (end <= known.0) & (memory == known.1) & doms.dominates(known.2, block);
            *known = select_unpredictable(in_bounds, *known, (end, memory, block));
            is_safe |= in_bounds;
        }
        Step { value, place, writes: effects.intersects(Effects::WRITES), is_safe }
    };
    (effectful[..count].iter().map(step).collect(), spans)
}
