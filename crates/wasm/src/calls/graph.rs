//! The call graph and its strongly connected components.

use super::scan::{Scan, Site, scan};
use crate::limits::{MAX_BODY_SIZE, MAX_LOCALS};
use crate::module::{Exposure, Module};
use phial_ir::analysis::Groups;
use phial_ir::{Effects, IndexKind};
use rayon::prelude::*;

/// On a later trip, a change must save a byte for this many bytes that it sends through SSA again.
const REVISITED_BYTES_PER_BYTE_SAVED: usize = 150;

pub(super) struct CallGraph {
    /// By function. An import, or a function that is not written, may do anything.
    pub scans: Vec<Scan>,
    /// For each function, the direct calls to it, as the caller and the index of its site.
    callers: Groups<(u32, u32)>,
    /// Whether something other than a direct call names each function.
    escapes: Vec<bool>,
    /// The functions, callees first, with each component contiguous.
    pub bottom_up: Vec<u32>,
    pub components: Vec<u32>,
    /// Whether each function lies on a cycle, counting those through unknown code.
    pub may_recurse: Vec<bool>,
    /// Whether each function must stay free to keep its body.
    keeps_body: Vec<bool>,
    is_revisit: bool,
}

impl CallGraph {
    pub fn new(module: &Module<'_>, is_revisit: bool, frozen: &[bool]) -> CallGraph {
        let count = module.funcs.len();
        let mut is_written = vec![false; count];
        module.defined(IndexKind::Func).for_each(|func| is_written[func] = true);
        let scan = |func| match is_written[func] {
            true => scan(module, func),
            false => {
                let result = Some(super::scan::Known::Anything);
                Scan { effects: Effects::CALL, calls_indirectly: true, result, ..Scan::default() }
            }
        };
        let scans: Vec<Scan> = (0..count).into_par_iter().map(scan).collect();
        let mut pairs = Vec::new();
        for (caller, scan) in (0..).zip(&scans) {
            pairs
                .extend((0..).zip(&scan.sites).map(|(index, site)| (site.callee, (caller, index))));
        }
        let mut escapes: Vec<_> =
            module.exposures().iter().map(|&e| e != Exposure::Called).collect();
        let open: Vec<u32> =
            (0..count as u32).filter(|&f| escapes[f as usize] && is_written[f as usize]).collect();
        escapes
            .iter_mut()
            .zip(&is_written)
            .for_each(|(escapes, &is_written)| *escapes |= !is_written);

        // One more node stands for unknown code, which may call whatever escapes.
        let successor = |node: usize, i: usize| match scans.get(node) {
            None => open.get(i).copied(),
            Some(scan) if i == scan.sites.len() => scan.calls_indirectly.then_some(count as u32),
            Some(scan) => scan.sites.get(i).map(|site| site.callee),
        };
        let (mut bottom_up, components) = strong_components(count + 1, successor);
        bottom_up.retain(|&node| node != count as u32);
        let on_cycle = |node| {
            (0..)
                .map_while(|i| successor(node, i))
                .any(|to| components[to as usize] == components[node])
        };
        let may_recurse = (0..count).map(on_cycle).collect();
        let is_huge =
            |scan: &Scan| scan.size > MAX_BODY_SIZE / 64 || scan.local_count > MAX_LOCALS / 8;
        CallGraph {
            keeps_body: scans
                .iter()
                .zip(frozen)
                .map(|(scan, &frozen)| frozen || is_huge(scan))
                .collect(),
            callers: Groups::new(count, &pairs),
            scans,
            escapes,
            bottom_up,
            components,
            may_recurse,
            is_revisit,
        }
    }

    /// The direct calls to a function, each with its caller.
    pub fn calls_to(&self, func: usize) -> impl ExactSizeIterator<Item = (usize, &Site)> + Clone {
        let callers = self.callers.get(func as u32).iter();
        callers.map(|&(caller, site)| {
            (caller as usize, &self.scans[caller as usize].sites[site as usize])
        })
    }

    /// Whether a function is defined here and only ever entered by plain direct calls.
    pub fn is_only_called(&self, func: usize) -> bool {
        !self.escapes[func] && self.calls_to(func).all(|(_, site)| !site.is_tail)
    }

    /// Whether to change a function and its callers in order to save `gain` bytes.
    pub fn is_worth_rewriting(&self, func: usize, gain: usize) -> bool {
        let (mut bytes, mut last) = (0, None);
        for other in self.calls_to(func).map(|(caller, _)| caller).chain([func]) {
            if self.keeps_body[other] {
                return false;
            }
            bytes += if last.replace(other) == Some(other) { 0 } else { self.scans[other].size };
        }
        !self.is_revisit || gain * REVISITED_BYTES_PER_BYTE_SAVED >= bytes
    }
}

/// Tarjan's algorithm. Gives the nodes in an order that puts a component after those it leads to and,
/// within one, a node after its descendants in the search; and the component of each node.
pub(super) fn strong_components(
    count: usize,
    successor: impl Fn(usize, usize) -> Option<u32>,
) -> (Vec<u32>, Vec<u32>) {
    const NONE: u32 = u32::MAX;
    let (mut low, mut components) = (vec![NONE; count], vec![NONE; count]);
    let (mut order, mut finished, mut path) = (Vec::with_capacity(count), Vec::new(), Vec::new());
    let mut clock = 0;
    for root in 0..count {
        let mut found = (low[root] == NONE).then_some(root);
        loop {
            if let Some(node) = found.take() {
                low[node] = clock;
                path.push((node, clock, finished.len(), 0));
                clock += 1;
            }
            let Some(&mut (node, number, floor, ref mut next)) = path.last_mut() else { break };
            match successor(node, *next).map(|to| to as usize) {
                // The edge is looked at again once its target has been searched.
                Some(to) if low[to] == NONE => found = Some(to),
                Some(to) => {
                    *next += 1;
                    if components[to] == NONE {
                        low[node] = low[node].min(low[to]);
                    }
                }
                None => {
                    path.pop();
                    finished.push(node as u32);
                    if low[node] == number {
                        finished[floor..]
                            .iter()
                            .for_each(|&member| components[member as usize] = number);
                        order.extend(finished.drain(floor..));
                    }
                }
            }
        }
    }
    (order, components)
}
