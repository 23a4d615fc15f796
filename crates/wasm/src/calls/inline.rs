//! Chooses the functions to inline, by the bytes that it saves or, for speed, the calls.
//!
//! Callees are decided first, so that each is judged at the size that it will have.

use super::graph::CallGraph;
use super::{Callee, Inline};
use crate::Level;
use crate::limits::MAX_BODY_SIZE;
use crate::module::{FUNCTION_BYTES, Module};

/// The bytes of a call, and those of a function with no locals and only its `end`.
const CALL_SIZE: usize = 3;
const FUNCTION_SIZE: usize = FUNCTION_BYTES + 2;

/// A larger function stays whole even for one caller: the few bytes saved are lost again in
/// compression, and to locals whose indices take two bytes.
const MAX_SIZE: usize = 1000;

/// For speed, a leaf this small is inlined everywhere, and one of the second size in loops.
const SMALL_LEAF: usize = 60;
const HOT_LEAF: usize = 250;

/// Inlined calls nest no deeper, which bounds the recursion of lifting.
const MAX_DEPTH: u32 = 16;

/// A frame that may be on the stack many times takes in no callee with more locals than it has
/// itself, or than this. Callees inlined side by side share their locals. An operand that waits
/// beneath a call counts as one.
const FREE_LOCALS: usize = 12;

/// Lifting a callee costs its work at each call, however little is left of it. So a callee may cost
/// this much for each byte that it leaves, and a caller takes in only so much.
const WORK_PER_BYTE: usize = 32;
const MAX_WORK_TAKEN: usize = MAX_BODY_SIZE / 32;

/// A function with its inlined callees in it.
#[derive(Clone, Copy, Default)]
struct Grown {
    size: usize,
    /// The bytes that lifting reads and the locals that it declares.
    work: usize,
    locals: usize,
    depth: u32,
    makes_calls: bool,
}

pub(super) fn choose(module: &Module<'_>, graph: &CallGraph, level: Level, callees: &mut [Callee]) {
    let mut grown: Vec<Option<Grown>> = vec![None; callees.len()];
    // A function that is called before its turn closes a cycle, and so is never inlined.
    let mut closes_cycle = vec![false; callees.len()];
    let mut taken = vec![0; callees.len()];
    for &func in &graph.bottom_up {
        let (func, scan) = (func as usize, &graph.scans[func as usize]);
        let mut own =
            Grown { size: scan.size, makes_calls: scan.calls_indirectly, ..Grown::default() };
        for site in &scan.sites {
            let callee = site.callee as usize;
            closes_cycle[callee] |= grown[callee].is_none();
            match grown[callee]
                .filter(|_| !site.is_tail && callees[callee].is_inlined(site.in_loop))
            {
                Some(inner) => {
                    own.size = (own.size + inner.size).saturating_sub(CALL_SIZE);
                    own.locals = own.locals.max(inner.locals);
                    own.depth = own.depth.max(inner.depth + 1);
                    own.makes_calls |= inner.makes_calls;
                }
                // A call that never returns is an error path, and leaves a leaf a leaf.
                None => own.makes_calls |= callees[callee].returns,
            }
        }
        own.locals += scan.local_count + scan.waiting;
        own.work = 1 + scan.size + scan.local_count + taken[func];
        let whole = own.size + FUNCTION_SIZE;
        // Each argument takes the place of a `local.get`; an early return needs a block.
        let read = scan.params.iter().filter(|param| param.reads > 0).count();
        own.size = (own.size + if scan.leaves_early { 3 } else { 0 }).saturating_sub(2 * read);
        grown[func] = Some(own);

        let calls = graph.calls_to(func).iter();
        let fits = |caller: usize| {
            !graph.may_recurse[caller] || own.locals <= graph.scans[caller].local_count
        };
        if module.funcs[func].body.is_none()
            || calls.len() == 0
            || module.no_inline.contains(&func)
            || scan.has_tail_call
            || closes_cycle[func]
            || own.size > MAX_SIZE
            || own.work > WORK_PER_BYTE * whole
            || own.depth >= MAX_DEPTH
            || own.locals > FREE_LOCALS && !calls.clone().all(|site| fits(site.caller as usize))
        {
            continue;
        }
        let saved = calls.len() * CALL_SIZE + if graph.is_only_called(func) { whole } else { 0 };
        let is_leaf = level.favours_speed() && !own.makes_calls && !scan.has_loop;
        callees[func].inline = match saved.checked_sub(calls.len() * own.size) {
            Some(gain) if graph.is_worth_rewriting(func, gain + calls.len()) => Inline::Always,
            _ if !is_leaf || !graph.is_worth_rewriting(func, calls.len()) => Inline::Never,
            _ if own.size <= SMALL_LEAF => Inline::Always,
            _ if own.size <= HOT_LEAF => Inline::InLoops,
            _ => Inline::Never,
        };
        let callee = &callees[func];
        let takers =
            calls.filter(|site| callee.is_inlined(site.in_loop)).map(|site| site.caller as usize);
        takers.clone().for_each(|caller| taken[caller] += own.work);
        if takers.clone().any(|caller| taken[caller] > MAX_WORK_TAKEN) {
            takers.for_each(|caller| taken[caller] -= own.work);
            callees[func].inline = Inline::Never;
        }
    }
}
