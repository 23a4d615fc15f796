//! Counts the words that calls pass on the stack.
//!
//! A callee mostly says so itself, by what it reads. One that is unknown, or that lets the address
//! of an argument escape, gets what its caller stored at the bottom of the frame and never read.

use super::{Escape, Lifted, Reach, Survey, is_store};
use crate::query::positions;
use crate::x86::Refusal;
use crate::x86::emit::is_discard;
use crate::x86::flow::Callee;
use crate::x86::program::Program;
use crate::x86::registers::CHAIN;
use crate::x86::site::Site;
use phial_ir::analysis::spread_to_callers;
use phial_ir::{Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;

/// A function that takes more is refused.
const MAX_WORDS: usize = 1024;

/// How many words in a row an argument may leave unwritten, as padding.
const MAX_HOLE: i64 = 3;

fn words(bytes: Range<i64>) -> impl Iterator<Item = i64> {
    (bytes.start.div_euclid(8)..(bytes.end + 7).div_euclid(8)).take(MAX_WORDS)
}

/// Sets the `words` and `most_words` of each site.
pub(super) fn guess_words(program: &Program<'_>, lifted: &mut Lifted, survey: &Survey) {
    let f = &lifted.f;
    let values = f.blocks().flat_map(|block| &f[block].insts);

    let discarded: FxHashSet<Value> =
        values.filter(|&&v| is_discard(f, v)).map(|&v| f.args(v)[0]).collect();
    let (mut writes, mut read, mut escaped) =
        (FxHashMap::default(), FxHashSet::default(), FxHashSet::default());
    for (access, bytes) in &survey.accesses {
        if is_store(f, *access) {
            writes.insert(*access, bytes.clone());
        } else if !discarded.contains(access) {
            read.extend(words(bytes.clone()));
        }
    }
    let bases: FxHashSet<Value> = writes.keys().map(|&store| f.args(store)[0]).collect();
    let is_base = |escape: &Escape| {
        let pointer = f.args(escape.user)[escape.operand];
        f[pointer].op == Op::Copy && bases.contains(&pointer)
    };
    for escape in &survey.escapes {
        match escape.reach {
            Reach::Bytes(size, true) => {
                _ = writes.insert(escape.user, escape.offset..escape.offset + size)
            }
            // A register that the stores went through may still hold their address at the call.
            _ if Site::of(f, escape.user).is_some()
                && (escape.operand == CHAIN || is_base(escape)) => {}
            _ => drop(escaped.insert(escape.offset.div_euclid(8))),
        }
    }
    let written: FxHashSet<i64> = writes.values().cloned().flat_map(words).collect();
    let resting = survey.resting(&lifted.sites).unwrap_or(0) / 8;
    let places = LazyCell::new(|| (f.homes(), positions(f)));
    for (call, index) in Site::all(f) {
        let (site, Some(bottom)) = (&lifted.sites[index], survey.call_offsets[index]) else {
            continue;
        };
        let (bottom, is_tail) = (bottom.div_euclid(8), site.is_tail);
        lifted.sites[index].room = if is_tail { MAX_WORDS } else { (-1 - bottom).max(0) as usize };
        let site = &lifted.sites[index];
        if site.is_exact || !(bottom..=bottom + MAX_HOLE).any(|word| written.contains(&word)) {
            continue;
        }
        // What was written since the last call, on any path.
        let (mut fresh, mut seen, mut pending) = (
            BTreeSet::new(),
            FxHashSet::default(),
            vec![(places.0[call], places.1[call] as usize)],
        );
        while let Some((block, end)) = pending.pop().filter(|_| seen.len() < 256) {
            let is_open = f[block].insts[..end].iter().rev().all(|&value| {
                fresh.extend(writes.get(&value).cloned().into_iter().flat_map(words));
                let name = |site: usize| program.map.import_name(lifted.sites[site].callee);
                Site::of(f, value)
                    .is_none_or(|site| matches!(name(site), "memcpy" | "memmove" | "memset"))
            });
            let preds = f.preds(block).iter().filter(|edge| is_open && seen.insert(edge.block));
            pending.extend(preds.map(|edge| (edge.block, f[edge.block].insts.len())));
        }
        let limit = if is_tail { i64::MAX } else { lifted.top / 8 };
        let count = |stops: &dyn Fn(i64) -> bool| {
            let mut end = bottom;
            for &word in fresh.range(bottom..).take_while(|&&word| word < limit) {
                if word - end > MAX_HOLE
                    || (end..=word).any(|w| !is_tail && w >= resting && stops(w))
                {
                    break;
                }
                end = word + 1;
            }
            (end - bottom) as usize
        };
        let has_start = fresh.contains(&bottom) || bottom < resting;
        let site = &mut lifted.sites[index];
        site.most_words = count(&|word| read.contains(&word));
        site.words = count(&|word| !has_start || read.contains(&word) || escaped.contains(&word));
    }
}

impl Lifted {
    /// Whether a pointer may reach arguments that no instruction names.
    pub(super) fn is_open_ended(&self) -> bool {
        self.named.is_none() && self.highest_escape >= self.top.min(-16)
    }
}

/// Settles the `words` of every function and site.
pub(super) fn count_words(program: &Program<'_>, functions: &mut [Result<Lifted, Refusal>]) {
    // The least that any call seems to pass to each function, and the most that any may.
    let (mut offered, mut through_pointer) = (vec![None::<(usize, usize)>; functions.len()], 0);
    for tails in [false, true] {
        let known = offered.clone();
        for (caller, lifted) in functions.iter().enumerate() {
            for site in
                lifted.iter().flat_map(|lifted| &lifted.sites).filter(|site| site.is_tail == tails)
            {
                let own = known[caller].filter(|_| tails).unwrap_or_default();
                let here = (site.words.max(own.0), site.most_words.max(own.1));
                match site.callee {
                    Callee::Local(_) if known[site.node].is_none() => {
                        let (words, most) = offered[site.node].get_or_insert(here);
                        (*words, *most) = (here.0.min(*words), here.1.max(*most));
                    }
                    Callee::Unknown if !tails => through_pointer = site.words.max(through_pointer),
                    _ => {}
                }
            }
        }
    }
    for (function, offered) in functions.iter_mut().zip(&offered) {
        if let Ok(lifted) = function
            && lifted.is_open_ended()
            && lifted.highest_escape >= 0
            && offered.is_none()
            && let Err(refusal) = super::variadic::reach_arguments(program, lifted)
        {
            *function = Err(refusal);
        }
    }
    // The function whose own count decides what a site passes.
    let is_fixed: Vec<bool> =
        functions.iter().map(|f| f.as_ref().is_ok_and(|f| f.named.is_none())).collect();
    let decider = |site: &Site| site.function().filter(|&index| is_fixed[index]);
    let mut counts = vec![0; functions.len()];
    for (index, function) in functions.iter_mut().enumerate() {
        let Ok(lifted) = function else { continue };
        let tails = || lifted.sites.iter().filter(|site| site.is_tail);
        let passes_on =
            lifted.named.is_none() && tails().any(|site| !site.is_exact && decider(site).is_none());
        let is_taken = program.map.entries.taken.contains(&lifted.entry);
        let outside = match offered[index] {
            Some((_, most)) if lifted.is_open_ended() => most,
            Some((words, _)) if passes_on => words,
            None if passes_on && is_taken => through_pointer,
            _ => 0,
        };
        counts[index] = tails().map(Site::typed_words).fold(lifted.words.max(outside), usize::max);
        if lifted.is_open_ended()
            && lifted.highest_escape > 8 * counts[index] as i64 - i64::from(counts[index] == 0)
        {
            *function = lifted.refuse("it points past the arguments that its callers pass");
        } else if counts[index] > MAX_WORDS {
            *function = lifted.refuse("it takes over 8 KiB of arguments");
        }
    }
    let jumps = functions.iter().enumerate().flat_map(|(index, lifted)| {
        let tails = lifted.iter().flat_map(|lifted| &lifted.sites).filter(|site| site.is_tail);
        tails.filter_map(decider).map(move |callee| (index, callee))
    });
    spread_to_callers(&mut counts, jumps, usize::max);
    let own = |f: &Result<Lifted, _>| f.as_ref().map_or(0, |lifted| lifted.words);
    let sure: Vec<usize> = functions.iter().map(own).collect();
    for (index, lifted) in functions.iter_mut().enumerate() {
        let Ok(lifted) = lifted else { continue };
        lifted.words = counts[index];
        for site in &mut lifted.sites {
            let typed = site.typed_words();
            (site.words, site.sure_words) = match decider(site) {
                Some(callee) => {
                    (counts[callee].min(site.room).min(MAX_WORDS), sure[callee].min(site.room))
                }
                None if site.is_exact => (typed, typed),
                None if site.is_tail => (lifted.words, 0),
                None => (site.words.max(typed), 0),
            };
        }
    }
}
