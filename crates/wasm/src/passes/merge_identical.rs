//! Merges functions that are the same, counting calls to such functions as the same.
//!
//! ```text
//! (func $a call $b)  (func $c call $d)        (func $a call $b)
//! (func $b call $a)  (func $d call $c)        (func $b call $a)
//! ```
//!
//! Classes start from the bytes without their callees and split until they are stable, as in the
//! minimization of an automaton. A copy whose identity the host can see stays, and calls the original.

use super::grouping::{groups, repeated_hashes, repeats};
use crate::Options;
use crate::module::{Exposure, Items, Module};
use phial_ir::IndexKind;
use phial_ir::analysis::Groups;
use rayon::prelude::*;
use rustc_hash::FxHasher;
use std::hash::Hash;

/// How often refinement may look at the average call before it stops comparing.
const VISITS_PER_CALL: usize = 16;

pub(super) fn run(module: &mut Module<'_>, _: &Options) {
    let alike = alike(module);
    if alike.is_empty() {
        return;
    }
    let count = module.funcs.len();
    let mut partition = Partition { class: (0..count).collect(), sizes: vec![1; count] };
    alike.iter().for_each(|funcs| partition.separate(funcs));
    let mut funcs = alike.concat();
    funcs.sort_unstable();
    partition.refine(module, &funcs);

    let exposures = module.exposures();
    let is_identified = |func: u32| exposures[func as usize] == Exposure::Identified;
    let mut original: Vec<u32> = (0..count as u32).collect();
    for class in groups(funcs.iter().map(|&func| (partition.class[func as usize], func))) {
        let kept = class.iter().copied().find(|&func| is_identified(func)).unwrap_or(class[0]);
        class.iter().for_each(|&func| original[func as usize] = kept);
        if class.iter().any(|&func| module.no_inline.contains(&(func as usize))) {
            module.no_inline.insert(kept as usize);
        }
        if let Some(body) = module.funcs[kept as usize].body.as_mut().filter(|_| class.len() > 1) {
            body.code.forget_origins();
        }
    }
    if funcs.iter().all(|&func| original[func as usize] == func) {
        return;
    }
    module.redirect(IndexKind::Func, |r| {
        if r.is_call() { original[r.index as usize] } else { r.index }
    });
    let slots = module.elems.iter_mut().flat_map(|elem| match &mut elem.items {
        Items::Funcs(funcs) => funcs.as_mut_slice(),
        Items::Exprs(..) => &mut [],
    });
    for func in slots.chain(&mut module.start).filter(|func| !is_identified(**func)) {
        *func = original[*func as usize];
    }
    module.order[IndexKind::Func].retain(|&f| original[f as usize] == f || is_identified(f));
    for func in funcs.into_iter().filter(|&f| original[f as usize] != f && is_identified(f)) {
        if let Some(body) = &module.funcs[func as usize].body {
            let thunk = module.thunk(func, original[func as usize], &[]);
            if thunk.code.bytes.len() < body.code.bytes.len() {
                module.funcs[func as usize].body = Some(thunk);
            }
        }
    }
}

/// The sets of two or more functions that differ at most in their callees, or import one name.
fn alike(module: &Module<'_>) -> Vec<Vec<u32>> {
    let ty = |func: u32| module.funcs[func as usize].ty;
    let code = |func: u32| &module.body(func as usize).code;
    let written = module.written(IndexKind::Func);
    let imports =
        module.imports.iter().filter(|i| i.kind == IndexKind::Func && written[i.index as usize]);
    let mut sets = repeats(imports.map(|i| ((i.module, i.name, ty(i.index)), i.index)));

    // The bytes at each end and the gaps between the indices rule out most bodies.
    let outline = |func, hasher: &mut FxHasher| {
        let (code, mut end) = (code(func), 0);
        let head = code.refs.first().map_or(code.bytes.len(), |r| r.offset as usize);
        for r in &code.refs {
            let span = code.span(r);
            (span.start - end, if r.is_direct_call() { 0 } else { r.index }).hash(hasher);
            end = span.end;
        }
        (ty(func), &code.bytes[..head], &code.bytes[end.max(head)..]).hash(hasher);
    };
    let defined = module.defined(IndexKind::Func).filter(|func| !module.pinned.contains(func));
    let candidates = repeated_hashes(defined.map(|func| func as u32).collect(), outline);
    let without_callees =
        |func| code(func).renumbered(|r| if r.is_direct_call() { 0 } else { r.index });
    sets.par_extend(candidates.into_par_iter().flat_map_iter(|funcs| {
        repeats(funcs.into_iter().map(|func| ((ty(func), without_callees(func)), func)))
    }));
    sets
}

/// Functions in classes that may still be equal.
struct Partition {
    class: Vec<usize>,
    sizes: Vec<usize>,
}

impl Partition {
    /// Gives these functions a class of their own.
    fn separate(&mut self, funcs: &[u32]) {
        for &func in funcs {
            let old = std::mem::replace(&mut self.class[func as usize], self.sizes.len());
            self.sizes[old] -= 1;
        }
        self.sizes.push(funcs.len());
    }

    /// Splits the classes of `funcs` until the members of each call the same classes.
    fn refine(&mut self, module: &Module<'_>, funcs: &[u32]) {
        let callees = |func: u32| {
            let refs = module.funcs[func as usize].body.iter().flat_map(|body| &body.code.refs);
            refs.filter(|r| r.is_direct_call()).map(|r| r.index as usize)
        };
        let calls = funcs.iter().flat_map(|&func| callees(func).map(move |to| (to as u32, func)));
        let calls: Vec<_> = calls.collect();
        let callers = Groups::new(self.class.len(), &calls);
        let mut budget = 1 + VISITS_PER_CALL * calls.len();
        // A suspect calls a function that has just changed class, so it differs from all others.
        let mut suspects = funcs.to_vec();
        while !suspects.is_empty() {
            let mut splits = Vec::new();
            for members in groups(suspects.drain(..).map(|func| (self.class[func as usize], func)))
            {
                let is_whole = members.len() == self.sizes[self.class[members[0] as usize]];
                let mut signature = |func| {
                    if budget == 0 {
                        return Err(func);
                    }
                    let classes: Vec<usize> = callees(func).map(|f| self.class[f]).collect();
                    budget = budget.saturating_sub(classes.len());
                    Ok(classes)
                };
                let mut parts = groups(members.into_iter().map(|func| (signature(func), func)));
                if is_whole {
                    // The largest part keeps the class, so its callers need no second look.
                    parts.sort_by_key(Vec::len);
                    parts.pop();
                }
                splits.append(&mut parts);
            }
            splits.iter().for_each(|part| self.separate(part));
            suspects.extend(splits.iter().flatten().flat_map(|&func| callers.get(func)));
            suspects.retain(|&func| self.sizes[self.class[func as usize]] > 1);
            suspects.sort_unstable();
            suspects.dedup();
        }
    }
}
