//! Decides what unknown code is passed: the registers, in the ABI's order, up to the first that may
//! hold junk, and any that were filled for nothing else.

use super::{Guesser, sort_slots};
use crate::unit::Kind;
use crate::x86::emit::{mask, origin};
use crate::x86::flow::Callee;
use crate::x86::libc::Rest;
use crate::x86::registers::*;
use crate::x86::signatures::traits::*;
use crate::x86::site::{self, Site};
use phial_ir::{Op, Type, Value};
use std::cell::LazyCell;
use std::ops::Range;

/// What a call seems to pass.
pub(super) struct Call {
    pub site: usize,
    pub guessed: u32,
    pub words: usize,
    /// The slots that were filled for nothing else.
    spare: u32,
    /// The slots that another call of the same import shows it to take.
    pub sure: u32,
    pub counts_vectors: bool,
    /// What it passes if its callee is like `printf`.
    pub formatted: Option<Vec<(usize, Kind)>>,
}

fn slots(range: Range<usize>) -> u32 {
    (mask(range.len() as u32) << range.start) as u32
}

impl Guesser<'_> {
    fn site(&self, index: usize, call: &Call) -> &Site {
        &self.functions[index].as_ref().expect("only a lifted function has calls").sites[call.site]
    }

    /// What each call of a function passes, where nothing says so.
    pub(super) fn calls(&self, index: usize) -> Vec<Call> {
        let Some((lifted, evidence, traits)) = self.traits(index) else { return Vec::new() };
        let (usage, f) = (self.usage, &lifted.f);
        let homes = LazyCell::new(|| f.homes());
        let guess = |(call, index): (Value, usize)| {
            let (site, args) = (&lifted.sites[index], f.args(call));
            let (callee, prototype) = (site.node, site.prototype);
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
                let first = vec![Kind::Plain(Type::I64); named.integers];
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
        evidence.calls.iter().copied().filter_map(guess).collect()
    }

    /// An import that is not variadic takes at every call what any call fills on purpose.
    pub(super) fn share_arities(&self, calls: &mut [Vec<Call>]) {
        let import = |index: usize, call: &Call| {
            let site = self.site(index, call);
            (matches!(site.callee, Callee::Import(_)) && site.prototype.is_none())
                .then_some(site.node)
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
    pub(super) fn trust_formats(&self, calls: &mut [Vec<Call>]) {
        let (mut converts, mut differs) =
            (vec![false; self.ends.len()], vec![false; self.ends.len()]);
        let mut doubts = vec![0; self.ends.len()];
        for (index, call) in calls
            .iter_mut()
            .enumerate()
            .flat_map(|(i, calls)| calls.iter_mut().map(move |c| (i, c)))
        {
            let Some(typed) = &call.formatted else { continue };
            let site = self.site(index, call);
            let callee = site.node;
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
                let callee = self.site(index, call).node;
                call.formatted
                    .take_if(|_| !converts[callee] || differs[callee] || doubts[callee] >= 0);
            }
        }
    }
}
