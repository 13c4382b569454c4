#![doc = include_str!("../README.md")]

mod access;
mod aggregate;
mod agreement;
mod coverage;
mod disk;
mod file;
mod hints;
mod independent;
mod mode;
mod pieces;
mod pointer;
mod representation;
mod strategy;
mod transfers;
mod view;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use access::{Direction, Items, Transfer};
pub use agreement::agree;
pub use disk::delete;
pub use file::{File, Whence};
pub use mode::Mode;
pub use representation::{Conversion, Representation};
pub use transfers::At;
pub use view::View;

/// Nothing behind this crate's locks is left half changed by a panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
