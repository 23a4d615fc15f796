//! Finds the sets of regions that have the same shape, by partition refinement.
//!
//! The shortest regions are grouped by hash. Each group then grows, and splits where its members
//! come to differ, until they stand alone. This walks a suffix trie without building it.

use super::Site;
use super::cost;
use super::cursor::Cursor;
use super::listing::{Kind, Listing};
use super::seeds::{Seed, seeds};
use rayon::prelude::*;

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

/// The candidates, in an order that depends only on the code. `runs` is the frequency of each function.
pub(super) fn candidates(listings: &[Listing], runs: &[f32], max_results: u32) -> Vec<Candidate> {
    let seeds_of =
        |(body, listing): (usize, &Listing)| seeds(body as u32, listing, runs[listing.func]);
    let mut seeds: Vec<_> = listings.par_iter().enumerate().flat_map_iter(seeds_of).collect();
    seeds.par_sort_unstable_by_key(|seed| seed.hash);
    let groups = seeds.par_chunk_by(|a, b| a.hash == b.hash).filter(|group| group.len() > 1);
    let new = || Search {
        listings,
        max_results,
        found: Vec::new(),
        cursors: Vec::new(),
        fit: Vec::new(),
    };
    let searches = groups.fold(new, |mut search, group| {
        search.refine(group);
        search
    });
    searches.flat_map_iter(|search| search.found).collect()
}

struct Search<'a> {
    listings: &'a [Listing],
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
    fn refine(&mut self, seeds: &[Seed]) {
        let listings = self.listings;
        let mut cursors = std::mem::take(&mut self.cursors);
        cursors.clear();
        cursors.extend(seeds.iter().map(|seed| Cursor::new(seed.site, seed.toll)));
        let mut pending = Vec::from_iter(std::iter::once(0..cursors.len()));
        while let Some(range) = pending.pop() {
            self.prefetch(&cursors[range.clone()]);
            let mut kept = range.start;
            for i in range.clone() {
                let mut cursor = cursors[i];
                if cursor.advance(&listings[cursor.site.body as usize]) {
                    cursors[kept] = cursor;
                    kept += 1;
                }
            }
            let grown = &mut cursors[range.start..kept];
            grown.sort_unstable_by_key(|cursor| (cursor.shape, cursor.len(), cursor.site));
            let mut first = range.start;
            for group in grown.chunk_by_mut(|a, b| (a.shape, a.len()) == (b.shape, b.len())) {
                let count = drop_overlaps(group);
                if count > 1 {
                    self.propose(&group[..count]);
                    if !self.is_inside_repeat(&group[..count]) {
                        pending.push(first..first + count);
                    }
                }
                first += group.len();
            }
        }
        self.cursors = cursors;
    }

    /// Reads the next tokens of all the regions, so that their cache misses overlap.
    fn prefetch(&self, group: &[Cursor]) {
        let touch = |all, cursor: &Cursor| {
            let tokens = &self.listings[cursor.site.body as usize].tokens;
            let at = |ahead: usize| {
                tokens.get(cursor.end as usize + ahead).map_or(0, |token| token.hash)
            };
            all ^ at(0) ^ at(3) ^ at(6)
        };
        std::hint::black_box(group.iter().fold(0, touch));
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
        let mut fit = std::mem::take(&mut self.fit);
        fit.clear();
        fit.extend(group.iter().filter_map(|cursor| self.fit(cursor, group.len())));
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
    fn fit(&self, cursor: &Cursor, count: usize) -> Option<Fit> {
        let &Cursor { site, end, constants, sketch, .. } = cursor;
        let listing = &self.listings[site.body as usize];
        let size = listing.span(site.start..end).len() as i32;
        let toll = (cursor.toll * cost::share(cursor, listing, count)) as i32;
        let at_most = size - cost::CALL - 2 * i32::from(cursor.params) - toll;
        let (results, receiving) = (at_most > 0).then(|| cursor.results(listing))?;
        let saved = at_most - receiving;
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

/// Moves to the front the regions that overlap no earlier one, and counts them. Besides being of
/// no use, the others would make periodic code quadratic.
fn drop_overlaps(group: &mut [Cursor]) -> usize {
    let mut count = 1;
    for i in 1..group.len() {
        let last = &group[count - 1];
        if group[i].site >= (Site { start: last.end, ..last.site }) {
            group[count] = group[i];
            count += 1;
        }
    }
    count
}
