//! Live ranges, and the interference test.

use super::Point;
use phial_ir::Value;
use smallvec::SmallVec;

/// The points `start..end`, over which a variable must hold `content`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The first point.
    pub start: Point,
    /// The point after the last.
    pub end: Point,
    /// The value held, seen through copies. Ranges with the same content may overlap.
    pub content: Value,
}

/// Disjoint ranges, in order.
#[derive(Clone, Debug, Default)]
pub struct Ranges(SmallVec<[Range; 2]>);

impl Ranges {
    /// The ranges in order.
    #[inline]
    pub fn as_slice(&self) -> &[Range] {
        &self.0
    }

    /// Appends a range that starts no earlier than the last. Fails if it overlaps other content.
    #[inline]
    pub(super) fn push(&mut self, range: Range) -> bool {
        match self.0.last_mut() {
            Some(last) if range.start <= last.end && last.content == range.content => {
                last.end = last.end.max(range.end);
            }
            Some(last) if range.start < last.end => return false,
            _ => self.0.push(range),
        }
        true
    }

    /// Whether one variable can hold both these ranges and `range`.
    #[inline]
    pub fn admits(&self, range: Range) -> bool {
        let first = self.0.partition_point(|own| own.end <= range.start);
        let mut overlapping = self.0[first..].iter().take_while(|own| own.start < range.end);
        overlapping.all(|own| own.content == range.content)
    }

    /// Whether the two need different content at some point.
    pub fn interferes(&self, other: &Ranges) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        !few.0.iter().all(|&range| many.admits(range))
    }

    /// Adds ranges that are sorted by their start and that these admit.
    pub(super) fn add(&mut self, new: &[Range]) {
        let Some(first) = new.first() else { return };
        let split = self.0.partition_point(|own| own.start <= first.start);
        let tail = SmallVec::<[Range; 8]>::from_slice(&self.0[split..]);
        self.0.truncate(split);
        let mut tail = &tail[..];
        for &range in new {
            while let [own, rest @ ..] = tail
                && own.start <= range.start
            {
                self.push(*own);
                tail = rest;
            }
            let admitted = self.push(range);
            debug_assert!(admitted);
        }
        // Past the new ranges, the old ones need no merging.
        while let [own, rest @ ..] = tail
            && self
                .0
                .last()
                .is_some_and(|last| own.start <= last.end && own.content == last.content)
        {
            self.push(*own);
            tail = rest;
        }
        self.0.extend_from_slice(tail);
    }
}
