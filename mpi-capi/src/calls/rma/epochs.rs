//! The calls that begin and end epochs.

use core::ffi::c_int;

use mpi_adi::{Rank, Result, error};
use mpi_rma::Lock;

use crate::abi;
use crate::state::{GroupObject, WinObject};

/// The `MPI_MODE_` bits of a call.
pub struct Assertions(c_int);

impl Assertions {
    fn has(&self, mode: c_int) -> bool {
        self.0 & mode != 0
    }
}

pub fn assertions(bits: c_int) -> Result<Assertions> {
    use abi::*;
    match bits
        & !(MPI_MODE_NOCHECK
            | MPI_MODE_NOSTORE
            | MPI_MODE_NOPUT
            | MPI_MODE_NOPRECEDE
            | MPI_MODE_NOSUCCEED)
    {
        0 => Ok(Assertions(bits)),
        unknown => Err(error!(Assert, "the bits {unknown:#x} are no assertions about a window")),
    }
}

pub fn lock_type(number: c_int) -> Result<Lock> {
    match number {
        abi::MPI_LOCK_EXCLUSIVE => Ok(Lock::Exclusive),
        abi::MPI_LOCK_SHARED => Ok(Lock::Shared),
        _ => Err(error!(Locktype, "{number} is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED")),
    }
}

pub fn win_fence(assert: Assertions, win: &WinObject) -> Result<()> {
    win.fence(assert.has(abi::MPI_MODE_NOSUCCEED))
}

pub fn win_post(group: &GroupObject, _: Assertions, win: &WinObject) -> Result<()> {
    win.post(group)
}

pub fn win_start(group: &GroupObject, _: Assertions, win: &WinObject) -> Result<()> {
    win.start(group)
}

pub fn win_complete(win: &WinObject) -> Result<()> {
    win.complete()
}

pub fn win_wait(win: &WinObject) -> Result<()> {
    win.wait_for_origins()
}

pub fn win_test(win: &WinObject) -> Result<bool> {
    win.test_for_origins()
}

pub fn win_lock(lock: Lock, rank: Option<Rank>, assert: Assertions, win: &WinObject) -> Result<()> {
    rank.map_or(Ok(()), |rank| win.lock(lock, rank, assert.has(abi::MPI_MODE_NOCHECK)))
}

pub fn win_unlock(rank: Option<Rank>, win: &WinObject) -> Result<()> {
    rank.map_or(Ok(()), |rank| win.unlock(rank))
}

pub fn win_lock_all(assert: Assertions, win: &WinObject) -> Result<()> {
    win.lock_all(assert.has(abi::MPI_MODE_NOCHECK))
}

pub fn win_unlock_all(win: &WinObject) -> Result<()> {
    win.unlock_all()
}

#[inline(always)]
pub fn win_flush(rank: Option<Rank>, win: &WinObject) -> Result<()> {
    let Some(rank) = rank else { return Ok(()) };
    win.flush(rank)
}

#[inline(always)]
pub fn win_flush_local(rank: Option<Rank>, win: &WinObject) -> Result<()> {
    let Some(rank) = rank else { return Ok(()) };
    win.flush_local(rank)
}

pub fn win_flush_all(win: &WinObject) -> Result<()> {
    win.flush_all()
}

pub fn win_flush_local_all(win: &WinObject) -> Result<()> {
    win.flush_local_all()
}

#[inline(always)]
pub fn win_sync(win: &WinObject) -> Result<()> {
    win.sync();
    Ok(())
}
