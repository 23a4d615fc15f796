//! The call graph, with what a scan of each body has found.

use super::components::strong_components;
use super::scan::{Known, Scan, Scanner, Site};
use crate::limits::{MAX_BODY_SIZE, MAX_LOCALS};
use crate::module::{Exposure, Module};
use crate::parallel::MAX_BODIES;
use phial_ir::analysis::Groups;
use phial_ir::{Effects, IndexKind};
use rayon::prelude::*;

/// On a later trip, a change must save a byte for this many bytes that it sends through SSA again.
const REVISITED_BYTES_PER_BYTE_SAVED: usize = 150;

pub(super) struct CallGraph {
    /// By function. An import, or a function that is not written, may do anything.
    pub scans: Vec<Scan>,
    /// For each function, the direct calls to it.
    callers: Groups<Site>,
    /// Whether each function is defined here and only ever entered by plain direct calls.
    is_only_called: Vec<bool>,
    /// The functions, callees first, with each component contiguous.
    pub bottom_up: Vec<u32>,
    pub components: Vec<u32>,
    /// Whether each function lies on a cycle, counting those through unknown code.
    pub may_recurse: Vec<bool>,
    /// The size of each function, unless it must stay free to keep its body.
    rewritable_sizes: Vec<Option<u32>>,
    is_revisit: bool,
}

impl CallGraph {
    pub fn new(module: &Module<'_>, is_revisit: bool, frozen: &[bool]) -> CallGraph {
        let count = module.funcs.len();
        let mut is_written = vec![false; count];
        module.defined(IndexKind::Func).for_each(|func| is_written[func] = true);
        let scan = |scanner: &mut Scanner<'_>, func: usize| match is_written[func] {
            true => scanner.scan(func),
            false => {
                let result = Some(Known::Anything);
                Scan { effects: Effects::CALL, calls_indirectly: true, result, ..Scan::default() }
            }
        };
        let funcs = (0..count).into_par_iter().with_max_len(MAX_BODIES);
        let (exposures, scans): (_, Vec<Scan>) = rayon::join(
            || module.exposures(),
            || funcs.map_init(|| Scanner::new(module), scan).collect(),
        );
        let escapes = |func: usize| exposures[func] != Exposure::Called;

        let upwards = || {
            let sites = scans.iter().flat_map(|scan| &scan.sites);
            let callers = Groups::sorting(count, sites.map(|&site| (site.callee, site)));
            let is_only_called = |func: usize| {
                let is_plain = callers.get(func as u32).iter().all(|site| !site.is_tail);
                is_written[func] && !escapes(func) && is_plain
            };
            ((0..count).map(is_only_called).collect(), callers)
        };
        let downwards = || {
            // One more node stands for unknown code, which may call whatever escapes.
            let unknown = count as u32;
            let open = (0..count).filter(|&func| is_written[func] && escapes(func));
            let mut successors = Groups::of_lists(scans.iter().map(|scan| {
                let direct = scan.sites.iter().map(|site| site.callee);
                direct.chain(scan.calls_indirectly.then_some(unknown))
            }));
            successors.push(open.map(|func| func as u32));
            let (mut bottom_up, components) = strong_components(&successors);
            bottom_up.retain(|&node| node != unknown);
            let on_cycle = |node: usize| {
                let onward = successors.get(node as u32);
                onward.iter().any(|&to| components[to as usize] == components[node])
            };
            ((0..count).map(on_cycle).collect(), bottom_up, components)
        };
        let ((may_recurse, bottom_up, components), (is_only_called, callers)) =
            rayon::join(downwards, upwards);
        let rewritable_size = |(scan, &frozen): (&Scan, &bool)| {
            let is_huge = scan.size > MAX_BODY_SIZE / 64 || scan.local_count > MAX_LOCALS / 8;
            (!frozen && !is_huge).then_some(scan.size as u32)
        };
        CallGraph {
            rewritable_sizes: scans.iter().zip(frozen).map(rewritable_size).collect(),
            callers,
            scans,
            is_only_called,
            bottom_up,
            components,
            may_recurse,
            is_revisit,
        }
    }

    /// The direct calls to a function, in the order of their callers.
    pub fn calls_to(&self, func: usize) -> &[Site] {
        self.callers.get(func as u32)
    }

    /// What is known of one argument of a call.
    pub fn argument(&self, site: &Site, index: usize) -> Known {
        self.scans[site.caller as usize].argument(site, index)
    }

    /// Whether a function is defined here and only ever entered by plain direct calls.
    pub fn is_only_called(&self, func: usize) -> bool {
        self.is_only_called[func]
    }

    /// Whether to change a function and its callers in order to save `gain` bytes.
    pub fn is_worth_rewriting(&self, func: usize, gain: usize) -> bool {
        let (mut bytes, mut last) = (0, None);
        for other in self.calls_to(func).iter().map(|site| site.caller as usize).chain([func]) {
            let Some(size) = self.rewritable_sizes[other] else { return false };
            bytes += if last.replace(other) == Some(other) { 0 } else { size as usize };
        }
        !self.is_revisit || gain * REVISITED_BYTES_PER_BYTE_SAVED >= bytes
    }
}
