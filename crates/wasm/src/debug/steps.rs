//! A table that says what holds from each offset in the code on, and is asked once for each instruction.

use std::ops::Range;

/// The bytes of code that share one entry of the index.
const BUCKET: usize = 32;

pub(super) struct Steps {
    /// In order.
    starts: Vec<u32>,
    /// For each bucket, how many steps start before it.
    before: Vec<u32>,
}

impl Steps {
    /// Indexes steps that start at these offsets, in order, in an input of `size` bytes.
    pub fn new(starts: impl Iterator<Item = u32>, size: usize) -> Steps {
        let (starts, mut before) = (Vec::from_iter(starts), vec![0]);
        for (count, &start) in (0..).zip(&starts) {
            before.resize(before.len().max(size.min(start as usize) / BUCKET + 1), count);
        }
        Steps { starts, before }
    }

    /// The starts that lie in a range, after its own start.
    pub fn within(&self, range: &Range<u32>) -> &[u32] {
        let past = |offset| self.find(offset).map_or(0, |step| step + 1);
        &self.starts[past(range.start)..past(range.end - 1)]
    }

    /// The number of the last step that starts at or before `offset`.
    #[inline]
    pub fn find(&self, offset: u32) -> Option<usize> {
        let bucket = (offset as usize / BUCKET).min(self.before.len() - 1);
        let first = self.before[bucket] as usize;
        let end = self.before.get(bucket + 1).map_or(self.starts.len(), |&end| end as usize);
        (first + self.starts[first..end].partition_point(|&start| start <= offset)).checked_sub(1)
    }
}

#[test]
fn it_finds_what_a_search_of_all_steps_would() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in 0..40 {
        let mut starts: Vec<u32> = (0..count).map(|_| random.u32(..300)).collect();
        starts.sort_unstable();
        let steps = Steps::new(starts.iter().copied(), 200);
        for offset in 0..400 {
            assert_eq!(steps.find(offset), starts.iter().rposition(|&start| start <= offset));
        }
    }
}
