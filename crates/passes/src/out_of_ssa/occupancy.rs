//! Which of 64 colours are in use at each point of a timeline.

use super::Range;

/// Points are summarized in runs of this length, so that a long range is quick to test and to mark.
pub(super) const RUN: usize = 32;

/// The colours in use at each point.
pub(crate) struct Occupancy {
    /// The colours that were marked at the point itself.
    points: Vec<u64>,
    /// For each run, the colours that cover all of it and those that cover any of it.
    runs: Vec<(u64, u64)>,
}

impl Occupancy {
    pub fn new(points: usize) -> Occupancy {
        Occupancy { points: vec![0; points], runs: vec![(0, 0); points.div_ceil(RUN)] }
    }

    pub fn clear(&mut self, points: usize) {
        self.points.clear();
        self.points.resize(points, 0);
        self.runs.clear();
        self.runs.resize(points.div_ceil(RUN), (0, 0));
    }

    /// Each run that `range` touches, with the points of it that are covered.
    #[inline]
    fn pieces(range: &Range) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> + use<> {
        let (start, end) = (range.start as usize, range.end as usize);
        (start / RUN..end.div_ceil(RUN))
            .map(move |run| (run, start.max(run * RUN)..end.min((run + 1) * RUN)))
    }

    /// Those of `colours` that are free throughout `ranges`.
    pub fn free(&self, ranges: &[Range], mut colours: u64) -> u64 {
        for (run, points) in ranges.iter().flat_map(Self::pieces) {
            let (all, any) = self.runs[run];
            colours &= !match points.len() {
                RUN => any,
                _ => self.points[points].iter().fold(all, |used, &here| used | here),
            };
            if colours == 0 {
                break;
            }
        }
        colours
    }

    pub fn mark(&mut self, ranges: &[Range], colour: u64) {
        for (run, points) in ranges.iter().flat_map(Self::pieces) {
            self.runs[run].1 |= colour;
            match points.len() {
                RUN => self.runs[run].0 |= colour,
                _ => self.points[points].iter_mut().for_each(|here| *here |= colour),
            }
        }
    }
}
