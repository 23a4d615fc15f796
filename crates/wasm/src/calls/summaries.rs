//! Function summaries: what a call may read, write and do, and whether it can return.
//!
//! With them a pure call is an expression like any other, a load survives a call that writes no
//! memory, a call that cannot throw needs no handlers, and nothing follows one that never returns.

use super::Callee;
use super::graph::CallGraph;
use phial_ir::Effects;

pub(super) fn summarize(graph: &CallGraph, callees: &mut [Callee]) {
    let component = |func: u32| graph.components[func as usize];
    for members in graph.bottom_up.chunk_by(|&a, &b| component(a) == component(b)) {
        let mut effects = Effects::empty();
        for &func in members {
            let scan = &graph.scans[func as usize];
            effects |= scan.effects;
            for site in &scan.sites {
                // Recursion may not end.
                let is_inside = component(site.callee) == component(func);
                effects |= if is_inside {
                    Effects::DIVERGE
                } else {
                    callees[site.callee as usize].effects
                };
            }
        }
        for &func in members {
            callees[func as usize].effects = effects;
            callees[func as usize].returns = graph.scans[func as usize].result.is_some();
        }
    }
}
