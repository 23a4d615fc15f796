//! Chooses among overlapping candidates, the greatest gain first.
//!
//! A gain only falls as other candidates take tokens, so it is updated only when it comes up.

use super::Site;
use super::cost;
use super::helper::Helper;
use super::listing::Listing;
use super::search::Candidate;
use crate::module::Module;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// At most `room` helpers, whose calls do not overlap.
pub(super) fn select(
    module: &Module<'_>,
    listings: &[Listing],
    mut candidates: Vec<Candidate>,
    max_results: u32,
    room: usize,
) -> Vec<Helper> {
    let mut taken = Taken::new(listings);
    let gains = (0u32..).zip(&candidates).map(|(index, it)| (it.saved - it.spent, Reverse(index)));
    let mut queue: BinaryHeap<_> = gains.collect();
    let mut helpers = Vec::new();
    while let Some((estimate, index)) = queue.pop().filter(|_| helpers.len() < room) {
        let candidate = &mut candidates[index.0 as usize];
        let count = candidate.sites.len();
        candidate.sites.retain(|&(site, _)| taken.is_free(site, candidate.len));
        if candidate.sites.len() < count {
            let share = i64::from(candidate.saved) * candidate.sites.len() as i64 / count as i64;
            candidate.saved = share as i32;
        } else if let Some(helper) = Helper::new(module, listings, candidate, max_results) {
            (candidate.saved, candidate.spent) = (helper.saved, helper.spent);
            let gain = helper.saved - helper.spent;
            if gain >= cost::MIN_GAIN && gain >= estimate - estimate / 8 {
                helper.calls.iter().for_each(|call| taken.take(call.site, helper.len));
                helpers.push(helper);
                // The sites that it left out may share another helper.
                queue.push((estimate, index));
                continue;
            }
        } else {
            continue;
        }
        if candidate.saved - candidate.spent >= cost::MIN_GAIN {
            queue.push((candidate.saved - candidate.spent, index));
        }
    }
    helpers
}

/// A bit for each token, set once it is outlined.
struct Taken {
    /// The first bit of each listing.
    starts: Vec<usize>,
    words: Vec<u64>,
}

impl Taken {
    fn new(listings: &[Listing]) -> Taken {
        let mut total = 0;
        let mut start = |listing: &Listing| {
            total += listing.tokens.len();
            total - listing.tokens.len()
        };
        let starts = listings.iter().map(&mut start).collect();
        Taken { starts, words: vec![0; total.div_ceil(64)] }
    }

    /// The words that hold a region's bits, each with a mask.
    #[inline]
    fn masks(&self, site: Site, len: u32) -> impl Iterator<Item = (usize, u64)> + use<> {
        let first = self.starts[site.body as usize] + site.start as usize;
        let last = first + len as usize - 1;
        (first / 64..last / 64 + 1).map(move |word| {
            let (low, high) = (first.max(word * 64) % 64, last.min(word * 64 + 63) % 64);
            (word, u64::MAX << low & u64::MAX >> (63 - high))
        })
    }

    #[inline]
    fn is_free(&self, site: Site, len: u32) -> bool {
        self.masks(site, len).all(|(word, mask)| self.words[word] & mask == 0)
    }

    fn take(&mut self, site: Site, len: u32) {
        self.masks(site, len).for_each(|(word, mask)| self.words[word] |= mask);
    }
}
