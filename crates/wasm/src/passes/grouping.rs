//! Sorting things into groups by a key.

use rustc_hash::FxHashMap;
use std::hash::Hash;

/// The items of each key, with the groups and their items in the order of first appearance.
pub(super) fn groups<K: Hash + Eq, T>(items: impl Iterator<Item = (K, T)>) -> Vec<Vec<T>> {
    let (mut positions, mut groups) = (FxHashMap::default(), Vec::new());
    for (key, item) in items {
        let position = *positions.entry(key).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[position].push(item);
    }
    groups
}

/// The groups that have more than one item.
pub(super) fn repeats<K: Hash + Eq, T>(items: impl Iterator<Item = (K, T)>) -> Vec<Vec<T>> {
    let mut groups = groups(items);
    groups.retain(|group| group.len() > 1);
    groups
}
