//! Sends and receives.

use mpi_adi::{Result, Tag};
use mpi_core::p2p::{Destination, Outgoing, SendMode};
use mpi_core::request::Source;

use super::checked::{self, complete};
use crate::abi::Status;
use crate::edge::{Data, report};
use crate::state::{Comm, Request};

#[inline(always)]
unsafe fn send_in(mode: SendMode, buf: impl Data, to: Outgoing, comm: &Comm) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe {
        match buf.checked() {
            None => comm.send_raw(buf.buffer(), to.0, to.1, mode),
            Some(buf) => complete(comm.start_checked_send(buf, to, mode)?, comm, None),
        }
    }
}

#[inline(always)]
unsafe fn start_in(mode: SendMode, buf: impl Data, to: Outgoing, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe {
        match buf.checked() {
            None => comm.start_send_raw(buf.buffer(), to.0, to.1, mode),
            Some(buf) => comm.start_checked_send(buf, to, mode),
        }
    }
}

unsafe fn init_in(mode: SendMode, buf: impl Data, to: Outgoing, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe {
        match buf.checked() {
            None => comm.persistent_send_raw(buf.buffer(), to.0, to.1, mode),
            Some(buf) => Ok(checked::send_init(buf, to, mode, comm)),
        }
    }
}

#[inline(always)]
pub unsafe fn send(buf: impl Data, dest: Destination, tag: Tag, comm: &Comm) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe { send_in(SendMode::Standard, buf, (dest, tag), comm) }
}

#[inline(always)]
pub unsafe fn ssend(buf: impl Data, dest: Destination, tag: Tag, comm: &Comm) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe { send_in(SendMode::Synchronous, buf, (dest, tag), comm) }
}

#[inline(always)]
pub unsafe fn bsend(buf: impl Data, dest: Destination, tag: Tag, comm: &Comm) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe { send_in(SendMode::Buffered, buf, (dest, tag), comm) }
}

#[inline(always)]
pub unsafe fn isend(buf: impl Data, dest: Destination, tag: Tag, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { start_in(SendMode::Standard, buf, (dest, tag), comm) }
}

pub unsafe fn issend(buf: impl Data, dest: Destination, tag: Tag, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { start_in(SendMode::Synchronous, buf, (dest, tag), comm) }
}

pub unsafe fn ibsend(buf: impl Data, dest: Destination, tag: Tag, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { start_in(SendMode::Buffered, buf, (dest, tag), comm) }
}

pub unsafe fn send_init(
    buf: impl Data,
    dest: Destination,
    tag: Tag,
    comm: &Comm,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { init_in(SendMode::Standard, buf, (dest, tag), comm) }
}

pub unsafe fn ssend_init(
    buf: impl Data,
    dest: Destination,
    tag: Tag,
    comm: &Comm,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { init_in(SendMode::Synchronous, buf, (dest, tag), comm) }
}

pub unsafe fn bsend_init(
    buf: impl Data,
    dest: Destination,
    tag: Tag,
    comm: &Comm,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { init_in(SendMode::Buffered, buf, (dest, tag), comm) }
}

#[inline(always)]
pub unsafe fn recv(
    buf: impl Data,
    source: Source,
    tag: Option<Tag>,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe {
        match buf.checked() {
            None => report(status, comm.receive_raw(buf.buffer(), source, tag)),
            Some(buf) => complete(comm.start_checked_receive(buf, (source, tag))?, comm, status),
        }
    }
}

#[inline(always)]
pub unsafe fn irecv(
    buf: impl Data,
    source: Source,
    tag: Option<Tag>,
    comm: &Comm,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe {
        match buf.checked() {
            None => comm.start_receive_raw(buf.buffer(), source, tag),
            Some(buf) => comm.start_checked_receive(buf, (source, tag)),
        }
    }
}

pub unsafe fn recv_init(
    buf: impl Data,
    source: Source,
    tag: Option<Tag>,
    comm: &Comm,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe {
        match buf.checked() {
            None => comm.persistent_receive_raw(buf.buffer(), source, tag),
            Some(buf) => Ok(checked::recv_init(buf, (source, tag), comm)),
        }
    }
}

#[inline(always)]
pub unsafe fn sendrecv(
    sendbuf: impl Data,
    dest: Destination,
    sendtag: Tag,
    recvbuf: impl Data,
    source: Source,
    recvtag: Option<Tag>,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<()> {
    let (to, from) = ((dest, sendtag), (source, recvtag));
    // SAFETY: the chapter's contract.
    unsafe {
        match recvbuf.checked() {
            None => report(status, comm.exchange_raw(sendbuf.buffer(), to, recvbuf.buffer(), from)),
            Some(into) => complete(
                comm.start_checked_exchange(sendbuf.checked(), to, into, from)?,
                comm,
                status,
            ),
        }
    }
}

pub unsafe fn isendrecv(
    sendbuf: impl Data,
    dest: Destination,
    sendtag: Tag,
    recvbuf: impl Data,
    source: Source,
    recvtag: Option<Tag>,
    comm: &Comm,
) -> Result<Request> {
    let (to, from) = ((dest, sendtag), (source, recvtag));
    // SAFETY: the chapter's contract.
    unsafe {
        match recvbuf.checked() {
            None => comm.start_exchange_raw(sendbuf.buffer(), to, recvbuf.buffer(), from),
            Some(into) => comm.start_checked_exchange(sendbuf.checked(), to, into, from),
        }
    }
}

pub unsafe fn sendrecv_replace(
    buf: impl Data,
    dest: Destination,
    sendtag: Tag,
    source: Source,
    recvtag: Option<Tag>,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<()> {
    let (to, from) = ((dest, sendtag), (source, recvtag));
    // SAFETY: the chapter's contract.
    unsafe {
        match buf.checked() {
            None => report(status, comm.replace_raw(buf.buffer(), to, from)),
            Some(buf) => complete(comm.start_checked_exchange(None, to, buf, from)?, comm, status),
        }
    }
}

pub unsafe fn isendrecv_replace(
    buf: impl Data,
    dest: Destination,
    sendtag: Tag,
    source: Source,
    recvtag: Option<Tag>,
    comm: &Comm,
) -> Result<Request> {
    let (to, from) = ((dest, sendtag), (source, recvtag));
    // SAFETY: the chapter's contract.
    unsafe {
        match buf.checked() {
            None => comm.start_replace_raw(buf.buffer(), to, from),
            Some(buf) => comm.start_checked_exchange(None, to, buf, from),
        }
    }
}
