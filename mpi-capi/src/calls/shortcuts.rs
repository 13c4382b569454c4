//! The usual arguments of the calls whose every instruction counts.
//!
//! Each function takes a row's unconverted arguments. If all are of the plainest sort, it returns
//! the call to make; otherwise the general entry point converts them, or says what is wrong. The
//! call is the chapter's own function, compiled without the rare cases that would cost it registers.
//! Its errors must name their handler themselves.
//!
//! Every `unsafe fn` here has MPI's contract for its pointers.

use core::ffi::{c_int, c_void};
use std::ptr::NonNull;

use mpi_adi::{Buffer, Rank, Result, Tag};
use mpi_attr::{Handle, Value};
use mpi_core::p2p::MAX_TAG;
use mpi_core::request::{Slot, Status as Outcome};

pub use super::collective::shortcuts::*;
use super::p2p;
pub use super::rma::shortcuts::*;
use crate::abi::{self, Datatype, Opaque, Request, Status};
use crate::edge;
use crate::state::{self, COMMS, Comm};

/// The call that a shortcut leads to.
pub trait Call: FnOnce() -> Result<()> {}

impl<F: FnOnce() -> Result<()>> Call for F {}

/// An `int`, or the `MPI_Count` or `MPI_Aint` of a `_c` variant.
pub trait Count: Copy + PartialEq + TryInto<u32> {
    /// Its value, if that is valid and not huge.
    #[inline(always)]
    fn get(self) -> Option<usize> {
        self.try_into().ok().map(|count| count as usize)
    }
}

impl Count for c_int {}
impl Count for i64 {}
impl Count for isize {}

/// A buffer, count, datatype, rank and tag as C passes them.
type Message<C> = (*const c_void, C, Datatype, c_int, c_int);

#[inline(always)]
pub fn communicator(handle: abi::Comm) -> Option<&'static Comm> {
    // SAFETY: as for `edge::lookup`.
    unsafe { COMMS.get_direct(handle.pooled()) }.map(|object| &**object)
}

#[inline(always)]
fn plain(message: Message<impl Count>, comm: &Comm) -> Option<(Buffer<'static>, Rank, Tag)> {
    let (address, count, datatype, peer, tag) = message;
    let (size, peer) = (abi::dense_datatype(datatype)?.1, Rank(peer as u32));
    let (count, tag) = (count.get()?, u32::try_from(tag).ok()?);
    if !edge::is_ordinary(address) {
        std::hint::cold_path();
        (count == 0).then_some(())?;
    }
    let buffer = Buffer::bytes(address.cast(), count * size);
    comm.is_plain_peer(peer).then_some((buffer, peer, Tag(tag & MAX_TAG.0)))
}

#[inline(always)]
unsafe fn status_out<'a>(pointer: *mut Status) -> Option<Option<&'a mut Status>> {
    if pointer == abi::MPI_STATUS_IGNORE {
        return Some(None);
    }
    // SAFETY: the module's contract.
    unsafe { pointer.as_mut() }.map(Some)
}

macro_rules! blocking_sends {
    ($($name:ident)*) => {$(
        #[inline(always)]
        pub unsafe fn $name(
            buf: *const c_void,
            count: impl Count,
            datatype: Datatype,
            dest: c_int,
            tag: c_int,
            comm: abi::Comm,
        ) -> Option<impl Call> {
            let comm = communicator(comm)?;
            let (buf, dest, tag) = plain((buf, count, datatype, dest, tag), comm)?;
            Some(#[inline(always)] move || {
                // SAFETY: the module's contract.
                unsafe { p2p::$name(buf, dest.into(), tag, comm) }
                    .map_err(|error| edge::raise_in(comm.context(), error))
            })
        }
    )*};
}

blocking_sends!(send ssend bsend);

#[inline(always)]
pub unsafe fn isend(
    buf: *const c_void,
    count: impl Count,
    datatype: Datatype,
    dest: c_int,
    tag: c_int,
    comm: abi::Comm,
    request: *mut Request,
) -> Option<impl Call> {
    let (comm, request) = (communicator(comm)?, NonNull::new(request)?);
    let (buf, dest, tag) = plain((buf, count, datatype, dest, tag), comm)?;
    // SAFETY: the module's contract.
    Some(
        #[inline(always)]
        move || unsafe { store(request, p2p::isend(buf, dest.into(), tag, comm)?) },
    )
}

#[inline(always)]
pub unsafe fn irecv(
    buf: *mut c_void,
    count: impl Count,
    datatype: Datatype,
    source: c_int,
    tag: c_int,
    comm: abi::Comm,
    request: *mut Request,
) -> Option<impl Call> {
    let (comm, request) = (communicator(comm)?, NonNull::new(request)?);
    let (buf, source, tag) = plain((buf, count, datatype, source, tag), comm)?;
    // SAFETY: the module's contract.
    Some(
        #[inline(always)]
        move || unsafe { store(request, p2p::irecv(buf, source.into(), Some(tag), comm)?) },
    )
}

#[inline(always)]
unsafe fn store(place: NonNull<Request>, request: state::Request) -> Result<()> {
    // SAFETY: the module's contract.
    edge::new_request(request).map(|handle| unsafe { place.write_unaligned(handle) })
}

#[inline(always)]
pub unsafe fn recv(
    buf: *mut c_void,
    count: impl Count,
    datatype: Datatype,
    source: c_int,
    tag: c_int,
    comm: abi::Comm,
    status: *mut Status,
) -> Option<impl Call> {
    // SAFETY: the module's contract.
    let (comm, status) = (communicator(comm)?, unsafe { status_out(status) }?);
    let (buf, source, tag) = plain((buf, count, datatype, source, tag), comm)?;
    // SAFETY: the module's contract.
    Some(
        #[inline(always)]
        move || unsafe { p2p::recv(buf, source.into(), Some(tag), comm, status) },
    )
}

#[inline(always)]
pub unsafe fn sendrecv(
    sendbuf: *const c_void,
    sendcount: impl Count,
    sendtype: Datatype,
    dest: c_int,
    sendtag: c_int,
    recvbuf: *mut c_void,
    recvcount: impl Count,
    recvtype: Datatype,
    source: c_int,
    recvtag: c_int,
    comm: abi::Comm,
    status: *mut Status,
) -> Option<impl Call> {
    // SAFETY: the module's contract.
    let (comm, status) = (communicator(comm)?, unsafe { status_out(status) }?);
    let (data, dest, sendtag) = plain((sendbuf, sendcount, sendtype, dest, sendtag), comm)?;
    let (into, source, recvtag) = plain((recvbuf, recvcount, recvtype, source, recvtag), comm)?;
    // SAFETY: the module's contract.
    Some(
        #[inline(always)]
        move || unsafe {
            p2p::sendrecv(
                data,
                dest.into(),
                sendtag,
                into,
                source.into(),
                Some(recvtag),
                comm,
                status,
            )
        },
    )
}

#[inline(always)]
pub unsafe fn wait(request: *mut Request, status: *mut Status) -> Option<impl Call> {
    // SAFETY: the module's contract.
    let (request, status) = unsafe { (request.as_mut()?, status_out(status)?) };
    let (mut handle, index) = (*request, edge::builtin_index(*request)?);
    let device = state::active_process()?.device();
    Some(
        #[inline(always)]
        move || {
            *request = abi::MPI_REQUEST_NULL;
            match index {
                0 => edge::report(status, Ok(Outcome::NO_MESSAGE)),
                _ => edge::report(status, handle.wait(device)),
            }
        },
    )
}

#[inline(always)]
pub unsafe fn get_attr(
    comm: abi::Comm,
    keyval: c_int,
    value: *mut c_void,
    flag: *mut c_int,
) -> Option<impl Call> {
    // SAFETY: as for `edge::lookup`.
    let comm = unsafe { COMMS.get_direct(comm.pooled()) }?;
    let (value, flag) = (NonNull::new(value)?.cast::<*mut c_void>(), NonNull::new(flag)?);
    // A list holds only keyvals that the program made, whose numbers are their handles.
    let found = comm.attributes.read_at_once(Handle::from_raw(keyval), Value::to_c)?;
    Some(move || {
        // SAFETY: the module's contract.
        unsafe {
            value.write_unaligned(found);
            flag.write_unaligned(1);
        }
        Ok(())
    })
}
