//! Decides what unknown code is passed, and what unknown callers are given.
//!
//! A call passes the registers, in the ABI's order, up to the first that may hold junk, and any that
//! were filled for nothing else. A function gives what it computes for nothing else; if it has no
//! such thing, it gives whatever it ends with, since one result too many does no harm.

use super::evidence::{Evidence, trait_::*};
use super::{Usage, include};
use crate::x86::Refusal;
use crate::x86::emit::{mask, origin};
use crate::x86::flow::Callee;
use crate::x86::frame::Lifted;
use crate::x86::libc::Rest;
use crate::x86::registers::{CHAIN, FLOATS, HIGH_HALVES, INTEGERS, RESULTS, STACK, VECTOR_COUNT};
use crate::x86::site::{self, Site};
use phial_ir::analysis::lanes;
use phial_ir::{Inst, Op, Table, Type, Value};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// The positions in [`RESULTS`].
const INTEGER: usize = 0;
const SECOND_INTEGER: usize = 1;
const FLOAT: usize = 2;
const SECOND_FLOAT: usize = 3;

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
    let results: Vec<_> = indices().map(|index| guesser.results(index)).collect();
    let junk: Vec<_> = indices().map(|index| guesser.junk_results(index, &calls[index])).collect();
    for (function, picks) in functions.iter_mut().zip(junk) {
        let Ok(lifted) = function else { continue };
        picks.into_iter().for_each(|pick| lifted.f.replace(pick, Inst::number(Type::I64, 0), &[]));
    }
    let through_pointer = usage.nodes[usage.node(Callee::Unknown)].used;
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

/// What a call seems to pass.
struct Call {
    site: usize,
    guessed: u32,
    words: usize,
    /// The slots that were filled for nothing else.
    spare: u32,
    /// The slots that another call of the same import shows it to take.
    sure: u32,
    counts_vectors: bool,
    /// What it passes if its callee is like `printf`.
    formatted: Option<Vec<(usize, crate::unit::Kind)>>,
}

fn slots(range: Range<usize>) -> u32 {
    (mask(range.len() as u32) << range.start) as u32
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
    fn unknown_result(&self, callee: Callee, result: usize) -> u8 {
        let mut used = self.usage.nodes[self.usage.node(callee)].used;
        used[SECOND_INTEGER] |=
            matches!(self.usage.program.map.import_name(callee), "ldiv" | "lldiv" | "imaxdiv");
        let is_float = result >= FLOAT;
        match () {
            () if callee == Callee::Unknown => WIDE | UNSURE,
            () if used[SECOND_INTEGER] => {
                if is_float {
                    JUNK
                } else {
                    WIDE | GIVEN
                }
            }
            () if used[SECOND_FLOAT] => {
                if is_float && result <= SECOND_FLOAT {
                    WIDE | GIVEN
                } else {
                    JUNK
                }
            }
            () if used[INTEGER] && !used[FLOAT] && is_float => JUNK,
            () => WIDE | UNSURE,
        }
    }

    /// The results of a function's calls that hold junk, and that only a guess could come to want.
    /// One such wish would spread to every function that leaves the register alone.
    fn junk_results(&self, index: usize, calls: &[Call]) -> Vec<Value> {
        let (Some((lifted, traits)), Some(evidence)) = (self.traits(index), &self.evidence[index])
        else {
            return Vec::new();
        };
        let (f, pointer) = (&lifted.f, &self.usage.nodes[self.usage.node(Callee::Unknown)]);
        let sure: FxHashMap<usize, u32> = calls.iter().map(|call| (call.site, call.sure)).collect();
        let passed: FxHashSet<Value> = Site::all(f)
            .flat_map(|(call, site)| {
                lanes(sure.get(&site).copied().unwrap_or(0).into())
                    .map(move |slot| f.args(call)[slot])
            })
            .collect();
        let is_junk = |&pick: &Value| {
            let (result, site) =
                (f[pick].imm as usize, &lifted.sites[f[f.args(pick)[0]].second_index() as usize]);
            let is_read = self.usage.nodes[self.usage.node(site.callee)].results[result]
                | pointer.results[result]
                != 0;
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

    fn traits(&self, index: usize) -> Option<(&Lifted, Table<Value, u8>)> {
        let (usage, lifted) = (self.usage, self.functions[index].as_ref().ok()?);
        let (node, ends) = (&usage.nodes[index], &self.ends[index]);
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
        let result = |site: usize, result: usize| match lifted.sites[site].callee {
            Callee::Local(address) => self.result(usage.program.index(address), result),
            callee => match usage.program.map.prototype(callee).and_then(|p| p.result) {
                Some(kind) if kind.ty() == Type::I32 || kind.ty() == Type::F32 => WRITTEN,
                Some(_) => WIDE | WRITTEN,
                None => self.unknown_result(callee, result),
            },
        };
        Some((lifted, self.evidence[index].as_ref()?.traits(&lifted.f, param, result)))
    }

    /// What a function shows of its own results, and of the parameters of each function that it calls.
    fn show(&self, index: usize) -> Vec<(usize, Ends)> {
        let (Some((lifted, traits)), Some(evidence)) = (self.traits(index), &self.evidence[index])
        else {
            return Vec::new();
        };
        let (f, mut own) = (&lifted.f, Ends::default());
        for ret in
            f.blocks().map(|block| f.terminator(block)).filter(|&end| f[end].op == Op::Return)
        {
            for (result, found) in own.results.iter_mut().enumerate() {
                *found |=
                    traits[f.args(ret)[result]] | if evidence.gives[result] { GIVEN } else { 0 };
            }
        }
        let passed = Site::all(f).filter_map(|(call, site)| {
            let Callee::Local(address) = lifted.sites[site].callee else { return None };
            let (unfilled, filled) = sort_slots(&traits, f.args(call));
            Some((self.usage.program.index(address), Ends { unfilled, filled, ..Ends::default() }))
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

    fn calls(&self, index: usize) -> Vec<Call> {
        let Some((lifted, traits)) = self.traits(index) else { return Vec::new() };
        let (usage, f, homes) = (self.usage, &lifted.f, lifted.f.homes());
        let guess = |(call, index): (Value, usize)| {
            let (site, args) = (&lifted.sites[index], f.args(call));
            let (callee, prototype) =
                (usage.node(site.callee), usage.program.map.prototype(site.callee));
            let named = usage.named.get(callee).copied().flatten();
            if site.is_exact || usage.speaks_for(callee, CHAIN) {
                return None;
            }
            let (mut junk, spare) = sort_slots(&traits, args);
            // The register that holds the target is an argument only if another follows it.
            let is_last = |&slot: &usize| slot + 1 == INTEGERS.end || junk >> (slot + 1) & 1 != 0;
            junk |= site.target_slot.filter(is_last).map_or(0, |slot| 1 << slot);
            let known = (0..CHAIN)
                .filter(|&slot| site.kind(slot).is_some() || usage.speaks_for(callee, slot));
            let known = known.fold(0, |all, slot| all | 1 << slot);
            let run = |class: Range<usize>| {
                let wanted = class.clone().rfind(|slot| (spare | known) >> slot & 1 != 0);
                let mut rest = wanted.map_or(class.start, |slot| slot + 1)..class.end;
                slots(class.start..rest.find(|slot| junk >> slot & 1 != 0).unwrap_or(class.end))
            };
            let count = args[VECTOR_COUNT];
            let is_variadic = named.is_some_and(|named| !named.is_imitated) || prototype.is_some();
            let is_meant = is_variadic || traits[count] & SPARE != 0 && homes[count] == homes[call];
            let counts_by_path = f[count].op == Op::Phi
                && f.args(count).iter().any(|&c| f.number(c).is_some_and(|c| (1..=8).contains(&c)));
            let count = f.number(origin(f, count)).filter(|&count| is_meant && count <= 8);
            let floats = match count {
                Some(count) => slots(FLOATS.start..FLOATS.start + count as usize),
                // gcc does not clear a register that it has just found to be zero.
                None if is_variadic && spare & slots(FLOATS) == 0 && !counts_by_path => 0,
                None => run(FLOATS),
            };
            let mut guessed = run(INTEGERS) | floats;
            if prototype.is_some_and(|prototype| prototype.rest == Rest::One) {
                guessed &= 1 << site.typed.len();
            } else if site.callee == Callee::Unknown && !usage.is_open && count.is_none() {
                guessed |= floats << (HIGH_HALVES.start - FLOATS.start);
            }
            let formatted = named.filter(|named| named.floats == 0).and_then(|named| {
                let rest = site::format(
                    usage.program,
                    f,
                    &lifted.sites,
                    args[named.integers - 1],
                    Rest::Print,
                )?;
                let first = vec![crate::unit::Kind::Plain(Type::I64); named.integers];
                Some(Site::assign(&[first, rest].concat()).split_off(named.integers))
            });
            // Pushing any register is a short way to keep the stack aligned.
            let is_padding = |&word: &Value| traits[word] & JUNK != 0 && f[word].op != Op::Copy;
            let pads = site.words % 2 == 0
                && args[STACK..].last().is_some_and(is_padding)
                && !site.is_tail;
            Some(Call {
                site: index,
                guessed,
                words: site.words - usize::from(pads),
                spare: spare & !known,
                sure: 0,
                counts_vectors: count.is_some(),
                formatted,
            })
        };
        Site::all(f).filter_map(guess).collect()
    }

    /// An import that is not variadic takes at every call what any call fills on purpose.
    fn share_arities(&self, calls: &mut [Vec<Call>]) {
        let import = |index: usize, call: &Call| {
            let callee = self.functions[index].as_ref().ok()?.sites[call.site].callee;
            let is_unknown = self.usage.program.map.prototype(callee).is_none();
            (matches!(callee, Callee::Import(_)) && is_unknown).then(|| self.usage.node(callee))
        };
        let mut filled = vec![Some(0); self.usage.nodes.len()];
        for (index, calls) in calls.iter().enumerate() {
            for (call, import) in calls.iter().filter_map(|call| Some((call, import(index, call)?)))
            {
                filled[import] =
                    filled[import].filter(|_| !call.counts_vectors).map(|all| all | call.spare);
            }
        }
        for (index, calls) in calls.iter_mut().enumerate() {
            for call in calls {
                call.sure = import(index, call).and_then(|import| filled[import]).unwrap_or(0);
                call.guessed |= call.sure;
            }
        }
    }

    /// A variadic function of the file is like `printf` if every constant format finds its
    /// arguments, some format has one, and most calls pass nothing else on purpose.
    fn trust_formats(&self, calls: &mut [Vec<Call>]) {
        let site = |index: usize, call: &Call| {
            self.functions[index].iter().map(|f| &f.sites[call.site]).next()
        };
        let (mut converts, mut differs) =
            (vec![false; self.ends.len()], vec![false; self.ends.len()]);
        let mut doubts = vec![0; self.ends.len()];
        for (index, call) in calls
            .iter_mut()
            .enumerate()
            .flat_map(|(i, calls)| calls.iter_mut().map(move |c| (i, c)))
        {
            let (Some(typed), Some(site)) = (&call.formatted, site(index, call)) else { continue };
            let callee = self.usage.node(site.callee);
            let registers = typed
                .iter()
                .filter(|typed| typed.0 < CHAIN)
                .fold(0, |all, typed| all | 1 << typed.0);
            let words = typed.len() - u32::count_ones(registers) as usize;
            converts[callee] |= !typed.is_empty();
            let unexplained = call.spare & slots(INTEGERS) | call.guessed & slots(FLOATS);
            differs[callee] |= registers & !call.guessed != 0 || words > site.words;
            // Such a call keeps its guess.
            if unexplained & !registers != 0 || words + 1 < site.words {
                doubts[callee] += 1;
                call.formatted = None;
            } else {
                doubts[callee] -= 1;
            }
        }
        for (index, calls) in calls.iter_mut().enumerate() {
            for call in calls {
                let callee = site(index, call).map(|site| self.usage.node(site.callee));
                call.formatted.take_if(|_| {
                    callee.is_none_or(|callee| {
                        !converts[callee] || differs[callee] || doubts[callee] >= 0
                    })
                });
            }
        }
    }

    /// The results that callers outside the file are given, and those that a pointer's callers may be.
    fn results(&self, index: usize) -> (super::Results, super::Results) {
        let (usage, node) = (self.usage, &self.usage.nodes[index]);
        let (mut wanted, mut offered) = (super::Results::default(), super::Results::default());
        let Some(evidence) = &self.evidence[index] else { return (wanted, offered) };
        if self.is_main(index) {
            wanted[INTEGER] = mask(32);
            return (wanted, offered);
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
        let pointer = &usage.nodes[usage.node(Callee::Unknown)];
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
        offered[RESULTS.len() - 1] = if is_filled(RESULTS.len() - 1) { offered[FLOAT] } else { 0 };
        (wanted, offered)
    }
}

/// A bit for each register slot that may hold junk, and for each that was filled for nothing else.
fn sort_slots(traits: &Table<Value, u8>, args: &[Value]) -> (u32, u32) {
    let with = |bits: &dyn Fn(usize) -> u8| {
        (0..FLOATS.end)
            .filter(|&slot| traits[args[slot]] & bits(slot) != 0)
            .fold(0, |all, slot| all | 1 << slot)
    };
    // The second result of an unknown function is too rare to count.
    (with(&|slot| if slot == FLOATS.start { JUNK } else { JUNK | UNSURE }), with(&|_| SPARE))
}
