//! A hash from keys to the chains of a queue's entries that have them.
//!
//! Nothing is ever removed and the keys stay in the entries, so a bucket is just two positions.
//! That makes it about twice as fast as a general hash map here.

use mpi_adi::Pattern;

const NONE: u32 = u32::MAX;

/// An entry's key, and its value unless that has been removed.
type Entry<T> = (Pattern, Option<T>);

#[derive(Default)]
pub struct Index {
    /// The first and the last position of a chain. Open addressing, at most half full.
    buckets: Vec<(u32, u32)>,
    /// Turns a hash into a bucket's number.
    shift: u32,
    /// For each position that is covered so far, the next one in its chain.
    next: Vec<u32>,
    shapes: u8,
}

impl Index {
    /// How many positions it covers.
    #[inline(always)]
    pub fn covered(&self) -> usize {
        self.next.len()
    }

    /// Bit `w`, from 1 on, is set if some key has the wildcards `w`.
    #[inline(always)]
    pub fn shapes(&self) -> u8 {
        self.shapes
    }

    /// Covers nothing, and keeps room for `kept` entries at most.
    pub fn clear(&mut self, kept: usize) {
        self.buckets.clear();
        self.next.clear();
        self.shapes = 0;
        if self.next.capacity() > kept {
            *self = Self::default();
        }
    }

    /// Covers all of `entries`, filing each under its key widened by `wildcards`.
    #[inline(never)]
    pub fn extend<T>(&mut self, wildcards: usize, entries: &[Entry<T>]) {
        // The usual index gets a loop that widens nothing.
        if wildcards == 0 { self.file(0, entries) } else { self.file(wildcards, entries) }
    }

    #[inline(always)]
    fn file<T>(&mut self, wildcards: usize, entries: &[Entry<T>]) {
        if self.buckets.len() < 2 * entries.len() {
            self.clear(usize::MAX);
            self.buckets.resize((3 * entries.len()).next_power_of_two(), (NONE, NONE));
            self.shift = u64::BITS - self.buckets.len().ilog2();
        }
        let covered = self.next.len();
        self.next.resize(entries.len(), NONE);
        for (position, (key, value)) in (covered as u32..).zip(&entries[covered..]) {
            if value.is_some() {
                if key.wildcards() != 0 {
                    std::hint::cold_path();
                    self.shapes |= 1 << key.wildcards();
                }
                let bucket = self.bucket(wildcards, key.widened(wildcards), entries);
                match std::mem::replace(&mut self.buckets[bucket].1, position) {
                    NONE => self.buckets[bucket].0 = position,
                    last => self.next[last as usize] = position,
                }
            }
        }
    }

    /// The position of the oldest entry that is filed under `key` and has not been removed.
    #[inline(always)]
    pub fn oldest<T>(
        &mut self,
        wildcards: usize,
        key: Pattern,
        entries: &[Entry<T>],
    ) -> Option<usize> {
        let bucket = self.bucket(wildcards, key, entries);
        let (first, last) = &mut self.buckets[bucket];
        while entries.get(*first as usize)?.1.is_none() {
            if first == last {
                return None;
            }
            *first = self.next[*first as usize];
        }
        Some(*first as usize)
    }

    /// The bucket that has `key`, or else the empty one where it belongs.
    #[inline(always)]
    fn bucket<T>(&self, wildcards: usize, key: Pattern, entries: &[Entry<T>]) -> usize {
        // The factor's low half, which is all that a tag meets, spreads consecutive tags evenly.
        // Its high half does so for sources, and the other factor for contexts.
        let hash = (key.selector().wrapping_mul(0x6a09_e667_9e37_79b9))
            .wrapping_add(key.context().0.wrapping_mul(0x1656_67b1_9e37_79f9));
        let mut bucket = (hash >> self.shift) as usize;
        while entries
            .get(self.buckets[bucket].0 as usize)
            .is_some_and(|entry| entry.0.widened(wildcards) != key)
        {
            bucket = (bucket + 1) & (self.buckets.len() - 1);
        }
        bucket
    }
}
