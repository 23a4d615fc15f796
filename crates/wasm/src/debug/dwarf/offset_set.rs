//! A set of offsets in a section, which several threads fill at once.

use phial_ir::analysis::lanes;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) struct OffsetSet(Vec<AtomicU64>);

impl OffsetSet {
    /// An empty set for a section of `size` bytes.
    pub fn new(size: usize) -> OffsetSet {
        OffsetSet((0..size.div_ceil(64)).map(|_| AtomicU64::new(0)).collect())
    }

    /// Adds an offset, unless it is far past the section's end.
    #[inline]
    pub fn insert(&self, offset: usize) {
        // Most are there already, and reading leaves the word in the other threads' caches.
        if let Some(word) = self.0.get(offset / 64).filter(|_| !self.contains(offset)) {
            word.fetch_or(1 << (offset % 64), Relaxed);
        }
    }

    #[inline]
    pub fn contains(&self, offset: usize) -> bool {
        self.0.get(offset / 64).is_some_and(|word| word.load(Relaxed) >> (offset % 64) & 1 == 1)
    }

    /// The offsets in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.0.iter().enumerate();
        words.flat_map(|(i, word)| lanes(word.load(Relaxed)).map(move |bit| i * 64 + bit))
    }
}
