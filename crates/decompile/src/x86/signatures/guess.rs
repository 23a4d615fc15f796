//! Decides what unknown code is passed, and what unknown callers are given.
//!
//! The traits of each register are carried between callers and callees. [`calls`] and [`results`]
//! then judge by them.

mod calls;
mod results;

use super::evidence::Evidence;
use super::traits::*;
use super::{Usage, include};
use crate::x86::Refusal;
use crate::x86::flow::Callee;
use crate::x86::frame::Lifted;
use crate::x86::registers::*;
use crate::x86::site::Site;
use phial_ir::{Inst, Table, Type, Value};
use rayon::prelude::*;

/// What is known of the registers at the ends of a function.
#[derive(Clone, Default)]
struct Ends {
    /// A bit for each slot in which some caller has junk, and each that some caller fills on purpose.
    unfilled: u32,
    filled: u32,
    /// The traits of its results, as it leaves them.
    results: [u8; RESULTS.len()],
}

struct Guesser<'a> {
    usage: &'a Usage<'a>,
    functions: &'a [Result<Lifted, Refusal>],
    evidence: Vec<Option<Evidence>>,
    ends: Vec<Ends>,
}

pub(super) fn guess(usage: &mut Usage<'_>, functions: &mut [Result<Lifted, Refusal>]) {
    let gather = |f: &Result<Lifted, _>| f.as_ref().ok().map(|f| Evidence::gather(usage, f));
    let evidence = functions.par_iter().map(gather).collect();
    let mut guesser =
        Guesser { usage, functions, evidence, ends: vec![Ends::default(); functions.len()] };
    // Junk never goes away, so no result may be judged before all the signs for it have arrived.
    guesser.spread();
    for ends in &mut guesser.ends {
        *ends = Ends {
            results: ends.results.map(|traits| traits & (GIVEN | UNSURE)),
            ..Ends::default()
        };
    }
    guesser.spread();
    let indices = || (0..functions.len()).into_par_iter();
    let mut calls: Vec<_> = indices().map(|index| guesser.calls(index)).collect();
    guesser.trust_formats(&mut calls);
    guesser.share_arities(&mut calls);
    let results: Vec<_> =
        indices().map(|index| (guesser.wanted(index), guesser.offered(index))).collect();
    let junk: Vec<_> = indices().map(|index| guesser.junk_results(index, &calls[index])).collect();
    for (function, picks) in functions.iter_mut().zip(junk) {
        let Ok(lifted) = function else { continue };
        picks.into_iter().for_each(|pick| lifted.f.replace(pick, Inst::number(Type::I64, 0), &[]));
    }
    let through_pointer = usage.nodes[usage.pointer()].used;
    for ((function, calls), (node, (wanted, offered))) in
        functions.iter_mut().zip(calls).zip(usage.nodes.iter_mut().zip(results))
    {
        include(&mut node.results, wanted);
        node.offered = offered;
        for result in (0..RESULTS.len()).filter(|&result| node.is_taken && offered[result] != 0) {
            node.used[result] |= through_pointer[result];
        }
        for call in calls {
            let Ok(lifted) = function else { continue };
            let site = &mut lifted.sites[call.site];
            (site.guessed, site.guessed_words) = (call.guessed, call.words);
            site.counts_vectors = call.counts_vectors;
            if let Some(typed) = call.formatted {
                (site.typed, site.is_exact) = (typed, true);
            }
        }
    }
}

impl Guesser<'_> {
    fn is_main(&self, index: usize) -> bool {
        self.usage.program.map.entries.main == Some(self.usage.program.functions[index])
    }

    /// Whether a function may have this result at all.
    fn is_plausible(&self, index: usize, result: usize) -> bool {
        let Some(evidence) = &self.evidence[index] else { return true };
        let traits = self.ends[index].results[result];
        match result {
            _ if traits & GIVEN != 0 || self.usage.nodes[index].results[result] != 0 => true,
            INTEGER => !evidence.gives[FLOAT],
            FLOAT => !evidence.gives[INTEGER] && !evidence.ends_with_vector && traits & IDLE == 0,
            _ => traits & UNSURE != 0,
        }
    }

    /// The traits of a function's result, as its callers get it.
    fn result(&self, index: usize, result: usize) -> u8 {
        let traits = if self.usage.is_lifted[index] {
            self.ends[index].results[result]
        } else {
            WIDE | UNSURE
        };
        traits & !(SPARE | IDLE) | if self.is_plausible(index, result) { 0 } else { JUNK }
    }

    /// The traits of a result of unknown code. What any call reads of an import shows its type.
    fn unknown_result(&self, site: &Site, result: usize) -> u8 {
        let used = self.usage.nodes[site.node].used;
        let divides = || {
            matches!(self.usage.program.map.import_name(site.callee), "ldiv" | "lldiv" | "imaxdiv")
        };
        let given =
            |results: [usize; 2]| if results.contains(&result) { WIDE | GIVEN } else { JUNK };
        match () {
            () if site.callee == Callee::Unknown => WIDE | UNSURE,
            () if used[SECOND_INTEGER] || divides() => given([INTEGER, SECOND_INTEGER]),
            () if used[SECOND_FLOAT] => given([FLOAT, SECOND_FLOAT]),
            () if used[INTEGER] && !used[FLOAT] && result >= FLOAT => JUNK,
            () => WIDE | UNSURE,
        }
    }

    /// A function with the traits of its values, as far as they are known by now.
    fn traits(&self, index: usize) -> Option<(&Lifted, &Evidence, Table<Value, u8>)> {
        let (lifted, evidence) =
            (self.functions[index].as_ref().ok()?, self.evidence[index].as_ref()?);
        let (node, ends) = (&self.usage.nodes[index], &self.ends[index]);
        let unfilled = match () {
            () if self.is_main(index) => !0b111,
            () if node.is_exported || node.is_taken => 0,
            () if node.callers.is_empty() => u32::MAX,
            () => ends.unfilled & !ends.filled,
        };
        let param = |slot: usize| match node.params[slot] {
            0 if slot < FLOATS.end && unfilled >> slot & 1 == 0 => IDLE,
            0 if slot < STACK => JUNK,
            _ => 0,
        };
        let result = |site: usize, result: usize| {
            let site = &lifted.sites[site];
            match site.prototype.and_then(|prototype| prototype.result) {
                Some(kind) if matches!(kind.ty(), Type::I32 | Type::F32) => WRITTEN,
                Some(_) => WIDE | WRITTEN,
                None if let Some(callee) = site.function() => self.result(callee, result),
                None => self.unknown_result(site, result),
            }
        };
        Some((lifted, evidence, evidence.traits.solve(param, result)))
    }

    /// What a function shows of its own results, and of the parameters of each function that it calls.
    fn show(&self, index: usize) -> Vec<(usize, Ends)> {
        let Some((lifted, evidence, traits)) = self.traits(index) else { return Vec::new() };
        let (f, mut own) = (&lifted.f, Ends::default());
        for &ret in &evidence.returns {
            for (result, found) in own.results.iter_mut().enumerate() {
                *found |=
                    traits[f.args(ret)[result]] | if evidence.gives[result] { GIVEN } else { 0 };
            }
        }
        let passed = evidence.calls.iter().copied().filter_map(|(call, site)| {
            let callee = lifted.sites[site].function()?;
            let (unfilled, filled) = sort_slots(&traits, f.args(call));
            Some((callee, Ends { unfilled, filled, ..Ends::default() }))
        });
        passed.chain([(index, own)]).collect()
    }

    /// Carries traits from callers to callees and back until none is new.
    fn spread(&mut self) {
        let mut dirty: Vec<usize> = (0..self.functions.len()).collect();
        while !dirty.is_empty() {
            let shown: Vec<_> = dirty.par_iter().flat_map_iter(|&index| self.show(index)).collect();
            dirty.clear();
            for (index, more) in shown {
                let ends = &mut self.ends[index];
                if more.unfilled & !ends.unfilled | more.filled & !ends.filled != 0 {
                    (ends.unfilled, ends.filled) =
                        (ends.unfilled | more.unfilled, ends.filled | more.filled);
                    dirty.push(index);
                }
                let results =
                    std::array::from_fn(|result| ends.results[result] | more.results[result]);
                if std::mem::replace(&mut ends.results, results) != results {
                    dirty.extend(&self.usage.nodes[index].callers);
                }
            }
            dirty.sort_unstable();
            dirty.dedup();
        }
    }
}

/// A bit for each register slot that may hold junk, and for each that was filled for nothing else.
fn sort_slots(traits: &Table<Value, u8>, args: &[Value]) -> (u32, u32) {
    let (mut junk, mut spare) = (0, 0);
    for (slot, &arg) in args[..FLOATS.end].iter().enumerate() {
        // The second result of an unknown function is too rare to count.
        let doubts = if slot == FLOATS.start { JUNK } else { JUNK | UNSURE };
        junk |= u32::from(traits[arg] & doubts != 0) << slot;
        spare |= u32::from(traits[arg] & SPARE != 0) << slot;
    }
    (junk, spare)
}
