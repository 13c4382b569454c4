//! Which bytes of an aggregator's window have been filled.

use std::ops::Range;

/// A bit for each granule, a power of two that divides every bound that is marked.
#[derive(Default)]
pub(crate) struct Coverage {
    words: Vec<u64>,
    shift: u32,
}

impl Coverage {
    /// Starts again with `len` empty bytes.
    pub fn reset(&mut self, len: usize, shift: u32) {
        self.shift = shift;
        self.words.clear();
        // A spare bit ends the last range.
        self.words.resize((len >> shift) / 64 + 1, 0);
    }

    #[inline]
    pub fn mark(&mut self, bytes: Range<usize>) {
        let (mut bit, end) = (bytes.start >> self.shift, bytes.end >> self.shift);
        while bit < end {
            let count = (64 - bit % 64).min(end - bit);
            self.words[bit / 64] |= u64::MAX >> (64 - count) << (bit % 64);
            bit += count;
        }
    }

    /// The first bit from `start` on that is set once its word is flipped by `flip`.
    fn find(&self, start: usize, flip: u64) -> Option<usize> {
        let mut mask = u64::MAX << (start % 64);
        (start / 64..self.words.len()).find_map(|index| {
            let found = (self.words[index] ^ flip) & std::mem::replace(&mut mask, u64::MAX);
            (found != 0).then(|| index * 64 + found.trailing_zeros() as usize)
        })
    }

    /// The maximal ranges of filled bytes.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.find(end, 0)?;
            end = self.find(start, u64::MAX)?;
            Some(start << self.shift..end << self.shift)
        })
    }
}
