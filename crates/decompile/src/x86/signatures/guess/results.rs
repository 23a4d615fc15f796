//! Decides what unknown callers are given. A function gives what it computes for nothing else; if it
//! has no such thing, it gives whatever it ends with, since one result too many does no harm.

use super::Guesser;
use super::calls::Call;
use crate::x86::emit::mask;
use crate::x86::registers::*;
use crate::x86::signatures::Results;
use crate::x86::signatures::traits::*;
use phial_ir::analysis::lanes;
use phial_ir::{Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

impl Guesser<'_> {
    /// The results that callers outside the file are given.
    pub(super) fn wanted(&self, index: usize) -> Results {
        let (usage, node) = (self.usage, &self.usage.nodes[index]);
        let mut wanted = Results::default();
        let Some(evidence) = &self.evidence[index] else { return wanted };
        if self.is_main(index) {
            wanted[INTEGER] = mask(32);
            return wanted;
        }
        let is_public = node.is_exported || node.is_taken && usage.is_open;
        let is_used = node.results.iter().any(|&bits| bits != 0);
        for (result, wanted) in wanted.iter_mut().enumerate() {
            let (traits, gives) = (self.result(index, result), evidence.gives[result]);
            let has_value = traits & JUNK == 0 || gives;
            let is_first = result == INTEGER || result == FLOAT;
            let is_wanted = match result {
                INTEGER if node.is_exported || node.is_taken => has_value,
                FLOAT if is_public => {
                    has_value && (traits & UNSURE == 0 || usage.is_open && !is_used)
                }
                _ if is_used && is_first || traits & JUNK != 0 => false,
                INTEGER => gives && !evidence.gives[FLOAT],
                FLOAT => gives,
                _ => {
                    is_public
                        && traits & GIVEN != 0
                        && (result == SECOND_INTEGER) != (self.result(index, FLOAT) & GIVEN != 0)
                }
            };
            *wanted = mask(match result {
                _ if !is_wanted => 0,
                INTEGER if traits & BYTE != 0 => 8,
                INTEGER if traits & WIDE == 0 => 32,
                FLOAT if evidence.ends_with_single => 32,
                _ => 64,
            });
        }
        wanted
    }

    /// The results that a call through a pointer may get from a function.
    pub(super) fn offered(&self, index: usize) -> Results {
        let (usage, mut offered) = (self.usage, Results::default());
        let Some(evidence) = self.evidence[index].as_ref().filter(|_| !self.is_main(index)) else {
            return offered;
        };
        let pointer = &usage.nodes[usage.pointer()];
        let traits = self.ends[index].results;
        let has = |result: usize, bits: u8| traits[result] & bits != 0;
        let is_filled = |result: usize| !has(result, JUNK) || evidence.gives[result];
        let is_given = |result: usize| has(result, GIVEN) && is_filled(result);
        // What it computes only to return says which class of registers is its result's.
        let offers = |first: usize, other: usize| {
            let may_mix = usage.has_mixed_results
                && !is_given(other + 1)
                && (has(first, WRITTEN) || !pointer.used[other + 1]);
            is_filled(first)
                && (is_given(first)
                    || is_given(first + 1)
                    || may_mix
                    || !is_given(other) && !is_given(other + 1))
        };
        let (integers, floats) = (offers(INTEGER, FLOAT), offers(FLOAT, INTEGER));
        for (first, other, offers, has_rival) in
            [(INTEGER, FLOAT, integers, floats), (FLOAT, INTEGER, floats, integers)]
        {
            let is_crowded =
                has_rival && pointer.used[other] && (is_given(other) || !has(first + 1, WRITTEN));
            let has_second = offers && is_filled(first + 1) && (is_given(first + 1) || !is_crowded);
            (offered[first], offered[first + 1]) =
                (mask(64 * u32::from(offers)), mask(64 * u32::from(has_second)));
        }
        offered[HIGH_RESULT] = if is_filled(HIGH_RESULT) { offered[FLOAT] } else { 0 };
        offered
    }

    /// The results of a function's calls that hold junk, and that only a guess could come to want.
    /// One such wish would spread to every function that leaves the register alone.
    pub(super) fn junk_results(&self, index: usize, calls: &[Call]) -> Vec<Value> {
        let Some((lifted, evidence, traits)) = self.traits(index) else { return Vec::new() };
        let (f, pointer) = (&lifted.f, &self.usage.nodes[self.usage.pointer()]);
        let sure: FxHashMap<usize, u32> = calls.iter().map(|call| (call.site, call.sure)).collect();
        let passed: FxHashSet<Value> = evidence
            .calls
            .iter()
            .copied()
            .flat_map(|(call, site)| {
                lanes(sure.get(&site).copied().unwrap_or(0).into())
                    .map(move |slot| f.args(call)[slot])
            })
            .collect();
        let is_junk = |&pick: &Value| {
            let (result, site) =
                (f[pick].imm as usize, &lifted.sites[f[f.args(pick)[0]].second_index() as usize]);
            let is_read =
                self.usage.nodes[site.node].results[result] | pointer.results[result] != 0;
            let is_void = traits[pick] & (JUNK | GIVEN) == JUNK
                || result != FLOAT && traits[pick] & UNSURE != 0;
            result != INTEGER
                && !is_read
                && is_void
                && !evidence.is_used[pick]
                && !(passed.contains(&pick) && traits[pick] & JUNK == 0)
        };
        let insts = f.blocks().flat_map(|block| &f[block].insts).copied();
        insts.filter(|&value| f[value].op == Op::Pick).filter(is_junk).collect()
    }
}
