//! Keeping every thread busy between the steps that are plainly parallel.

use rayon::prelude::*;
use std::cmp::Reverse;
use std::ops::Range;

/// Handing out fewer light items than this takes longer than doing them.
pub(crate) const MIN_BATCH: usize = 256;

/// A thread takes at most this many bodies at a time, so that none is left alone with a long run.
pub(crate) const MAX_BODIES: usize = 64;

/// [`map_by_size`] hands out about this many runs to each thread.
const RUNS_PER_THREAD: usize = 128;

/// Maps items whose work is in proportion to their `size`, and gives the results in order.
///
/// A thread takes a run of neighbours, whose memory is near. The largest runs go first, so that no
/// thread is left alone with a giant at the end.
pub(crate) fn map_by_size<T: Sync, U: Send>(
    items: &[T],
    size: impl Fn(&T) -> usize,
    map: impl Fn(&T) -> U + Sync,
) -> impl Iterator<Item = U> {
    let sizes: Vec<usize> = items.iter().map(size).collect();
    let share = sizes.iter().sum::<usize>() / (RUNS_PER_THREAD * rayon::current_num_threads());
    let mut runs: Vec<(usize, Range<usize>)> = Vec::new();
    for (i, size) in sizes.into_iter().enumerate() {
        match runs.last_mut() {
            Some((total, run)) if *total + size <= share => {
                (*total, run.end) = (*total + size, i + 1)
            }
            _ => runs.push((size, i..i + 1)),
        }
    }
    runs.sort_by_key(|&(total, _)| Reverse(total));
    let work = |(_, run): (_, Range<usize>)| (run.start, items[run].iter().map(&map).collect());
    let mut results: Vec<(usize, Vec<U>)> = runs.into_iter().par_bridge().map(work).collect();
    results.sort_unstable_by_key(|&(start, _)| start);
    results.into_iter().flat_map(|(_, results)| results)
}

/// Frees many items on all the threads.
pub(crate) fn discard<T: Send>(items: Vec<T>) {
    items.into_par_iter().with_min_len(MIN_BATCH).for_each(drop);
}

/// Joins pieces on all the threads, as touching new memory is slow.
pub(crate) fn concat(pieces: &[&[u8]]) -> Vec<u8> {
    let mut whole = vec![0; pieces.iter().map(|piece| piece.len()).sum()];
    let mut rest = &mut whole[..];
    let place = |piece: &&[u8]| rest.split_off_mut(..piece.len()).expect("there is room");
    let places: Vec<&mut [u8]> = pieces.iter().map(place).collect();
    places.into_par_iter().zip(pieces).for_each(|(place, piece)| place.copy_from_slice(piece));
    whole
}
