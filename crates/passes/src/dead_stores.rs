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
use phial_ir::{Block, Effects, Function, Op, Table, Value};
use rustc_hash::FxHashMap;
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
            let is_safe = in_bounds[value] || !f[value].effects.intersects(Effects::EXITS);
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
    let mut reached = FxHashMap::<_, (u64, Block)>::default();
    for &block in doms.preorder() {
        for &value in &f[block].insts {
            if let Some(Place::Memory { memory, base, offset, size }) = Place::of(f, value) {
                let end = offset.saturating_add(size);
                let known = reached.entry((memory, base)).or_insert((0, block));
                in_bounds[value] = end <= known.0 && doms.dominates(known.1, block);
                if !in_bounds[value] {
                    *known = (end, block);
                }
            }
        }
    }
    in_bounds
}
