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
use phial_ir::{Block, Effects, EntityRef, Function, Op, Table, Value};
use smallvec::SmallVec;

/// The places that are about to be overwritten. Only this many are followed.
type Doomed = SmallVec<[Place; 2]>;
const MAX_DOOMED: usize = 16;

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let in_bounds = in_bounds(f, cx);
    let mut at_start: Table<Block, Doomed> = f.block_table(Doomed::new());
    let mut changed = false;
    for block in f.blocks().rev() {
        let mut doomed = Doomed::new();
        // An edge that does not go forward may start a loop that never ends, and finds nothing here.
        if let [first, rest @ ..] = f.succs(block)
            && matches!(f[f.terminator(block)].op, Op::Jump | Op::Branch)
        {
            let everywhere =
                |place: &&Place| rest.iter().all(|edge| at_start[edge.block].contains(place));
            doomed.extend(at_start[first.block].iter().filter(everywhere).copied());
        }
        let mut dead = SmallVec::<[Value; 4]>::new();
        for &value in
            f[block].insts.iter().rev().skip(1).filter(|&&value| !f[value].effects.is_empty())
        {
            let may_exit = cx.target.possible(f[value].effects).intersects(Effects::EXITS);
            let is_safe = in_bounds[value] || !may_exit;
            let place = Place::of(f, value);
            match place.filter(|_| f[value].effects.intersects(Effects::WRITES)) {
                Some(place) if is_safe && doomed.iter().any(|later| later.covers(place)) => {
                    dead.push(value)
                }
                Some(place) => {
                    doomed.truncate(if is_safe { MAX_DOOMED - 1 } else { 0 });
                    // A store that traps leaves the earlier bytes, so it hides them only if it is safe.
                    doomed.extend(is_safe.then_some(place));
                }
                None => doomed.retain(|later| {
                    is_safe && place.is_some_and(|read| read.is_apart_from(*later, cx.target))
                }),
            }
        }
        if !dead.is_empty() {
            f.retain_insts(block, |_, value| dead.last() != Some(&value) || dead.pop().is_none());
            changed = true;
        }
        at_start[block] = doomed;
    }
    Changed::Instructions.when(changed)
}

/// Which accesses to memory cannot trap, given those that dominate them.
fn in_bounds(f: &Function, cx: &Context<'_>) -> Table<Value, bool> {
    let doms = cx.analyses.dominators(f);
    let mut in_bounds = f.value_table(false);
    // For each base, and last for none: the furthest access, with its memory and block.
    let mut reached = vec![(0, 0, Block::ENTRY); f.value_count() + 1];
    for &block in doms.preorder() {
        for &value in &f[block].insts {
            if f[value].effects.contains(Effects::TRAP)
                && let Some(Place::Memory { memory, base, offset, size }) = Place::of(f, value)
            {
                let end = offset.saturating_add(size);
                let known = &mut reached[base.map_or(f.value_count(), Value::index)];
                in_bounds[value] =
                    end <= known.0 && memory == known.1 && doms.dominates(known.2, block);
                if !in_bounds[value] {
                    *known = (end, memory, block);
                }
            }
        }
    }
    in_bounds
}
