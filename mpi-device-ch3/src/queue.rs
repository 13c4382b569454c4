//! A queue in order of arrival that is hashed only once somebody searches deep in it.
//!
//! An entry's position is its sequence number. Removal leaves a gap, which lookups step over and
//! a later push squeezes out, so no index is ever updated on removal.

use std::collections::hash_map::Entry;

use mpi_adi::Pattern;
use rustc_hash::FxHashMap;

/// Up to this many positions, a scan is faster than a hash.
const SHORT: usize = 8;
/// An empty queue keeps room for at most this many entries.
const KEPT: usize = 1 << 15;
const END: u32 = u32::MAX;

pub struct Queue<T> {
    entries: Vec<(Pattern, Option<T>)>,
    /// The position of the oldest entry.
    first: usize,
    len: usize,
    /// Whether any index covers anything.
    indexed: bool,
    /// Index `w` files each entry under its key widened by the wildcards `w`.
    indexes: Option<Box<[Index; 4]>>,
}

#[derive(Default)]
struct Index {
    /// The first and the last position under each key.
    chains: FxHashMap<Pattern, (u32, u32)>,
    /// For each position that is covered so far, the next one under the same key.
    next: Vec<u32>,
    /// Bit `w` is set if some key has the wildcards `w`.
    shapes: u8,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), first: 0, len: 0, indexed: false, indexes: None }
    }
}

impl<T> Queue<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn push(&mut self, key: Pattern, value: T) {
        if self.entries.len() == self.entries.capacity() {
            self.make_room();
        }
        self.entries.push((key, Some(value)));
        self.len += 1;
    }

    #[cold]
    fn make_room(&mut self) {
        if self.len * 2 <= self.entries.len() {
            self.entries.retain(|(_, value)| value.is_some());
            self.first = 0;
            self.forget_indexes();
        }
        self.entries.reserve(SHORT);
    }

    /// The entry at a position that a search gave.
    #[inline(always)]
    pub fn get(&self, position: usize) -> (Pattern, &T) {
        let (key, value) = &self.entries[position];
        (*key, value.as_ref().expect("a search gave the position"))
    }

    /// Removes the entry at a position that a search gave.
    #[inline(always)]
    pub fn remove(&mut self, position: usize) -> (Pattern, T) {
        let (key, value) = &mut self.entries[position];
        let removed = (*key, value.take().expect("a search gave the position"));
        self.len -= 1;
        if self.len == 0 {
            self.entries.clear();
            self.first = 0;
            if self.indexed || self.entries.capacity() > KEPT {
                self.forget_indexes();
            }
        } else if position == self.first {
            self.first += 1;
            while self.entries[self.first].1.is_none() {
                self.first += 1;
            }
        } else if !self.indexed {
            while self.entries.pop_if(|(_, value)| value.is_none()).is_some() {}
        }
        removed
    }

    #[inline(never)]
    fn forget_indexes(&mut self) {
        self.entries.shrink_to(KEPT.max(2 * self.len));
        self.indexed = false;
        for index in self.indexes.iter_mut().flat_map(|all| all.iter_mut()) {
            let used = index.next.len();
            if used > 0 {
                // Clearing takes as long as the table is large, so one deep search must not linger.
                if index.chains.capacity() > KEPT.min(16 * used) {
                    *index = Index::default();
                }
                index.chains.clear();
                index.next.clear();
                index.shapes = 0;
            }
        }
    }

    /// Every entry with its position, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Pattern, &T)> {
        let entries = self.entries.iter().enumerate().skip(self.first);
        entries.filter_map(|(position, (key, value))| Some((position, *key, value.as_ref()?)))
    }

    /// Finds the oldest entry whose key `wanted` covers. Keys must have no wildcards.
    #[inline(always)]
    pub fn find_covered_by(&mut self, wanted: Pattern) -> Option<usize> {
        self.find(
            move |key| wanted.covers(key),
            move |queue| queue.oldest(wanted.wildcards(), wanted),
        )
    }

    /// Finds the oldest entry whose key covers `exact`, which has no wildcards.
    #[inline(always)]
    pub fn find_covering(&mut self, exact: Pattern) -> Option<usize> {
        self.find(
            move |key| key.covers(&exact),
            move |queue| match queue.index(0).0.shapes {
                1 => queue.oldest(0, exact),
                shapes => {
                    let present = (0..4).filter(|wildcards| shapes >> wildcards & 1 == 1);
                    present.filter_map(|wildcards| queue.oldest(0, exact.widened(wildcards))).min()
                }
            },
        )
    }

    #[inline(always)]
    fn find(
        &mut self,
        fits: impl Fn(&Pattern) -> bool,
        look_up: impl FnOnce(&mut Self) -> Option<usize>,
    ) -> Option<usize> {
        if fits(&self.entries.get(self.first)?.0) {
            return Some(self.first);
        }
        self.search(fits, look_up)
    }

    #[inline(never)]
    fn search(
        &mut self,
        fits: impl Fn(&Pattern) -> bool,
        look_up: impl FnOnce(&mut Self) -> Option<usize>,
    ) -> Option<usize> {
        if self.entries.len() - self.first > SHORT {
            return look_up(self);
        }
        self.iter().find(|(_, key, _)| fits(key)).map(|(position, ..)| position)
    }

    /// The oldest entry whose key, widened by `wildcards`, is `key`.
    #[inline(always)]
    fn oldest(&mut self, wildcards: usize, key: Pattern) -> Option<usize> {
        let (index, entries) = self.index(wildcards);
        let (first, last) = index.chains.get_mut(&key)?;
        while entries[*first as usize].1.is_none() {
            if first == last {
                return None;
            }
            *first = index.next[*first as usize];
        }
        Some(*first as usize)
    }

    /// An index that is up to date.
    #[inline(always)]
    fn index(&mut self, wildcards: usize) -> (&mut Index, &[(Pattern, Option<T>)]) {
        let index = &mut self.indexes.get_or_insert_default()[wildcards];
        if index.next.len() < self.entries.len() {
            self.indexed = true;
            index.extend(wildcards, &self.entries);
        }
        (index, &self.entries)
    }
}

impl Index {
    #[inline(never)]
    fn extend<T>(&mut self, wildcards: usize, entries: &[(Pattern, Option<T>)]) {
        let covered = self.next.len();
        self.next.resize(entries.len(), END);
        for (position, (key, value)) in (covered as u32..).zip(&entries[covered..]) {
            if value.is_none() {
                continue;
            }
            self.shapes |= 1 << key.wildcards();
            match self.chains.entry(key.widened(wildcards)) {
                Entry::Vacant(chain) => _ = chain.insert((position, position)),
                Entry::Occupied(mut chain) => {
                    let last = std::mem::replace(&mut chain.get_mut().1, position);
                    self.next[last as usize] = position;
                }
            }
        }
    }
}
