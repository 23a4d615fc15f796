//! Removes the parameters that are unused or always the same constant, and the result that is unused,
//! constant or an argument, from the functions whose every call is known.
//!
//! ```text
//! f(x, mode) { ...; return 0 }          f(x) { mode = 3; ... }
//! f(a, 3); r = f(b, 3)             =>   f(a); f(b); r = 0
//! ```

use super::graph::CallGraph;
use super::scan::Known;
use super::{Callee, Fate, Inline};
use crate::code::constant_size;
use crate::module::Module;
use phial_ir::IndexKind;

pub(super) fn trim(module: &Module<'_>, graph: &CallGraph, callees: &mut [Callee]) {
    for func in module.defined(IndexKind::Func) {
        let (scan, calls) = (&graph.scans[func], graph.calls_to(func).iter());
        if !graph.is_only_called(func) || callees[func].inline != Inline::Never || calls.len() == 0
        {
            continue;
        }
        let mut gain = 0;
        let fate = |i: usize| {
            let reads = scan.params[i].reads as usize;
            if reads == 0 || module.is_dead_param(func, i) {
                gain += 2 * calls.len();
                return Fate::Unused;
            }
            let mut args = calls.clone().map(|site| graph.argument(site, i));
            let first = args.next().filter(|&first| first != Known::Anything);
            let Some(constant) =
                first.filter(|&it| args.all(|arg| arg == it)).and_then(Known::constant)
            else {
                return Fate::Kept;
            };
            // A constant usually folds where it is read, which its own bytes do not show.
            gain += constant_size(&constant) as usize * calls.len() + 2 * reads;
            Fate::Constant(constant)
        };
        let mut params: Vec<Fate> = (0..scan.params.len()).map(fate).collect();
        if params.iter().all(|fate| fate.is_kept()) {
            params.clear();
        }

        let users = calls.clone().filter(|site| !site.drops_result).count();
        let result = match scan.result {
            _ if module.func_type(func as u32).results.len() != 1 || scan.has_tail_call => {
                Fate::Kept
            }
            _ if users == 0 => Fate::Unused,
            // Each user would have to get the value some other way.
            _ if 2 * users > calls.len() + 1 => Fate::Kept,
            Some(Known::Local(i))
                if scan.params.get(i as usize).is_some_and(|it| !it.is_written) =>
            {
                Fate::Argument(i)
            }
            known => known.and_then(Known::constant).map_or(Fate::Kept, Fate::Constant),
        };
        gain += if result.is_kept() { 0 } else { 2 + calls.len() - users };
        if gain > 0 && graph.is_worth_rewriting(func, gain) {
            (callees[func].params, callees[func].result) = (params, result);
        }
    }
}
