//! The buffers of buffered sends.

use core::ffi::c_void;
use std::ptr::{self, NonNull};

use mpi_adi::{Result, error};
use mpi_core::p2p::SendBuffer;

use crate::abi;
use crate::edge::Slot;
use crate::state::{self, Comm, Request, Session};

/// The size of a buffer to attach, which `MPI_BUFFER_AUTOMATIC` ignores.
pub fn buffer_size(size: impl Into<i64>) -> Result<i64> {
    Ok(size.into())
}

unsafe fn attach(place: &SendBuffer, buffer: *mut c_void, size: i64) -> Result<()> {
    if buffer == abi::MPI_BUFFER_AUTOMATIC {
        return place.attach_automatic();
    }
    let len =
        usize::try_from(size).map_err(|_| error!(Arg, "argument size: {size} is negative"))?;
    let start = match NonNull::new(buffer.cast()) {
        Some(start) => start,
        None if len == 0 => NonNull::dangling(),
        None => return Err(error!(Buffer, "the buffer is null, but its size is {size}")),
    };
    // SAFETY: the chapter's contract, until the buffer is detached.
    unsafe { place.attach_raw(NonNull::slice_from_raw_parts(start, len)) }
}

fn detach(place: &SendBuffer, address: Slot<*mut c_void>) -> Result<usize> {
    let (start, len) = match place.detach(state::process()?.device()) {
        Some(Some(memory)) if memory.cast() != NonNull::<u8>::dangling() => {
            (memory.as_ptr().cast(), memory.len())
        }
        Some(None) => (abi::MPI_BUFFER_AUTOMATIC, 0),
        _ => (ptr::null_mut(), 0),
    };
    address.store(start);
    Ok(len)
}

fn start_flush(place: &SendBuffer) -> Result<Request> {
    Ok(place.start_flush(state::process()?.device()))
}

fn flush(place: &SendBuffer) -> Result<()> {
    start_flush(place)?.wait(state::process()?.device())?;
    Ok(())
}

pub unsafe fn buffer_attach(buffer: *mut c_void, size: i64) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe { attach(state::process()?.send_buffer(), buffer, size) }
}

pub fn buffer_detach(buffer_addr: Slot<*mut c_void>) -> Result<usize> {
    detach(state::process()?.send_buffer(), buffer_addr)
}

pub fn buffer_flush() -> Result<()> {
    flush(state::process()?.send_buffer())
}

pub fn buffer_iflush() -> Result<Request> {
    start_flush(state::process()?.send_buffer())
}

pub unsafe fn comm_attach_buffer(comm: &Comm, buffer: *mut c_void, size: i64) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe { attach(comm.send_buffer(), buffer, size) }
}

pub fn comm_detach_buffer(comm: &Comm, buffer_addr: Slot<*mut c_void>) -> Result<usize> {
    detach(comm.send_buffer(), buffer_addr)
}

pub fn comm_flush_buffer(comm: &Comm) -> Result<()> {
    flush(comm.send_buffer())
}

pub fn comm_iflush_buffer(comm: &Comm) -> Result<Request> {
    start_flush(comm.send_buffer())
}

pub unsafe fn session_attach_buffer(
    session: &Session,
    buffer: *mut c_void,
    size: i64,
) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe { attach(session.send_buffer(), buffer, size) }
}

pub fn session_detach_buffer(session: &Session, buffer_addr: Slot<*mut c_void>) -> Result<usize> {
    detach(session.send_buffer(), buffer_addr)
}

pub fn session_flush_buffer(session: &Session) -> Result<()> {
    flush(session.send_buffer())
}

pub fn session_iflush_buffer(session: &Session) -> Result<Request> {
    start_flush(session.send_buffer())
}
