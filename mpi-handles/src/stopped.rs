//! Copies objects out of a stopped process that runs this same build, as a debugger needs.

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::slice;

/// A longer array is taken for a sign of damage.
const MOST_BYTES: usize = 1 << 30;

/// The memory of a stopped process: a function that fills bytes from an address, and says if it could.
#[derive(Clone, Copy)]
pub struct Stopped<'a>(pub &'a dyn Fn(usize, &mut [u8]) -> bool);

/// Objects whose pointers lead into the other process. They are never dropped.
pub struct Copied<T>(Box<[MaybeUninit<T>]>);

impl Stopped<'_> {
    /// Copies `len` objects from `first` on.
    ///
    /// # Safety
    /// If the process has that memory, it must hold `T`s there. Nothing may follow or free a
    /// pointer of a copy, except through `self`.
    pub unsafe fn copy<T>(self, first: *const T, len: usize) -> Option<Copied<T>> {
        let size = len.checked_mul(size_of::<T>()).filter(|size| *size <= MOST_BYTES)?;
        let mut room = Box::<[T]>::new_zeroed_slice(len);
        // SAFETY: these are the zeroed bytes of `room`.
        let bytes = unsafe { slice::from_raw_parts_mut(room.as_mut_ptr().cast(), size) };
        (size == 0 || self.0(first.addr(), bytes)).then_some(Copied(room))
    }

    /// Copies the items of a vector that is itself a copy.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    #[expect(clippy::ptr_arg, reason = "a slice would point into the other process")]
    pub unsafe fn items<T>(self, vector: &Vec<T>) -> Option<Copied<T>> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(vector.as_ptr(), vector.len()) }
    }
}

impl<T> Deref for Copied<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the promise made to `copy`.
        unsafe { self.0.assume_init_ref() }
    }
}

impl<T> DerefMut for Copied<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the promise made to `copy`.
        unsafe { self.0.assume_init_mut() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DIRECT, Kind, Pool};

    #[test]
    fn a_pool_shows_its_valid_objects_or_nothing_if_unreadable() {
        let pool = Box::new(Pool::new(Kind::Comm));
        let handles: Vec<_> = (0..3 * DIRECT).map(|value| pool.insert(value).unwrap()).collect();
        handles.iter().step_by(2).for_each(|handle| _ = pool.remove(*handle).unwrap());
        let own = |address: usize, bytes: &mut [u8]| {
            // SAFETY: only the pool's addresses are asked for.
            unsafe { bytes.as_mut_ptr().copy_from(address as *const u8, bytes.len()) };
            true
        };
        let mut seen = Vec::new();
        // SAFETY: this process has the pool there, and does not change it meanwhile.
        unsafe {
            Pool::inspect_stopped(&*pool, Stopped(&own), |value| seen.push(*value)).unwrap();
            assert!(Pool::inspect_stopped(&*pool, Stopped(&|_, _| false), |_| ()).is_none());
        }
        assert!(seen.into_iter().eq((1..3 * DIRECT).step_by(2)));
    }
}
