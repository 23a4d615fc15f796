//! Sorting things into groups by a key.

use crate::parallel::MIN_BATCH;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};

/// The items of each key, with the groups and their items in the order of first appearance.
pub(super) fn groups<K: Hash + Eq, T>(items: impl Iterator<Item = (K, T)>) -> Vec<Vec<T>> {
    groups_of_at_least(1, items)
}

/// The groups that have more than one item.
pub(super) fn repeats<K: Hash + Eq, T>(items: impl Iterator<Item = (K, T)>) -> Vec<Vec<T>> {
    groups_of_at_least(2, items)
}

/// The [`repeats`] among the hashes that `feed` makes of the functions, on all the threads.
pub(super) fn repeated_hashes(
    funcs: Vec<u32>,
    feed: impl Fn(u32, &mut FxHasher) + Sync,
) -> Vec<Vec<u32>> {
    let hash = |func| {
        let mut hasher = FxHasher::default();
        feed(func, &mut hasher);
        (hasher.finish(), func)
    };
    let hashed: Vec<_> = funcs.into_par_iter().with_min_len(MIN_BATCH).map(hash).collect();
    repeats(hashed.into_iter())
}

fn groups_of_at_least<K: Hash + Eq, T>(
    least: usize,
    items: impl Iterator<Item = (K, T)>,
) -> Vec<Vec<T>> {
    // Most items stand alone, so nothing is allocated for a group until its size is known.
    let mut numbers = FxHashMap::with_capacity_and_hasher(items.size_hint().0, FxBuildHasher);
    let mut sizes = Vec::new();
    let number = |(key, item)| {
        let number = *numbers.entry(key).or_insert(sizes.len());
        sizes.resize(numbers.len(), 0);
        sizes[number] += 1;
        (number, item)
    };
    let numbered: Vec<(usize, T)> = items.map(number).collect();
    let mut groups = Vec::new();
    let mut place = |size| {
        groups.push(Vec::with_capacity(size));
        groups.len() - 1
    };
    let places: Vec<_> =
        sizes.into_iter().map(|size| (size >= least).then(|| place(size))).collect();
    for (number, item) in numbered {
        if let Some(place) = places[number] {
            groups[place].push(item);
        }
    }
    groups
}
