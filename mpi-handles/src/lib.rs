//! Object pools addressed by checked 32-bit handles.
//!
#![doc = include_str!("../README.md")]

mod biased;
mod error;
mod handle;
mod locked;
mod pool;
mod slots;
mod stopped;
mod vacancies;

pub use biased::{BiasedGuard, BiasedLock, prepare_locks};
pub use error::Error;
pub use handle::{Handle, Kind, Storage};
pub use locked::locked;
pub use pool::{Pool, Ref};
pub use stopped::{Copied, Stopped};

/// The number of slots inside a [`Pool`] itself.
pub const DIRECT: u32 = 256;

/// How many handles a direct slot gives out before it repeats one.
pub const GENERATIONS: u32 = (1 << Handle::INDEX_BITS) / DIRECT - 1;

/// How many other indirect objects must be freed before an indirect slot is used again.
pub const QUARANTINE: u32 = 1024;
