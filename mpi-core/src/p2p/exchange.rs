//! A send and a receive in one call.

use mpi_adi::{Buffer, ContextId, Device, Mode, Result, Tag};

use super::address::{Origin, Route};
use super::{Destination, SendMode, receive};
use crate::Comm;
use crate::request::{Ended, Operation, Phase, Request, Source, Status};

/// The destination and tag of an exchange's send.
pub type Outgoing = (Destination, Tag);

/// The source and tag of an exchange's receive.
pub type Incoming = (Source, Option<Tag>);

impl<D: Device> Comm<D> {
    /// `MPI_Sendrecv`.
    ///
    /// # Safety
    /// See [the module](super).
    #[inline(always)]
    pub unsafe fn exchange_raw(
        &self,
        data: Buffer<'_>,
        to: Outgoing,
        into: Buffer<'_>,
        from: Incoming,
    ) -> Ended {
        let (device, (route, origin)) = (self.device(), self.both_ways(to, from)?);
        // SAFETY: the caller's promise.
        unsafe {
            let mut send = None;
            if let Some(Route { to, envelope }) = route {
                send = device.start_send(to, envelope, data, Mode::Standard);
            }
            let ended = receive::receive(self, origin, into);
            if let Some(send) = send {
                device.wait(send);
            }
            ended
        }
    }

    /// `MPI_Sendrecv_replace`.
    ///
    /// # Safety
    /// See [the module](super).
    pub unsafe fn replace_raw(&self, data: Buffer<'_>, to: Outgoing, from: Incoming) -> Ended {
        let (device, (route, origin)) = (self.device(), self.both_ways(to, from)?);
        // SAFETY: the caller's promise.
        unsafe {
            let mut send = self.start_replaced(route, data, origin)?;
            let ended = receive::receive(self, origin, data);
            send.wait(device).and(ended)
        }
    }

    /// `MPI_Isendrecv`.
    ///
    /// # Safety
    /// See [the module](super).
    pub unsafe fn start_exchange_raw(
        &self,
        data: Buffer<'_>,
        to: Outgoing,
        into: Buffer<'_>,
        from: Incoming,
    ) -> Result<Request<D>> {
        let (route, origin) = self.both_ways(to, from)?;
        // SAFETY: the caller's promise.
        unsafe {
            let send = self.start_routed(route, data, SendMode::Standard)?;
            Ok(self.join(send, receive::start(self, origin, into)))
        }
    }

    /// `MPI_Isendrecv_replace`.
    ///
    /// # Safety
    /// See [the module](super).
    pub unsafe fn start_replace_raw(
        &self,
        data: Buffer<'_>,
        to: Outgoing,
        from: Incoming,
    ) -> Result<Request<D>> {
        let (route, origin) = self.both_ways(to, from)?;
        // SAFETY: the caller's promise.
        unsafe {
            let send = self.start_replaced(route, data, origin)?;
            Ok(self.join(send, receive::start(self, origin, data)))
        }
    }

    /// Checks both halves before either starts.
    #[inline(always)]
    pub(super) fn both_ways(
        &self,
        to: Outgoing,
        from: Incoming,
    ) -> Result<(Option<Route>, Option<Origin>)> {
        Ok((self.route(to.0, to.1)?, self.origin(from.0, from.1)?))
    }

    /// Sends what a message from `origin` is about to overwrite.
    unsafe fn start_replaced(
        &self,
        route: Option<Route>,
        data: Buffer<'_>,
        origin: Option<Origin>,
    ) -> Result<Request<D>> {
        // SAFETY: the caller's promise.
        unsafe {
            match route {
                Some(route) if origin.is_some() => self.start_copy(route, data, Mode::Standard),
                _ => self.start_routed(route, data, SendMode::Standard),
            }
        }
    }

    pub(super) fn join(&self, send: Request<D>, receive: Request<D>) -> Request<D> {
        match send {
            Request::Complete => receive,
            _ => {
                let lane = receive.as_view().lane(self.device()).lane();
                let context = self.contexts().find(|context| context.lane() == lane);
                Request::new(Exchange { context: context.unwrap_or(self.context()), send, receive })
            }
        }
    }
}

/// Ends when both halves have, with the receive's status.
struct Exchange<D: Device> {
    context: ContextId,
    send: Request<D>,
    receive: Request<D>,
}

impl<D: Device> Operation<D> for Exchange<D> {
    fn context(&self) -> ContextId {
        self.context
    }

    fn phase(&self, device: &D) -> Phase {
        match self.receive.as_view().phase(device) {
            Phase::Complete => self.send.as_view().phase(device),
            phase => phase,
        }
    }

    fn outcome(&self, device: &D) -> Ended {
        self.receive.as_view().peek(device).unwrap_or(Ok(Status::EMPTY))
    }

    fn finish(&self, device: &D) -> Ended {
        self.send.as_view().wait(device).and(self.receive.as_view().wait(device))
    }

    fn cancel(&self, device: &D) -> Result<()> {
        self.send.cancel(device).and(self.receive.cancel(device))
    }

    fn free(&self, device: &D) -> Result<()> {
        self.send.as_view().free(device).and(self.receive.as_view().free(device))
    }
}
