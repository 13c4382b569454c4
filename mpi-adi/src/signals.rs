//! Keeps the program's signals away from the library's threads.

use std::{mem, ptr};

/// Runs `spawn` with every signal blocked, so that the new thread takes none of the program's.
pub fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are plain C data that outlive the calls.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        spawned
    }
}
