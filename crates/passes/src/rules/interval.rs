//! Intervals of integers that may wrap around, so that one form holds signed and unsigned bounds.

use phial_ir::Op::{self, *};

/// The integers from `low` up to `low + span`, modulo `mask + 1`. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    low: u64,
    span: u64,
    mask: u64,
}

impl Interval {
    /// From `low` to `high`, among the integers with the bits of `mask`.
    #[inline]
    pub fn new(low: u64, high: u64, mask: u64) -> Interval {
        Interval { low: low & mask, span: high.wrapping_sub(low) & mask, mask }
    }

    /// The `x` for which the `i32` form of a comparison with `c` holds, unless there are none.
    #[inline]
    pub fn satisfying(op: Op, c: u64, mask: u64) -> Option<Interval> {
        let (max, min) = (mask >> 1, (mask >> 1) + 1);
        let (before, after) = (c.wrapping_sub(1), c.wrapping_add(1));
        let (low, high) = match op {
            I32Eq => (c, c),
            I32Ne => (after, before),
            I32LeU => (0, c),
            I32GeU => (c, mask),
            I32LeS => (min, c),
            I32GeS => (c, max),
            I32LtU if c != 0 => (0, before),
            I32GtU if c != mask => (after, mask),
            I32LtS if c != min => (min, before),
            I32GtS if c != max => (after, max),
            _ => return None,
        };
        Some(Interval::new(low, high, mask))
    }

    /// Each member plus `c`.
    pub fn shifted(self, c: u64) -> Interval {
        Interval { low: self.low.wrapping_add(c) & self.mask, ..self }
    }

    /// The largest member, unsigned.
    pub fn max(self) -> u64 {
        self.low.saturating_add(self.span).min(self.mask)
    }

    /// A small interval that holds the members of both, unless they have none in common.
    #[inline]
    pub fn intersect(self, other: Interval) -> Option<Interval> {
        // Counted from this interval's start, which then does not wrap.
        let start = other.low.wrapping_sub(self.low) & self.mask;
        let end = start.wrapping_add(other.span) & self.mask;
        let from = match (start <= end, start <= self.span) {
            (true, true) => start,
            (true, false) => return None,
            (false, false) => 0,
            // They overlap at both ends.
            (false, true) => return Some(if other.span < self.span { other } else { self }),
        };
        Some(Interval::new(from, end.min(self.span), self.mask).shifted(self.low))
    }
}

#[test]
fn intervals_agree_with_their_members() {
    let all: Vec<_> = (0..64).map(|i| Interval::new(i / 8, i % 8, 7)).collect();
    let has = |set: Interval, x: u64| x.wrapping_sub(set.low) & 7 <= set.span;
    for (&a, &b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
        let common: Vec<u64> = (0..8).filter(|&x| has(a, x) && has(b, x)).collect();
        assert_eq!(a.intersect(b).is_none(), common.is_empty(), "{a:?} {b:?}");
        assert!(common.iter().all(|&x| has(a.intersect(b).unwrap(), x)), "{a:?} {b:?}");
        assert_eq!(Some(a.max()), (0..8).rfind(|&x| has(a, x)));
    }
}
