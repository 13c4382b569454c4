//! Sends in every mode: blocking, nonblocking and persistent.

use mpi_adi::{Buffer, Device, Mode, Result, Tag, error};

use super::Destination;
use super::address::Route;
use crate::Comm;
use crate::request::{Request, Status, Turn};

/// When a send completes. A ready send is a standard one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// As soon as its buffer can be reused.
    Standard,
    /// Only once a receive has matched it.
    Synchronous,
    /// At once, with a copy in the attached [`SendBuffer`](super::SendBuffer) if need be.
    Buffered,
}

impl SendMode {
    #[inline(always)]
    fn of_device(self) -> Option<Mode> {
        match self {
            Self::Standard => Some(Mode::Standard),
            Self::Synchronous => Some(Mode::Synchronous),
            Self::Buffered => None,
        }
    }
}

impl<D: Device> Comm<D> {
    /// `MPI_Send`, `MPI_Ssend` and `MPI_Bsend`.
    ///
    /// # Safety
    /// See [the module](super).
    #[inline(always)]
    pub unsafe fn send_raw(
        &self,
        data: Buffer<'_>,
        to: Destination,
        tag: Tag,
        mode: SendMode,
    ) -> Result<()> {
        let Some(route) = self.route(to, tag)? else { return Ok(()) };
        // SAFETY: the caller's promise.
        unsafe {
            let Some(mode) = mode.of_device() else { return self.send_buffered(route, data) };
            self.device().send(route.to, route.envelope, data, mode);
        }
        Ok(())
    }

    /// `MPI_Isend`, `MPI_Issend` and `MPI_Ibsend`.
    ///
    /// # Safety
    /// See [the module](super).
    #[inline(always)]
    pub unsafe fn start_send_raw(
        &self,
        data: Buffer<'_>,
        to: Destination,
        tag: Tag,
        mode: SendMode,
    ) -> Result<Request<D>> {
        // SAFETY: the caller's promise.
        unsafe { self.start_routed(self.route(to, tag)?, data, mode) }
    }

    /// `MPI_Send_init`, `MPI_Ssend_init` and `MPI_Bsend_init`.
    ///
    /// # Safety
    /// See [the module](super); it holds for every round.
    pub unsafe fn persistent_send_raw(
        &self,
        data: Buffer<'_>,
        to: Destination,
        tag: Tag,
        mode: SendMode,
    ) -> Result<Request<D>> {
        let (route, kept, comm) = (self.route(to, tag)?, data.keep(), self.clone());
        // SAFETY: the caller's promise.
        let start = move |_: &D| unsafe { comm.start_routed(route, kept.get(), mode) };
        // SAFETY: as above.
        Ok(unsafe { Request::repeating_on((self.device(), self.context_to(to)), data, start) })
    }

    /// # Safety
    /// See [the module](super).
    #[inline(always)]
    pub(super) unsafe fn start_routed(
        &self,
        route: Option<Route>,
        data: Buffer<'_>,
        mode: SendMode,
    ) -> Result<Request<D>> {
        let Some(route) = route else { return Ok(Request::Complete) };
        // SAFETY: the caller's promise.
        unsafe {
            match mode.of_device() {
                Some(mode) => {
                    Ok(self.device().start_send(route.to, route.envelope, data, mode).into())
                }
                None => self.send_buffered(route, data).map(|()| Request::Complete),
            }
        }
    }

    /// Starts a send that has no more use for `data`. Its request may be freed at any time.
    ///
    /// # Safety
    /// `data` must be readable.
    pub(super) unsafe fn start_copy(
        &self,
        route: Route,
        data: Buffer<'_>,
        mode: Mode,
    ) -> Result<Request<D>> {
        let (device, len) = (self.device(), data.len());
        // SAFETY: the caller's promise.
        if mode == Mode::Standard && unsafe { device.try_send(route.to, route.envelope, data) } {
            return Ok(Request::Complete);
        }
        let mut copy = mpi_adi::room_for(len)
            .ok_or_else(|| error!(NoMem, "there is no memory to copy a message of {len} bytes"))?;
        // SAFETY: the caller's promise; the task below keeps the copy until the send is complete.
        let mut send = Request::from(unsafe {
            data.pack(0, &mut copy.spare_capacity_mut()[..len]);
            let copied = Buffer::bytes(copy.as_ptr(), len);
            device.start_send(route.to, route.envelope, copied, mode)
        });
        Ok(Request::spawn(device, self.context(), move |device| {
            let _kept = &copy;
            send.poll(device).map_or(Turn::Idle, |_| Turn::Done(Ok(Status::EMPTY)))
        }))
    }
}
