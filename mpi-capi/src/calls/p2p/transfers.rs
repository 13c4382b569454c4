//! Sends and receives.

use mpi_adi::{Buffer, Result, Tag};
use mpi_core::p2p::{Destination, SendMode};
use mpi_core::request::Source;

use crate::abi::Status;
use crate::edge::report;
use crate::state::{Comm, Request};

#[inline(always)]
pub unsafe fn send(buf: Buffer, dest: Destination, tag: Tag, comm: &Comm) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe { comm.send_raw(buf, dest, tag, SendMode::Standard) }
}

#[inline(always)]
pub unsafe fn ssend(buf: Buffer, dest: Destination, tag: Tag, comm: &Comm) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe { comm.send_raw(buf, dest, tag, SendMode::Synchronous) }
}

#[inline(always)]
pub unsafe fn bsend(buf: Buffer, dest: Destination, tag: Tag, comm: &Comm) -> Result<()> {
    // SAFETY: the chapter's contract.
    unsafe { comm.send_raw(buf, dest, tag, SendMode::Buffered) }
}

#[inline(always)]
pub unsafe fn isend(buf: Buffer, dest: Destination, tag: Tag, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.start_send_raw(buf, dest, tag, SendMode::Standard) }
}

pub unsafe fn issend(buf: Buffer, dest: Destination, tag: Tag, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.start_send_raw(buf, dest, tag, SendMode::Synchronous) }
}

pub unsafe fn ibsend(buf: Buffer, dest: Destination, tag: Tag, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.start_send_raw(buf, dest, tag, SendMode::Buffered) }
}

pub unsafe fn send_init(buf: Buffer, dest: Destination, tag: Tag, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.persistent_send_raw(buf, dest, tag, SendMode::Standard) }
}

pub unsafe fn ssend_init(buf: Buffer, dest: Destination, tag: Tag, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.persistent_send_raw(buf, dest, tag, SendMode::Synchronous) }
}

pub unsafe fn bsend_init(buf: Buffer, dest: Destination, tag: Tag, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.persistent_send_raw(buf, dest, tag, SendMode::Buffered) }
}

#[inline(always)]
pub unsafe fn recv(
    buf: Buffer,
    source: Source,
    tag: Option<Tag>,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<()> {
    // SAFETY: the chapter's contract.
    report(status, unsafe { comm.receive_raw(buf, source, tag) })
}

#[inline(always)]
pub unsafe fn irecv(buf: Buffer, source: Source, tag: Option<Tag>, comm: &Comm) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.start_receive_raw(buf, source, tag) }
}

pub unsafe fn recv_init(
    buf: Buffer,
    source: Source,
    tag: Option<Tag>,
    comm: &Comm,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.persistent_receive_raw(buf, source, tag) }
}

#[inline(always)]
pub unsafe fn sendrecv(
    sendbuf: Buffer,
    dest: Destination,
    sendtag: Tag,
    recvbuf: Buffer,
    source: Source,
    recvtag: Option<Tag>,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<()> {
    // SAFETY: the chapter's contract.
    report(status, unsafe {
        comm.exchange_raw(sendbuf, (dest, sendtag), recvbuf, (source, recvtag))
    })
}

pub unsafe fn isendrecv(
    sendbuf: Buffer,
    dest: Destination,
    sendtag: Tag,
    recvbuf: Buffer,
    source: Source,
    recvtag: Option<Tag>,
    comm: &Comm,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.start_exchange_raw(sendbuf, (dest, sendtag), recvbuf, (source, recvtag)) }
}

pub unsafe fn sendrecv_replace(
    buf: Buffer,
    dest: Destination,
    sendtag: Tag,
    source: Source,
    recvtag: Option<Tag>,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<()> {
    // SAFETY: the chapter's contract.
    report(status, unsafe { comm.replace_raw(buf, (dest, sendtag), (source, recvtag)) })
}

pub unsafe fn isendrecv_replace(
    buf: Buffer,
    dest: Destination,
    sendtag: Tag,
    source: Source,
    recvtag: Option<Tag>,
    comm: &Comm,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.start_replace_raw(buf, (dest, sendtag), (source, recvtag)) }
}
