//! The places where a region may start.
//!
//! One is a statement, or the write of a value to a local. Starting inside expressions too would
//! take twice the time, to save 0.3% of the code.

use super::cursor::{MIN_LEN, mix};
use super::flow::Heat;
use super::listing::{Kind, Listing, Token};
use super::{Site, cost};

pub(super) struct Seed {
    /// Of its first [`MIN_LEN`] tokens.
    pub hash: u32,
    pub site: Site,
    pub toll: f32,
}

/// The seeds of a function that runs `runs` times.
pub(super) fn seeds(body: u32, listing: &Listing, runs: f32) -> Vec<Seed> {
    let mut seeds = Vec::with_capacity(listing.tokens.len() / 4);
    let mut frequency = listing.frequencies.in_order();
    for (start, window) in (1..).zip(listing.tokens.windows(MIN_LEN as usize + 1)) {
        let (before, first) = (&window[0], &window[1]);
        let is_start = (before.pushes == 0) | (first.kind == Kind::Set);
        if is_start & (first.heat != Heat::Tight)
            && let Some(hash) = hash(start, &window[1..])
        {
            let is_cold = first.heat == Heat::Cold;
            let toll = if is_cold { 0.0 } else { cost::toll(frequency(start), runs) };
            seeds.push(Seed { hash, site: Site { body, start }, toll });
        }
    }
    seeds
}

/// The hash of some tokens, unless no region can begin with them. It takes no branch on their kinds.
#[inline]
fn hash(start: u32, tokens: &[Token]) -> Option<u32> {
    let (mut hash, mut depth, mut is_cut) = (0, 0, false);
    for (index, token) in (start..).zip(tokens) {
        hash = mix(hash, token.key(start, index));
        is_cut |= (token.pops == Token::PINNED) | (token.kind.ends_arm() & (depth == 0));
        depth += i32::from(token.kind.opens()) - i32::from(token.kind == Kind::End);
    }
    (!is_cut).then_some(hash)
}
