//! Owners of libibverbs's objects.

use std::io;
use std::ptr::NonNull;

use ibverbs_sys as sys;

/// The limit of locked memory, in bytes.
pub fn lockable() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a value of the right type.
    unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &raw mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}

/// Adds what to do about an error that a low limit of locked memory can cause.
fn with_advice(error: io::Error) -> io::Error {
    let limit = lockable();
    if limit == usize::MAX || !matches!(error.raw_os_error(), Some(libc::ENOMEM | libc::EPERM)) {
        return error;
    }
    let advice = format!("only {} KiB of memory may be locked: raise ulimit -l", limit >> 10);
    io::Error::new(error.kind(), format!("{error}; {advice}"))
}

/// An object, and the function that destroys it. Whoever holds several drops them in the reverse
/// order of their making.
pub struct Owned<T> {
    object: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T) -> i32,
}

// SAFETY: libibverbs is thread-safe.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// Takes the result of a call that has just returned, and has set `errno` if it is null.
    ///
    /// # Safety
    /// `destroy` must be the counterpart of that call.
    pub unsafe fn new(
        object: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> i32,
    ) -> io::Result<Self> {
        let object = NonNull::new(object).ok_or_else(|| with_advice(io::Error::last_os_error()))?;
        Ok(Self { object, destroy })
    }

    pub fn raw(&self) -> *mut T {
        self.object.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the promise of `new`.
        unsafe { (self.destroy)(self.raw()) };
    }
}

impl Owned<sys::ibv_qp> {
    pub fn number(&self) -> u32 {
        // SAFETY: the queue pair is alive, and its number never changes.
        unsafe { (*self.raw()).qp_num }
    }

    /// Moves the queue pair to a state, setting the attributes that `mask` names.
    pub fn advance(
        &self,
        qp_state: sys::ibv_qp_state::Type,
        attributes: sys::ibv_qp_attr,
        mask: &[sys::ibv_qp_attr_mask],
    ) -> io::Result<()> {
        let mask = mask.iter().fold(sys::ibv_qp_attr_mask::IBV_QP_STATE, |all, &one| all | one);
        let mut attributes = sys::ibv_qp_attr { qp_state, ..attributes };
        // SAFETY: the queue pair is alive, and the attributes outlive the call.
        check(unsafe { sys::ibv_modify_qp(self.raw(), &raw mut attributes, mask.0.cast_signed()) })
    }
}

/// For the calls that return an error number.
#[inline]
pub fn check(status: i32) -> io::Result<()> {
    match status {
        0 => Ok(()),
        ..0 => Err(io::Error::last_os_error()),
        number => Err(io::Error::from_raw_os_error(number)),
    }
}
