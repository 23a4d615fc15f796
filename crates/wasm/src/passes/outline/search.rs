//! Finds the sets of regions that have the same shape, by partition refinement.
//!
//! The shortest regions are grouped by hash. Each group then grows, and splits where its members
//! come to differ, until they stand alone. This walks a suffix trie without building it.

use super::Site;
use super::cost;
use super::cursor::Cursor;
use super::flow::Locals;
use super::listing::{Listing, Survey};
use super::seeds::{self, Seed};
use super::token::Kind;
use rayon::prelude::*;
use std::ops::Range;

/// At least this many regions grow in step.
const BATCH_SIZE: usize = 128;

/// The tokens of this many regions are fetched together.
pub(super) const PREFETCHED: usize = 32;

/// The most tokens in a region that lies inside a longer repeat.
const SHORT_LEN: u32 = 64;

/// Regions that one helper could probably replace.
pub(super) struct Candidate {
    /// In order and without overlap, each with its toll.
    pub sites: Vec<(Site, i32)>,
    /// The number of tokens in each.
    pub len: u32,
    /// Whether they take a value from the stack, and whether they leave one.
    pub takes_operand: bool,
    pub leaves_result: bool,
    /// An estimate of the bytes that all the calls save, and of those that the helper takes.
    pub saved: i32,
    pub spent: i32,
}

/// The candidates, in an order that depends only on the code.
pub(super) fn candidates(survey: &mut Survey, max_results: u32) -> Vec<Candidate> {
    let (listings, runs) = (&survey.listings[..], &survey.runs[..]);
    let new = || {
        let (found, cursors, fit) = Default::default();
        Search { listings, runs, max_results, found, cursors, fit }
    };
    let sets = seeds::repeats(&mut survey.seeds);
    let (mut batches, mut start, mut seeds) = (Vec::new(), 0, 0);
    for (end, set) in (1..).zip(&sets) {
        seeds += set.len();
        if seeds >= BATCH_SIZE || end == sets.len() {
            batches.push(&sets[start..end]);
            (start, seeds) = (end, 0);
        }
    }
    let searches = batches.into_par_iter().with_max_len(8).fold(new, |mut search, batch| {
        search.refine(batch);
        search
    });
    searches.flat_map_iter(|search| search.found).collect()
}

struct Search<'a> {
    listings: &'a [Listing],
    runs: &'a [f32],
    max_results: u32,
    found: Vec<Candidate>,
    cursors: Vec<Cursor>,
    fit: Vec<Fit>,
}

/// A region that may become a call.
#[derive(Clone, Copy)]
struct Fit {
    constants: [u16; 2],
    site: Site,
    sketch: u64,
    size: i32,
    /// The bytes that the call saves if no constant is passed.
    saved: i32,
    toll: i32,
}

impl Search<'_> {
    /// Grows several sets of seeds a step at a time, so that their cache misses overlap.
    fn refine(&mut self, sets: &[&[Seed]]) {
        let mut cursors = std::mem::take(&mut self.cursors);
        let mut groups = self.plant(sets, &mut cursors);
        let (mut alive, mut keys, mut sorted) = (Vec::new(), Vec::new(), Vec::new());
        while !groups.is_empty() {
            alive.clear();
            for some in cursors.chunks_mut(PREFETCHED) {
                self.prefetch(some);
                let advance = |it: &mut Cursor| it.advance(&self.listings[it.site.body as usize]);
                alive.extend(some.iter_mut().map(advance));
            }
            let mut kept = 0;
            for range in std::mem::take(&mut groups) {
                // A group is in the order of the code, and so is each that it splits into.
                let key = |i: usize| (cursors[i].shape_and_len(), i as u32);
                keys.clear();
                keys.extend(range.filter(|&i| alive[i]).map(key));
                keys.sort_unstable();
                sorted.clear();
                let start = kept;
                for same in keys.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1) {
                    let first = sorted.len();
                    without_overlaps(same.iter().map(|key| &cursors[key.1 as usize]), &mut sorted);
                    let group = &sorted[first..];
                    if group.len() > 1 {
                        self.propose(group);
                        if !self.is_inside_repeat(group) {
                            groups.push(start + first..start + sorted.len());
                            continue;
                        }
                    }
                    sorted.truncate(first);
                }
                kept += sorted.len();
                cursors[start..kept].copy_from_slice(&sorted);
            }
            cursors.truncate(kept);
        }
        self.cursors = cursors;
    }

    /// Makes a cursor of each seed, and gives the group of each set.
    fn plant(&self, sets: &[&[Seed]], cursors: &mut Vec<Cursor>) -> Vec<Range<usize>> {
        let cursor = |&Seed { site, weight, .. }: &Seed| {
            Cursor::new(site, cost::toll(weight, self.runs[site.body as usize]))
        };
        cursors.clear();
        let plant = |set: &&[Seed]| {
            cursors.extend(set.iter().map(cursor));
            cursors.len() - set.len()..cursors.len()
        };
        sets.iter().map(plant).collect()
    }

    /// Reads the next tokens of some regions, so that their cache misses overlap.
    fn prefetch(&self, cursors: &[Cursor]) {
        let touch = |all, cursor: &Cursor| {
            let tokens = &self.listings[cursor.site.body as usize].tokens;
            let at =
                |ahead: usize| tokens[(cursor.end as usize + ahead).min(tokens.len() - 1)].hash;
            let first_step = if cursor.len() == 0 { at(12) ^ at(16) } else { 0 };
            all ^ at(0) ^ at(4) ^ at(8) ^ first_step
        };
        std::hint::black_box(cursors.iter().fold(0, touch));
    }

    /// Every start inside a long repeat would walk to its end. So regions that all follow the same
    /// instruction stop short, but for one start in eight.
    fn is_inside_repeat(&self, group: &[Cursor]) -> bool {
        let before = |cursor: &Cursor| {
            &self.listings[cursor.site.body as usize].tokens[cursor.site.start as usize - 1]
        };
        let first = before(&group[0]);
        group[0].len() >= SHORT_LEN
            && !group[0].site.start.is_multiple_of(8)
            && matches!(first.kind, Kind::Plain | Kind::Call | Kind::Get | Kind::Set)
            && group[1..].iter().all(|cursor| before(cursor).hash == first.hash)
    }

    /// Records the candidates among regions of one shape.
    fn propose(&mut self, group: &[Cursor]) {
        // Most groups could not pay for a helper even if no value left it.
        let copies = group.len();
        let at_most =
            group.iter().map(|it| it.gain_at_most(copies).max(0)).fold(0, i32::saturating_add);
        let least = group.iter().map(|it| it.size as i32).min().unwrap_or(0) + group[0].overhead();
        if at_most - least < cost::MIN_GAIN {
            return;
        }
        let mut fit = std::mem::take(&mut self.fit);
        fit.clear();
        for some in group.chunks(PREFETCHED) {
            // Read apart from the tests on them, the live sets miss the cache together.
            let mut live = [0; PREFETCHED];
            for (live, cursor) in live.iter_mut().zip(some) {
                *live = self.listings[cursor.site.body as usize].live.before(cursor.end);
            }
            fit.extend(some.iter().zip(live).filter_map(|(it, live)| self.fit(it, live, copies)));
        }
        // Fewer regions may save more if they share their short constants, or all of them.
        if self.consider(&group[0], &fit) {
            fit.sort_unstable_by_key(|fit| (fit.constants, fit.site));
            for similar in fit.chunk_by(|a, b| a.constants[0] == b.constants[0]) {
                if similar.len() == fit.len() || self.consider(&group[0], similar) {
                    let same = similar.chunk_by(|a, b| a.constants == b.constants);
                    for same in same.filter(|same| same.len() < similar.len()) {
                        self.consider(&group[0], same);
                    }
                }
            }
        }
        self.fit = fit;
    }

    #[inline]
    fn fit(&self, cursor: &Cursor, live: Locals, copies: usize) -> Option<Fit> {
        let &Cursor { site, constants, sketch, .. } = cursor;
        let (size, toll) = (cursor.size as i32, cursor.toll(copies));
        let (results, receiving) = cursor.results(live);
        let saved = cursor.gain_at_most(copies) - receiving;
        let fit = Fit { constants, site, sketch, size, saved, toll };
        (results <= self.max_results && saved > 0).then_some(fit)
    }

    /// Records `regions` if they promise a gain. Returns whether their constants differ.
    fn consider(&mut self, shape: &Cursor, regions: &[Fit]) -> bool {
        let &[first, _, ..] = regions else { return false };
        let differences = regions.iter().fold(0, |all, fit| all | fit.sketch ^ first.sketch);
        let (mut passed, mut passing) = (0, 0);
        for (difference, constant) in
            differences.to_le_bytes().into_iter().zip(first.sketch.to_le_bytes())
        {
            passed += u32::from(difference != 0);
            passing += if difference != 0 { i32::from(constant & 7) } else { 0 };
        }
        let saved =
            regions.iter().fold(0i32, |sum, fit| sum.saturating_add((fit.saved - passing).max(0)));
        let spent = first.size + shape.overhead() + 2 * passed as i32 - passing;
        if saved - spent >= cost::MIN_GAIN && passed <= cost::MAX_CONSTANTS {
            let gainers = regions.iter().filter(|fit| fit.saved > passing);
            let mut sites: Vec<_> = gainers.map(|fit| (fit.site, fit.toll)).collect();
            sites.sort_unstable();
            let (len, takes_operand, leaves_result) =
                (shape.len(), shape.takes_operand, shape.height > 0);
            self.found.push(Candidate { sites, len, takes_operand, leaves_result, saved, spent });
        }
        passed > 0
    }
}

/// Appends the regions that overlap no earlier one. Besides being of no use, the others would make
/// periodic code quadratic.
fn without_overlaps<'a>(group: impl Iterator<Item = &'a Cursor>, out: &mut Vec<Cursor>) {
    let mut free = Site { body: 0, start: 0 };
    for cursor in group {
        if cursor.site >= free {
            free = Site { start: cursor.end, ..cursor.site };
            out.push(*cursor);
        }
    }
}
