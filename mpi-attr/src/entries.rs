//! A list in order of insertion, searched by key in constant time.

use mpi_handles::Handle;
use rustc_hash::FxHashMap;

const BUCKETS: usize = 64;

/// Tells apart the entries that one key has had. Later entries have greater stamps.
pub(crate) type Stamp = u64;

pub(crate) struct Entry<T> {
    pub key: Handle,
    pub stamp: Stamp,
    /// Its delete callback is running.
    pub dying: bool,
    pub item: T,
}

pub(crate) struct Entries<T> {
    /// By the key's low bits, which pools hand out consecutively: one more than the position where
    /// such a key was last seen, or zero if there never was one.
    hints: [u8; BUCKETS],
    /// Where every key was last seen, once a list that is too long for the hints has been searched.
    positions: Option<Box<FxHashMap<Handle, usize>>>,
    list: Vec<Entry<T>>,
    clock: Stamp,
}

impl<T> Entries<T> {
    pub const fn new() -> Self {
        Self { hints: [0; BUCKETS], positions: None, list: Vec::new(), clock: 0 }
    }

    #[inline]
    fn hint(&mut self, key: Handle) -> &mut u8 {
        &mut self.hints[key.index() as usize % BUCKETS]
    }

    #[inline]
    fn remember(&mut self, key: Handle, position: usize) {
        *self.hint(key) = u8::try_from(position + 1).unwrap_or(u8::MAX);
        if let Some(positions) = &mut self.positions {
            positions.insert(key, position);
        }
    }

    /// The key's position, if that is where it was last seen.
    #[inline(always)]
    fn guess(&mut self, key: Handle) -> Option<usize> {
        let hinted = usize::from(*self.hint(key)).wrapping_sub(1);
        let holds =
            |&position: &usize| self.list.get(position).is_some_and(|entry| entry.key == key);
        Some(hinted)
            .filter(holds)
            .or_else(|| self.positions.as_ref()?.get(&key).copied().filter(holds))
    }

    #[inline]
    pub fn find(&mut self, key: Handle) -> Option<&mut Entry<T>> {
        let position = self.guess(key).or_else(|| {
            let was_seen = *self.hint(key) != 0
                && self.positions.as_ref().is_none_or(|all| all.contains_key(&key));
            was_seen.then(|| self.search(key))?
        })?;
        self.list.get_mut(position)
    }

    /// [`find`](Self::find), if the key is where it was last seen.
    #[inline(always)]
    pub fn find_at_once(&mut self, key: Handle) -> Option<&Entry<T>> {
        self.guess(key).map(|position| &self.list[position])
    }

    #[cold]
    fn search(&mut self, key: Handle) -> Option<usize> {
        let all = || Box::new(self.list.iter().map(|entry| entry.key).zip(0..).collect());
        self.positions = (self.list.len() > BUCKETS).then(all);
        let position = self.list.iter().position(|entry| entry.key == key)?;
        self.remember(key, position);
        Some(position)
    }

    /// Appends an entry for a key that has none.
    #[inline]
    pub fn push(&mut self, key: Handle, item: T) {
        self.remember(key, self.list.len());
        self.clock += 1;
        self.list.push(Entry { key, stamp: self.clock, dying: false, item });
    }

    #[inline]
    pub fn remove(&mut self, stamp: Stamp) -> Option<Entry<T>> {
        let entry = self.list.pop_if(|last| last.stamp == stamp).or_else(|| {
            let position = self.list.binary_search_by_key(&stamp, |entry| entry.stamp).ok()?;
            Some(self.list.remove(position))
        })?;
        if let Some(positions) = &mut self.positions {
            positions.remove(&entry.key);
        }
        Some(entry)
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) {
        self.list.reserve_exact(more);
    }

    #[inline]
    pub fn remove_all(&mut self) -> Vec<Entry<T>> {
        self.positions = None;
        std::mem::take(&mut self.list)
    }

    /// The entries younger than `stamp`, oldest first.
    #[inline]
    pub fn after(&self, stamp: Stamp) -> &[Entry<T>] {
        &self.list[self.list.partition_point(|entry| entry.stamp <= stamp)..]
    }

    #[inline]
    pub fn all(&mut self) -> &mut [Entry<T>] {
        &mut self.list
    }

    /// The stamp of the latest entry there ever was.
    #[inline]
    pub fn now(&self) -> Stamp {
        self.clock
    }
}
