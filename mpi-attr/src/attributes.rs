//! The attributes of one object.

use mpi_handles::{BiasedLock, Handle, Kind, Ref};

use crate::entries::{Entries, Entry, Stamp};
use crate::keyvals::Keyval;
use crate::{Callbacks, Error, KeyError, Keyvals};

struct Attribute<'k, C: Callbacks> {
    /// A predefined attribute has none.
    keyval: Option<Ref<'k, Keyval<C>>>,
    value: C::Value,
}

/// What a callback needs, taken out so that it can run without the list's lock.
struct Call<'k, C: Callbacks> {
    keyval: Ref<'k, Keyval<C>>,
    key: Handle,
    stamp: Stamp,
    value: C::Value,
}

impl<'k, C: Callbacks> Call<'k, C> {
    #[inline]
    fn of(entry: &Entry<Attribute<'k, C>>) -> Option<Self> {
        let keyval = entry.item.keyval.clone()?;
        Some(Self { keyval, key: entry.key, stamp: entry.stamp, value: entry.item.value.clone() })
    }
}

/// The attributes of one object, in the order they were set.
///
/// Every value gets one successful call of its delete callback, also when callbacks change the list.
/// It stays readable during that call. Dropping the list calls nothing: [`clear`](Self::clear) it.
pub struct Attributes<'k, C: Callbacks> {
    entries: BiasedLock<Entries<Attribute<'k, C>>>,
    keyvals: &'k Keyvals<C>,
    kind: Kind,
}

impl<'k, C: Callbacks> Attributes<'k, C> {
    /// An empty list for an object of `kind`.
    #[inline]
    pub const fn new(keyvals: &'k Keyvals<C>, kind: Kind) -> Self {
        Self { entries: BiasedLock::new(Entries::new()), keyvals, kind }
    }

    /// The value under `key`, if there is one.
    #[inline]
    pub fn get(&self, key: Handle) -> Result<Option<C::Value>, KeyError> {
        self.read(key, C::Value::clone)
    }

    /// What `view` makes of the value under `key`. It runs under the list's lock.
    #[inline]
    pub fn read<R>(
        &self,
        key: Handle,
        view: impl FnOnce(&C::Value) -> R,
    ) -> Result<Option<R>, KeyError> {
        // A key that is in the list was checked when it was set, and is kept alive by it.
        if let Some(entry) = self.entries.lock().find(key) {
            return Ok(Some(view(&entry.item.value)));
        }
        self.check_absent(key).map(|()| None)
    }

    /// [`read`](Self::read), if there is a value and this thread can reach it without a call.
    #[inline(always)]
    pub fn read_at_once<R>(&self, key: Handle, view: impl FnOnce(&C::Value) -> R) -> Option<R> {
        self.entries.lock_if_favoured()?.find_at_once(key).map(|entry| view(&entry.item.value))
    }

    #[cold]
    fn check_absent(&self, key: Handle) -> Result<(), KeyError> {
        match self.keyvals.acquire(self.kind, key) {
            Ok(_) | Err(KeyError::Predefined(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Gives the built-in keyval number `index` a value that is neither copied nor deleted.
    pub fn predefine(&self, index: u32, value: C::Value) {
        let key = Handle::builtin(Kind::Keyval, index);
        let mut entries = self.entries.lock();
        let old = entries.find(key).map(|entry| entry.stamp).and_then(|old| entries.remove(old));
        entries.push(key, Attribute { keyval: None, value });
        drop((entries, old));
    }

    /// Deletes the value under `key`, if there is one, and stores `value` as the newest.
    pub fn set(
        &self,
        owner: C::Owner,
        key: Handle,
        value: C::Value,
    ) -> Result<(), Error<C::Error>> {
        self.put(owner, key, self.keyvals.acquire(self.kind, key)?, value)
    }

    #[inline]
    fn put(
        &self,
        owner: C::Owner,
        key: Handle,
        keyval: Ref<'k, Keyval<C>>,
        value: C::Value,
    ) -> Result<(), Error<C::Error>> {
        loop {
            let mut entries = self.entries.lock();
            if entries.find(key).is_none() {
                entries.push(key, Attribute { keyval: Some(keyval), value });
                return Ok(());
            }
            drop(entries);
            self.delete(owner, key)?;
        }
    }

    /// Deletes the value under `key`. It is no error if there is none.
    pub fn delete(&self, owner: C::Owner, key: Handle) -> Result<(), Error<C::Error>> {
        self.keyvals.acquire(self.kind, key)?;
        self.delete_chosen(owner, false, |entries| entries.find(key)).map(drop)
    }

    /// Deletes every attribute, newest first, and stops at the first callback that fails.
    #[inline]
    pub fn clear(&self, owner: C::Owner) -> Result<(), Error<C::Error>> {
        let mut entries = self.entries.lock();
        if entries.all().iter().all(|entry| Self::callbacks(entry).is_some_and(C::ignores_delete)) {
            let removed = entries.remove_all();
            drop((entries, removed));
            return Ok(());
        }
        drop(entries);
        while self.delete_chosen(owner, false, Self::newest)? {}
        Ok(())
    }

    /// The callbacks of an entry that is neither predefined nor dying.
    #[inline]
    fn callbacks<'e>(entry: &'e Entry<Attribute<'k, C>>) -> Option<&'e C> {
        entry.item.keyval.as_ref().filter(|_| !entry.dying).map(|keyval| &keyval.callbacks)
    }

    /// Whether it has no attributes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.lock().all().is_empty()
    }

    /// As [`clear`](Self::clear), for an object that goes whatever the callbacks say: it drops an
    /// attribute whose callback fails, goes on, and returns the first failure.
    pub fn discard(&self, owner: C::Owner) -> Result<(), Error<C::Error>> {
        let mut outcome = Ok(());
        loop {
            match self.delete_chosen(owner, true, Self::newest) {
                Ok(true) => {}
                Ok(false) => return outcome,
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
    }

    #[inline]
    fn newest<'e>(
        entries: &'e mut Entries<Attribute<'k, C>>,
    ) -> Option<&'e mut Entry<Attribute<'k, C>>> {
        entries.all().iter_mut().rfind(|entry| entry.item.keyval.is_some())
    }

    /// Deletes the entry that `choose` picks, and says whether it picked one.
    #[inline]
    fn delete_chosen(
        &self,
        owner: C::Owner,
        regardless: bool,
        choose: impl for<'e> FnOnce(
            &'e mut Entries<Attribute<'k, C>>,
        ) -> Option<&'e mut Entry<Attribute<'k, C>>>,
    ) -> Result<bool, Error<C::Error>> {
        let mut entries = self.entries.lock();
        let Some(entry) = choose(&mut entries) else { return Ok(false) };
        let (key, stamp) = (entry.key, entry.stamp);
        // The callback of a dying entry is further up the stack, or on another thread.
        let call = if entry.dying { None } else { Call::of(entry) };
        entry.dying = true;
        drop(entries);

        let outcome = match &call {
            Some(call) => call.keyval.callbacks.delete(owner, key, &call.value),
            None => Ok(()),
        };
        if outcome.is_ok() || regardless {
            // Bound to a name so that it is dropped after the lock is released.
            let _removed = self.entries.lock().remove(stamp);
        } else if let Some(entry) = self.entries.lock().find(key).filter(|e| e.stamp == stamp) {
            entry.dying = false;
        }
        outcome.map(|()| true).map_err(|error| Error::Delete(key, error))
    }

    /// Offers each attribute to its copy callback, oldest first, and sets the results on `copy`, the
    /// list of the duplicate `copy_owner`. After a failure `copy` is [discarded](Self::discard).
    ///
    /// An attribute that a callback sets meanwhile is not copied, nor one that it deletes in time.
    ///
    /// # Panics
    /// If the lists differ in their keyvals or kind.
    #[inline]
    pub fn copy_to(
        &self,
        owner: C::Owner,
        copy: &Self,
        copy_owner: C::Owner,
    ) -> Result<(), Error<C::Error>> {
        assert!(std::ptr::eq(self.keyvals, copy.keyvals) && self.kind == copy.kind);
        if self.copy_without_callbacks(copy).is_some() {
            return Ok(());
        }
        let (mut done, end) = (0, self.entries.lock().now());
        while let Some(Call { keyval, key, stamp, value }) = self.next_to_copy(done, end) {
            done = stamp;
            let outcome = match keyval.callbacks.copy(owner, key, &value) {
                Ok(Some(value)) => copy.put(copy_owner, key, keyval, value),
                Ok(None) => Ok(()),
                Err(error) => Err(Error::Copy(key, error)),
            };
            if outcome.is_err() {
                return outcome.and(copy.discard(copy_owner));
            }
        }
        Ok(())
    }

    /// Copies the list in one step, if `copy` is new and no callback can tell the difference.
    #[inline]
    fn copy_without_callbacks(&self, copy: &Self) -> Option<()> {
        let mut copied = Entries::new();
        let mut entries = self.entries.lock();
        let is_kept = |entry| Self::callbacks(entry)?.fixed_copy();
        let all = &*entries.all();
        copied.reserve(all.iter().map(|entry| is_kept(entry).map(usize::from)).sum::<Option<_>>()?);
        for entry in all.iter().filter(|entry| is_kept(entry) == Some(true)) {
            let Attribute { keyval, value } = &entry.item;
            copied.push(entry.key, Attribute { keyval: keyval.clone(), value: value.clone() });
        }
        drop(entries);
        let mut target = copy.entries.lock();
        (target.now() == 0).then(|| std::mem::swap(&mut *target, &mut copied))
    }

    #[inline]
    fn next_to_copy(&self, done: Stamp, end: Stamp) -> Option<Call<'k, C>> {
        if done == end {
            return None;
        }
        let entries = self.entries.lock();
        let left = entries.after(done).iter().take_while(|entry| entry.stamp <= end);
        left.filter(|entry| !entry.dying).find_map(Call::of)
    }

    /// The keys that have a value, oldest first.
    pub fn keys(&self) -> Vec<Handle> {
        self.entries.lock().all().iter().map(|entry| entry.key).collect()
    }
}
