//! The tool information interface, which works whether or not MPI is running.

mod categories;
mod control;
mod events;
mod performance;

use core::ffi::{c_char, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use categories::*;
pub use control::*;
pub use events::*;
use mpi_adi::{Error, ErrorClass, Result};
use mpi_core::ThreadLevel;
pub use performance::*;

use crate::abi;
use crate::edge::{self, Slot, StringOut};

/// How often the interface is initialised.
static USERS: AtomicUsize = AtomicUsize::new(0);

/// Makes the call return `code`.
fn refusal(code: c_int) -> Error {
    Error::new(ErrorClass::User(code), "")
}

pub fn require_initialised() -> Result<()> {
    if USERS.load(Relaxed) == 0 { Err(refusal(abi::MPI_T_ERR_NOT_INITIALIZED)) } else { Ok(()) }
}

pub fn t_init_thread(required: ThreadLevel) -> Result<ThreadLevel> {
    USERS.fetch_add(1, Relaxed);
    Ok(required)
}

pub fn t_finalize() -> Result<()> {
    let before = USERS.try_update(Relaxed, Relaxed, |users| users.checked_sub(1));
    if before.map_err(|_| refusal(abi::MPI_T_ERR_NOT_INITIALIZED))? == 1 {
        control::close_handles();
        performance::close_sessions();
    }
    Ok(())
}

fn nth<T>(mut items: impl Iterator<Item = T>, index: c_int) -> Result<T> {
    let item = usize::try_from(index).ok().and_then(|index| items.nth(index));
    item.ok_or_else(|| refusal(abi::MPI_T_ERR_INVALID_INDEX))
}

fn named(position: Option<usize>) -> Result<usize> {
    position.ok_or_else(|| refusal(abi::MPI_T_ERR_INVALID_NAME))
}

/// A result that the tool may decline with a null pointer.
pub struct Optional<T>(Option<Slot<T>>);

pub unsafe fn optional<T>(pointer: *mut T) -> Result<Optional<T>> {
    // SAFETY: the tool passes a variable or null.
    Ok(Optional(unsafe { edge::result(pointer) }.ok()))
}

impl<T> Optional<T> {
    fn store(self, value: T) {
        if let Some(slot) = self.0 {
            slot.store(value);
        }
    }
}

/// A string result with its length, which counts the terminator.
pub struct Text(Option<StringOut>, Optional<c_int>);

pub unsafe fn text(buffer: *mut c_char, length: *mut c_int) -> Result<Text> {
    // SAFETY: the tool passes null or a variable, and null or a buffer of that length.
    unsafe {
        let capacity = length.as_ref().copied().filter(|capacity| *capacity > 0);
        let room = capacity.and_then(|capacity| edge::string_out(buffer, capacity).ok());
        Ok(Text(room, optional(length)?))
    }
}

impl Text {
    /// Without a buffer, the length is what the whole string would need.
    fn store(self, text: &str) {
        let len = self.0.map_or(text.len(), |room| room.store(text));
        self.1.store(len as c_int + 1);
    }
}
