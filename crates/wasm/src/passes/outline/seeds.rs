//! The places where a region may start.
//!
//! One is a statement, or the write of a value to a local. Starting inside expressions too would
//! take twice the time, to save 0.3% of the code.

use super::cursor::{MIN_LEN, mix};
use super::flow::Heat;
use super::frequency::Frequencies;
use super::token::{Kind, Token};
use super::{Site, cost};
use phial_ir::analysis::{Groups, lanes};
use rayon::prelude::*;

/// About this many seeds share a bucket, and are sorted together.
const BUCKET_SIZE: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Seed {
    /// Of its first [`MIN_LEN`] tokens.
    pub hash: u32,
    pub site: Site,
    /// See [`cost::weight`].
    pub weight: f32,
}

/// Adds the seeds of one body to `seeds`.
pub(super) fn find(
    body: u32,
    tokens: &[Token],
    heat: &[Heat],
    frequencies: &Frequencies,
    seeds: &mut Vec<Seed>,
) {
    let mut frequency = frequencies.in_order();
    let end = tokens.len().saturating_sub(MIN_LEN as usize - 1);
    // A mask of the starts among 64 tokens costs no branch for each.
    for first in (1..end).step_by(64) {
        let last = end.min(first + 64);
        let pairs = tokens[first - 1..last].windows(2).zip(&heat[first..last]);
        let starts = pairs.enumerate().fold(0, |starts, (i, (pair, &heat))| {
            let is_start = (pair[0].pushes == 0) | (pair[1].kind == Kind::Set);
            starts | u64::from(is_start & (heat != Heat::Tight)) << i
        });
        for start in lanes(starts).map(|lane| first + lane) {
            if let Some(hash) = hash(start as u32, &tokens[start..][..MIN_LEN as usize]) {
                let site = Site { body, start: start as u32 };
                let is_cold = heat[start] == Heat::Cold;
                let weight = if is_cold { 0.0 } else { cost::weight(frequency(site.start)) };
                seeds.push(Seed { hash, site, weight });
            }
        }
    }
}

/// The hash of some tokens, unless no region can begin with them.
#[inline]
fn hash(start: u32, tokens: &[Token]) -> Option<u32> {
    let (mut hash, mut depth) = (0, 0);
    for (index, token) in (start..).zip(tokens) {
        if (token.pops == Token::PINNED) | (token.kind.ends_arm() & (depth == 0)) {
            return None;
        }
        hash = mix(hash, token.key(start, index));
        depth += i32::from(token.kind.opens()) - i32::from(token.kind == Kind::End);
    }
    Some(hash)
}

/// Divides seeds by their hash.
pub(super) fn in_buckets<'a>(seeds: impl Iterator<Item = &'a Seed> + Clone) -> Groups<Seed> {
    let count = seeds.clone().count() / BUCKET_SIZE + 1;
    let bucket = move |seed: &Seed| ((u64::from(seed.hash) * count as u64) >> 32) as u32;
    Groups::sorting(count, seeds.map(move |seed| (bucket(seed), *seed)))
}

/// The sets of two or more seeds that share a hash, each in the order of the code.
///
/// They come in the order of their first seeds. Neighbours then tend to lie in the same repeats, so
/// that the search finds their tokens in the cache.
pub(super) fn repeats(buckets: &mut Groups<Seed>) -> Vec<&[Seed]> {
    let buckets: Vec<&mut [Seed]> = buckets.iter_mut().collect();
    let sets = buckets.into_par_iter().with_max_len(16).flat_map_iter(|bucket| {
        bucket.sort_by_key(|seed| seed.hash);
        let sets = bucket.chunk_by(|a, b| a.hash == b.hash);
        sets.filter(|set| set.len() > 1).map(|set| (set[0].site, set))
    });
    let mut sets: Vec<(Site, &[Seed])> = sets.collect();
    sets.par_sort_unstable_by_key(|&(first, _)| first);
    sets.into_iter().map(|(_, set)| set).collect()
}
