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
        unsafe { receive(self.device(), self.origin(from, tag)?, into) }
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
        Ok(unsafe { start(self.device(), self.origin(from, tag)?, into) })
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
        // SAFETY: the caller's promise.
        let start = move |_: &D| Ok(unsafe { start(comm.device(), origin, kept.get()) });
        // SAFETY: as above.
        Ok(unsafe { Request::repeating_on((self.device(), self.context()), into, start) })
    }
}

/// # Safety
/// See [the module](super).
#[inline(always)]
pub(super) unsafe fn receive<D: Device>(
    device: &D,
    origin: Option<Origin>,
    into: Buffer<'_>,
) -> Ended {
    let Some(Origin { from, pattern }) = origin else { return Ok(Status::NO_MESSAGE) };
    // SAFETY: the caller's promise.
    unsafe {
        if into.contiguous().is_none() {
            return receive_with_gaps(device, Origin { from, pattern }, into);
        }
        Status::of_transfer(device.receive(from, pattern, into))
    }
}

/// Also refuses a message that ends inside an element, which its sender cannot have meant.
#[inline(never)]
unsafe fn receive_with_gaps<D: Device>(device: &D, origin: Origin, into: Buffer<'_>) -> Ended {
    // SAFETY: the caller's promise.
    let status = Status::of_transfer(unsafe { device.receive(origin.from, origin.pattern, into) })?;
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
    device: &D,
    origin: Option<Origin>,
    into: Buffer<'_>,
) -> Request<D> {
    let Some(Origin { from, pattern }) = origin else { return Request::Complete };
    // SAFETY: the caller's promise.
    Request::Transfer(unsafe { device.start_receive(from, pattern, into) })
}
