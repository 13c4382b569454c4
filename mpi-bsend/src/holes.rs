//! The available parts of a buffer.

use std::ops::Range;

/// Ranges of offsets, in order, none empty and no two touching.
#[derive(Debug, Default)]
pub(crate) struct Holes(Vec<Range<usize>>);

impl Holes {
    /// Splits `len` bytes off the first hole that has them, so that warm memory is used again.
    #[inline]
    pub fn take(&mut self, len: usize) -> Option<usize> {
        let at = self.0.iter().position(|hole| hole.len() >= len)?;
        let start = self.0[at].start;
        self.0[at].start += len;
        if self.0[at].is_empty() {
            self.0.remove(at);
        }
        Some(start)
    }

    /// Adds `range`, merged with the holes that it touches.
    #[inline]
    pub fn give(&mut self, range: Range<usize>) {
        let at = self.0.partition_point(|hole| hole.start < range.start);
        let joins_left = at > 0 && self.0[at - 1].end == range.start;
        let joins_right = self.0.get(at).is_some_and(|hole| hole.start == range.end);
        match (joins_left, joins_right) {
            (true, true) => self.0[at - 1].end = self.0.remove(at).end,
            (true, false) => self.0[at - 1].end = range.end,
            (false, true) => self.0[at].start = range.start,
            (false, false) if range.is_empty() => {}
            (false, false) => self.0.insert(at, range),
        }
    }
}
