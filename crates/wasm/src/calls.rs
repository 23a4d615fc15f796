//! The optimizations that cross calls: summaries, signatures and inlining.
//!
//! Each body is scanned in parallel, a [`Plan`] is made from the call graph, and lifting carries it
//! out. So a function goes through SSA once, with its callees already in it.

mod components;
mod graph;
mod inline;
mod levels;
mod scan;
mod signatures;
mod summaries;

pub(crate) use levels::Levels;

use crate::Level;
use crate::module::Module;
use crate::parallel::discard;
use graph::CallGraph;
use phial_ir::{Effects, IndexKind, Inst};
use rayon::prelude::*;

bitflags::bitflags! {
    /// The work that is done on the way into SSA or out of it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Steps: u8 {
        const SUMMARIZE = 1;
        const SIGNATURES = 1 << 1;
        const INLINE = 1 << 2;
        const THREAD_JUMPS = 1 << 3;
        /// Take only the functions that the plan changes, and plan only what repays the time.
        const REVISIT = 1 << 4;
        const MERGE_TAILS = 1 << 5;
        /// What needs a [`Plan`].
        const PLANNED = Self::SUMMARIZE.bits() | Self::SIGNATURES.bits() | Self::INLINE.bits();
    }
}

/// What becomes of a parameter or a result.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fate {
    Kept,
    /// It goes, as nothing reads it.
    Unused,
    /// It goes, as it is always this number.
    Constant(Inst),
    /// A result goes, as it is always this argument.
    Argument(u32),
}

impl Fate {
    pub fn is_kept(self) -> bool {
        matches!(self, Fate::Kept)
    }
}

/// What its callers need to know of a function.
#[derive(Clone, Debug)]
pub(crate) struct Callee {
    pub effects: Effects,
    pub returns: bool,
    /// Whether a call, other than a tail call, is replaced by its body.
    pub inline: Inline,
    /// The fate of each parameter, or none if all are kept.
    pub params: Vec<Fate>,
    /// The fate of its result. It is `Kept` unless there is exactly one.
    pub result: Fate,
}

/// Which calls to a function are inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Inline {
    Never,
    InLoops,
    Always,
}

impl Callee {
    const UNKNOWN: Callee = Callee {
        effects: Effects::CALL,
        returns: true,
        inline: Inline::Never,
        params: Vec::new(),
        result: Fate::Kept,
    };

    pub fn param(&self, index: usize) -> Fate {
        self.params.get(index).copied().unwrap_or(Fate::Kept)
    }

    fn changes_signature(&self) -> bool {
        !self.params.is_empty() || !self.result.is_kept()
    }
}

/// The decisions for one trip through SSA.
#[derive(Default)]
pub(crate) struct Plan {
    /// By function; empty if nothing is planned.
    callees: Vec<Callee>,
    roles: Vec<Role>,
    may_recurse: Vec<bool>,
}

/// What a trip does with a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Its old body would still be right.
    Untouched,
    /// It changes its signature, calls one that does, or takes in a callee.
    Rewritten,
    /// Every call to it is inlined.
    Absorbed,
}

impl Plan {
    /// The functions that are `frozen` stay [`Role::Untouched`].
    pub fn new(module: &Module<'_>, steps: Steps, level: Level, frozen: &[bool]) -> Plan {
        let graph = CallGraph::new(module, steps.contains(Steps::REVISIT), frozen);
        let mut callees = vec![Callee::UNKNOWN; module.funcs.len()];
        if steps.contains(Steps::SUMMARIZE) {
            summaries::summarize(&graph, &mut callees);
        }
        if steps.contains(Steps::INLINE) {
            inline::choose(module, &graph, level, &mut callees);
        }
        if steps.contains(Steps::SIGNATURES) {
            signatures::trim(module, &graph, &mut callees);
        }
        let role = |(func, own): (usize, &Callee)| {
            let rewrites = |site: &scan::Site| {
                let callee = &callees[site.callee as usize];
                callee.changes_signature() || (!site.is_tail && callee.is_inlined(site.in_loop))
            };
            if own.inline == Inline::Always && graph.is_only_called(func) {
                Role::Absorbed
            } else if own.changes_signature() || graph.scans[func].sites.iter().any(rewrites) {
                Role::Rewritten
            } else {
                Role::Untouched
            }
        };
        let roles = callees.par_iter().enumerate().map(role).collect();
        discard(graph.scans);
        Plan { callees, roles, may_recurse: graph.may_recurse }
    }

    #[inline]
    pub fn callee(&self, func: usize) -> &Callee {
        static UNKNOWN: Callee = Callee::UNKNOWN;
        self.callees.get(func).unwrap_or(&UNKNOWN)
    }

    pub fn role(&self, func: usize) -> Role {
        self.roles.get(func).copied().unwrap_or(Role::Untouched)
    }

    pub fn may_recurse(&self, func: usize) -> bool {
        self.may_recurse.get(func).copied().unwrap_or(true)
    }

    /// Gives the functions their new types and leaves out those that were absorbed, once the new
    /// bodies are in place.
    pub fn finish(&self, module: &mut Module<'_>) {
        for (func, callee) in self.callees.iter().enumerate().filter(|(_, c)| c.changes_signature())
        {
            let old = module.func_type(func as u32);
            let (params, results) =
                (callee.kept_params(&old.params), callee.kept_results(&old.results).to_vec());
            module.funcs[func].ty = module.intern_func_type(&params, &results);
        }
        module.order[IndexKind::Func].retain(|&func| self.role(func as usize) != Role::Absorbed);
    }
}

impl Callee {
    #[inline]
    pub fn is_inlined(&self, in_loop: bool) -> bool {
        self.inline == Inline::Always || (self.inline == Inline::InLoops && in_loop)
    }

    /// Those of `items`, one for each old parameter, whose parameter stays.
    pub fn kept_params<T: Copy>(&self, items: &[T]) -> Vec<T> {
        let kept = items.iter().enumerate().filter(|&(i, _)| self.param(i).is_kept());
        kept.map(|(_, &item)| item).collect()
    }

    /// Those of `items`, one for each old result, whose result stays.
    #[inline]
    pub fn kept_results<'a, T>(&self, items: &'a [T]) -> &'a [T] {
        if self.result.is_kept() { items } else { &[] }
    }
}
