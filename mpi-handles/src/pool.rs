//! The life of a pooled object, from `insert` to its last reference.

use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;

use crate::slots::{Slot, Slots};
use crate::vacancies::Vacancies;
use crate::{BiasedGuard, BiasedLock, DIRECT, Error, Handle, Kind, Stopped, Storage};

/// Objects of one [`Kind`], each named by a [`Handle`]. An object stays where it is put.
///
/// A handle is valid until it has been removed as often as it was given out. The object lives until
/// then, or until its last [`Ref`] has gone. It is never dropped under the pool's lock, so its
/// destructor may use the pool.
pub struct Pool<T> {
    slots: Slots<T>,
    vacancies: BiasedLock<Vacancies>,
    kind: Kind,
}

// SAFETY: threads share `&T` and any of them may take or drop a `T`, as with `Arc`. A value is
// written and taken only under the lock while its slot has no references.
unsafe impl<T: Send + Sync> Sync for Pool<T> {}

impl<T> Pool<T> {
    /// An empty pool. It allocates nothing while it holds at most [`DIRECT`] objects.
    pub const fn new(kind: Kind) -> Self {
        Self { slots: Slots::new(), vacancies: BiasedLock::new(Vacancies::new()), kind }
    }

    /// The kind of the pool's handles.
    pub const fn kind(&self) -> Kind {
        self.kind
    }

    /// Stores `value` under a new handle.
    #[inline]
    pub fn insert(&self, value: T) -> Result<Handle, Error> {
        let mut vacancies = self.vacancies.lock();
        let (slot, handle) =
            vacancies.take(&self.slots, self.kind).ok_or(Error::Exhausted(self.kind))?;
        // SAFETY: the slot was just taken, under the lock.
        unsafe { Self::fill(slot, handle, value) };
        Ok(handle)
    }

    /// Stores a predefined object under a handle that [`insert`](Self::insert) never gives out: a
    /// built-in one, or a direct one with an index below [`DIRECT`].
    ///
    /// It needs the direct slot `index % DIRECT`, so predefine objects before inserting others.
    pub fn insert_as(&self, handle: Handle, value: T) -> Result<(), Error> {
        let reserved = match handle.storage() {
            Storage::Builtin => true,
            Storage::Direct => handle.index() < DIRECT,
            Storage::Null | Storage::Indirect => false,
        };
        if !reserved || handle.kind() != Some(self.kind) {
            return Err(Error::Forged(handle, self.kind));
        }
        let mut vacancies = self.vacancies.lock();
        let slot = vacancies
            .take_numbered(&self.slots, Slots::<T>::number(handle))
            .ok_or(Error::Taken(handle, self.kind))?;
        // SAFETY: the slot was just taken, under the lock.
        unsafe { Self::fill(slot, handle, value) };
        Ok(())
    }

    /// # Safety
    /// `slot` is vacant and on no free list, and the caller holds the lock.
    #[inline]
    unsafe fn fill(slot: &Slot<T>, handle: Handle, value: T) {
        // SAFETY: nobody else can reach a vacant slot's value.
        unsafe { slot.value().write(value) };
        slot.name.set(handle.raw() as u32);
        slot.shares.set(1);
        slot.refs.set(1);
        slot.publish();
    }

    #[inline]
    fn find(&self, handle: Handle) -> Result<&Slot<T>, Error> {
        self.slots.find(handle).ok_or_else(|| Error::missing(handle, self.kind))
    }

    /// Whether `handle` is valid.
    #[inline]
    pub fn contains(&self, handle: Handle) -> bool {
        self.slots.find(handle).is_some()
    }

    /// The object's address, good for as long as it lives and the pool stays where it is.
    /// Takes no lock and writes nothing.
    #[inline]
    pub fn as_ptr(&self, handle: Handle) -> Result<NonNull<T>, Error> {
        self.find(handle).map(Slot::value)
    }

    /// [`as_ptr`](Self::as_ptr) for a fast path, which can ask for the reason afterwards.
    #[inline(always)]
    pub fn locate(&self, handle: Handle) -> Option<NonNull<T>> {
        self.slots.find(handle).map(Slot::value)
    }

    /// Borrows the object without counting the borrow. Takes no lock and writes nothing.
    ///
    /// # Safety
    /// If `handle` is valid, the object must live from the start of this call to the borrow's last
    /// use: MPI asks the same of a program that passes a handle. Any other `handle` is allowed.
    #[inline]
    pub unsafe fn get(&self, handle: Handle) -> Result<&T, Error> {
        // SAFETY: a slot that answers holds a value, which the caller keeps alive.
        self.as_ptr(handle).map(|value| unsafe { value.as_ref() })
    }

    /// As [`get`](Self::get), but finds only the objects inside the pool itself, and so makes no call.
    ///
    /// # Safety
    /// As for [`get`](Self::get).
    #[inline(always)]
    pub unsafe fn get_direct(&self, handle: Handle) -> Option<&T> {
        // SAFETY: as in `get`.
        self.slots.find_direct(handle).map(|slot| unsafe { slot.value().as_ref() })
    }

    /// Keeps [`get_direct`](Self::get_direct) from finding an object that has a handle now, which
    /// sends a fast path the general way at no cost to it. All else still finds the object.
    pub fn veil(&self, handle: Handle) {
        let _lock = self.vacancies.lock();
        self.slots.find_direct(handle).into_iter().for_each(Slot::veil);
    }

    /// Borrows the object of a pool that nobody else is using.
    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Result<&mut T, Error> {
        // SAFETY: a slot that answers holds a value, and every other borrow of it borrows the pool.
        self.as_ptr(handle).map(|mut value| unsafe { value.as_mut() })
    }

    /// A counted reference, which keeps the object alive after its handle is removed.
    #[inline]
    pub fn acquire(&self, handle: Handle) -> Result<Ref<'_, T>, Error> {
        let _lock = self.vacancies.lock();
        Ok(self.count(self.find(handle)?))
    }

    /// As [`acquire`](Self::acquire), but also finds an object that only references keep alive.
    pub fn acquire_lingering(&self, handle: Handle) -> Result<Ref<'_, T>, Error> {
        let vacancies = self.vacancies.lock();
        let number = Slots::<T>::number(handle);
        (number < vacancies.fresh)
            .then(|| self.slots.at(number))
            .filter(|slot| slot.refs.get() != 0 && slot.handle() == handle)
            .map(|slot| self.count(slot))
            .ok_or_else(|| Error::missing(handle, self.kind))
    }

    /// The caller holds the lock, and `slot` a value.
    #[inline]
    fn count<'a>(&'a self, slot: &'a Slot<T>) -> Ref<'a, T> {
        slot.refs.increment();
        Ref { pool: self, slot }
    }

    /// Gives `handle` back, and returns the object if nothing else keeps it alive.
    #[inline]
    pub fn remove(&self, handle: Handle) -> Result<Option<T>, Error> {
        let mut vacancies = self.vacancies.lock();
        let slot = self.find(handle)?;
        if slot.shares.decrement() != 0 {
            return Ok(None);
        }
        slot.hide();
        // SAFETY: this is the reference that the shares held.
        Ok(unsafe { self.release(&mut vacancies, slot) })
    }

    /// # Safety
    /// The caller gives up one of the slot's references.
    #[inline]
    unsafe fn release(&self, vacancies: &mut Vacancies, slot: &Slot<T>) -> Option<T> {
        if slot.refs.decrement() != 0 {
            return None;
        }
        vacancies.give(&self.slots, slot);
        // SAFETY: the last reference owns the value, and the lock keeps the slot from being refilled.
        Some(unsafe { slot.value().read() })
    }

    /// The valid handles, in the order of their slots: at the end of a program, its leaks.
    pub fn handles(&self) -> Vec<Handle> {
        let vacancies = self.vacancies.lock();
        let slots = (0..vacancies.fresh).map(|number| self.slots.at(number));
        slots.filter(|slot| slot.shares.get() != 0).map(Slot::handle).collect()
    }

    /// References to the objects of [`handles`](Self::handles), less those removed meanwhile.
    pub fn iter(&self) -> impl Iterator<Item = Ref<'_, T>> {
        self.handles().into_iter().filter_map(|handle| self.acquire(handle).ok())
    }

    /// Shows `each` a copy of every object with a valid handle in the pool at `address` in another
    /// process. `None` if its memory cannot be read.
    ///
    /// # Safety
    /// As for [`Stopped::copy`], of the pool and of its objects.
    pub unsafe fn inspect_stopped(
        address: *const Self,
        memory: Stopped,
        mut each: impl FnMut(&T),
    ) -> Option<()> {
        // SAFETY: the caller's promise. A slot's shares are counted only while it holds a value.
        unsafe {
            let pool = memory.copy(address, 1)?;
            let mut visit = |slots: &[Slot<T>]| {
                slots
                    .iter()
                    .filter(|slot| slot.shares.get() != 0)
                    .for_each(|slot| each(slot.value().as_ref()))
            };
            let (direct, blocks) = pool[0].slots.parts();
            visit(direct);
            for (first, len) in blocks {
                visit(&memory.copy(first, len)?);
            }
        }
        Some(())
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        let used = self.vacancies.lock().fresh;
        for slot in (0..used).map(|number| self.slots.at(number)) {
            if slot.refs.get() != 0 {
                // SAFETY: a slot with references holds a value, and nothing borrows the pool.
                unsafe { slot.value().drop_in_place() };
            }
        }
    }
}

impl<T> fmt::Debug for Pool<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("kind", &self.kind).field("handles", &self.handles()).finish()
    }
}

/// A counted reference to an object in a [`Pool`]. While one thread uses the pool, counting needs
/// no atomic read-modify-write.
pub struct Ref<'pool, T> {
    pool: &'pool Pool<T>,
    slot: &'pool Slot<T>,
}

// SAFETY: a `Ref` can do no more than a `&Pool`.
unsafe impl<T: Send + Sync> Send for Ref<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Ref<'_, T> {}

impl<T> Ref<'_, T> {
    /// The object's handle, which may have been removed.
    #[inline]
    pub fn handle(this: &Self) -> Handle {
        this.slot.handle()
    }

    /// Gives the handle out once more, valid again if it had been removed, as
    /// `MPI_Comm_get_errhandler` does. It takes one more [`Pool::remove`].
    pub fn share(this: &Self) -> Handle {
        let _lock = this.pool.vacancies.lock();
        if this.slot.shares.get() == 0 {
            this.slot.refs.increment();
            this.slot.publish();
        }
        this.slot.shares.increment();
        this.slot.handle()
    }

    #[inline(never)]
    fn drop_last(&mut self, mut vacancies: BiasedGuard<'_, Vacancies>) {
        // SAFETY: this is the reference being given up.
        let value = unsafe { self.pool.release(&mut vacancies, self.slot) };
        drop((vacancies, value));
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this reference keeps the value in its slot.
        unsafe { self.slot.value().as_ref() }
    }
}

impl<T> Clone for Ref<'_, T> {
    #[inline]
    fn clone(&self) -> Self {
        let _lock = self.pool.vacancies.lock();
        self.pool.count(self.slot)
    }
}

impl<T> Drop for Ref<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let vacancies = self.pool.vacancies.lock();
        if self.slot.refs.get() > 1 {
            self.slot.refs.decrement();
        } else {
            self.drop_last(vacancies);
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Ref<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ref").field(&Self::handle(self)).field(&**self).finish()
    }
}
