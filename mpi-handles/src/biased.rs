//! The lock of a pool.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A lock that is not re-entrant.
#[derive(Debug, Default)]
pub struct BiasedLock<T>(Mutex<T>);

impl<T> BiasedLock<T> {
    /// An open lock around `value`.
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// Waits for the lock.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
