//! Receives: blocking, nonblocking and persistent.

use mpi_adi::{Buffer, Device, Result, Tag, error};

use super::address::Origin;
use crate::Comm;
use crate::request::{Ended, Failure, Request, Source, Status};

impl<D: Device> Comm<D> {
    /// `MPI_Recv`. A `tag` of `None` is `MPI_ANY_TAG`.
    ///
    /// # Safety
    /// See [the module](super).
    #[inline(always)]
    pub unsafe fn receive_raw(&self, into: Buffer<'_>, from: Source, tag: Option<Tag>) -> Ended {
        // SAFETY: the caller's promise.
        unsafe { receive(self, self.origin(from, tag)?, into) }
    }

    /// `MPI_Irecv`.
    ///
    /// # Safety
    /// See [the module](super).
    #[inline(always)]
    pub unsafe fn start_receive_raw(
        &self,
        into: Buffer<'_>,
        from: Source,
        tag: Option<Tag>,
    ) -> Result<Request<D>> {
        // SAFETY: the caller's promise.
        Ok(unsafe { start(self, self.origin(from, tag)?, into) })
    }

    /// `MPI_Recv_init`.
    ///
    /// # Safety
    /// See [the module](super); it holds for every round.
    pub unsafe fn persistent_receive_raw(
        &self,
        into: Buffer<'_>,
        from: Source,
        tag: Option<Tag>,
    ) -> Result<Request<D>> {
        // Holding the communicator keeps its messages if the program frees it first.
        let (origin, kept, comm) = (self.origin(from, tag)?, into.keep(), self.clone());
        let context = origin.map_or(self.context(), |origin| origin.pattern.context());
        // SAFETY: the caller's promise.
        let start = move |_: &D| Ok(unsafe { start(&comm, origin, kept.get()) });
        // SAFETY: as above.
        Ok(unsafe { Request::repeating_on((self.device(), context), into, start) })
    }
}

/// # Safety
/// See [the module](super).
#[inline(always)]
pub(super) unsafe fn receive<D: Device>(
    comm: &Comm<D>,
    origin: Option<Origin>,
    into: Buffer<'_>,
) -> Ended {
    let Some(origin) = origin else { return Ok(Status::NO_MESSAGE) };
    // SAFETY: the caller's promise.
    unsafe {
        if into.contiguous().is_none() || comm.must_defer(origin) {
            return receive_slowly(comm, origin, into);
        }
        Status::of_transfer(comm.device().receive(origin.from, origin.pattern, into))
    }
}

/// Also refuses a message that ends inside an element, which its sender cannot have meant.
#[inline(never)]
unsafe fn receive_slowly<D: Device>(comm: &Comm<D>, origin: Origin, into: Buffer<'_>) -> Ended {
    // SAFETY: the caller's promise.
    let status = unsafe {
        match comm.must_defer(origin) {
            true => comm.defer(origin, into).wait(comm.device()),
            false => Status::of_transfer(comm.device().receive(origin.from, origin.pattern, into)),
        }
    }?;
    let whole = require_whole_elements(into, status.bytes);
    whole.map(|()| status).map_err(|error| Failure::new(error, origin.pattern.context(), status))
}

#[inline(always)]
pub(super) fn require_whole_elements(into: Buffer<'_>, bytes: usize) -> Result<()> {
    if bytes < into.len() && into.typed().2.elements_in(bytes).is_none() {
        return Err(error!(
            Type,
            "the message's {bytes} bytes end inside an element of the datatype"
        ));
    }
    Ok(())
}

/// # Safety
/// See [the module](super).
#[inline(always)]
pub(super) unsafe fn start<D: Device>(
    comm: &Comm<D>,
    origin: Option<Origin>,
    into: Buffer<'_>,
) -> Request<D> {
    let Some(origin) = origin else { return Request::Complete };
    // SAFETY: the caller's promise.
    unsafe {
        if comm.must_defer(origin) {
            return comm.defer(origin, into);
        }
        Request::Transfer(comm.device().start_receive(origin.from, origin.pattern, into))
    }
}
