//! A short list in order of insertion, searched by key in constant time.

use mpi_handles::Handle;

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
    list: Vec<Entry<T>>,
    clock: Stamp,
}

impl<T> Entries<T> {
    pub const fn new() -> Self {
        Self { hints: [0; BUCKETS], list: Vec::new(), clock: 0 }
    }

    #[inline]
    fn hint(&mut self, key: Handle) -> &mut u8 {
        &mut self.hints[key.index() as usize % BUCKETS]
    }

    #[inline]
    fn remember(&mut self, key: Handle, position: usize) {
        *self.hint(key) = u8::try_from(position + 1).unwrap_or(u8::MAX);
    }

    #[inline]
    pub fn find(&mut self, key: Handle) -> Option<&mut Entry<T>> {
        let guess = usize::from(*self.hint(key)).checked_sub(1)?;
        if self.list.get(guess).is_some_and(|entry| entry.key == key) {
            return self.list.get_mut(guess);
        }
        self.search(key)
    }

    /// [`find`](Self::find), if the key is where it was last seen.
    #[inline(always)]
    pub fn find_at_once(&mut self, key: Handle) -> Option<&Entry<T>> {
        let guess = usize::from(*self.hint(key)).wrapping_sub(1);
        self.list.get(guess).filter(|entry| entry.key == key)
    }

    #[cold]
    fn search(&mut self, key: Handle) -> Option<&mut Entry<T>> {
        let position = self.list.iter().position(|entry| entry.key == key)?;
        self.remember(key, position);
        self.list.get_mut(position)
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
        if self.list.last()?.stamp == stamp {
            return self.list.pop();
        }
        let position = self.list.binary_search_by_key(&stamp, |entry| entry.stamp).ok()?;
        Some(self.list.remove(position))
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) {
        self.list.reserve_exact(more);
    }

    #[inline]
    pub fn remove_all(&mut self) -> Vec<Entry<T>> {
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
