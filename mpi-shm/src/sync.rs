//! The primitives under the rings and the bell, which the loom models replace with their own.

pub use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::atomic::{Ordering, compiler_fence};
use std::time::Duration;

/// `UnsafeCell` with loom's interface.
#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// The waker's half of a full fence, which costs nothing. [`settle`] is the sleeper's half.
#[inline(always)]
pub fn light_fence() {
    compiler_fence(Ordering::SeqCst);
}

/// Waits, unless woken, for far longer than a processor can keep a store to itself.
pub fn settle(word: &AtomicU32, value: u32) {
    futex_wait(word, value, Duration::from_millis(1));
}

pub fn futex_wait(word: &AtomicU32, value: u32, longest: Duration) {
    let limit =
        libc::timespec { tv_sec: longest.as_secs() as _, tv_nsec: longest.subsec_nanos().into() };
    // SAFETY: both pointers outlive the call. Any early return is a spurious wake-up.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, value, &limit) };
}

pub fn futex_wake(word: &AtomicU32) {
    // SAFETY: the pointer outlives the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}
