//! Merging the live ranges of webs, pair by pair.
//!
//! An insertion moves all the later ranges, which is quadratic when a long web takes in many short
//! ones. So a long web collects them in a second list, and takes them in batches.

use super::Ranges;
use rustc_hash::FxHashMap;

/// A web with fewer ranges takes in others at once.
const LONG: usize = 64;

pub(super) struct Merger<'a> {
    ranges: &'a mut [Ranges],
    /// What each long web has yet to take in.
    recent: FxHashMap<usize, Ranges>,
}

impl Merger<'_> {
    pub fn new(ranges: &mut [Ranges]) -> Merger<'_> {
        Merger { ranges, recent: FxHashMap::default() }
    }

    /// Moves the ranges of `from` to `into` unless the two interfere, and says whether it did.
    pub fn merge(&mut self, into: usize, from: usize) -> bool {
        let length = |web: usize| self.ranges[web].as_slice().len();
        let (few, many) = if length(into) < length(from) { (into, from) } else { (from, into) };
        let settled = length(many);
        if let Some(recent) = self.recent.remove(&few) {
            self.ranges[few].add(recent.as_slice());
        }
        let interferes = |other: &Ranges| self.ranges[few].interferes(other);
        if interferes(&self.ranges[many]) || self.recent.get(&many).is_some_and(interferes) {
            return false;
        }
        let mut added = std::mem::take(&mut self.ranges[few]);
        self.ranges.swap(into, many);
        if let Some(mut recent) = self.recent.remove(&many) {
            recent.add(added.as_slice());
            added = recent;
        }
        if settled < LONG || added.as_slice().len() > settled.isqrt() {
            self.ranges[into].add(added.as_slice());
        } else {
            self.recent.insert(into, added);
        }
        true
    }

    /// Puts every range in its place.
    pub fn finish(self) {
        for (web, recent) in self.recent {
            self.ranges[web].add(recent.as_slice());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::out_of_ssa::Range;
    use phial_ir::Value;

    #[test]
    fn a_range_that_waits_for_its_batch_interferes_and_is_kept() {
        const WEBS: u32 = 500;
        let web = |start, content| {
            let mut ranges = Ranges::default();
            ranges.push(Range { start, end: start + 1, content: Value::from_u32(content) });
            ranges
        };
        // Each web has a rival at the same point.
        let mut webs: Vec<_> = (0..2 * WEBS).map(|i| web(i * 7 % WEBS, i)).collect();
        let mut merger = Merger::new(&mut webs);
        for from in (0..WEBS as usize - 1).rev() {
            assert!(merger.merge(from, from + 1));
            assert!(!merger.merge(from, from + WEBS as usize));
        }
        merger.finish();
        assert!(webs[0].as_slice().iter().map(|range| range.start).eq(0..WEBS));
    }
}
