//! The safe face of point-to-point communication, for plain data.

use std::mem;

use bytemuck::{NoUninit, Pod};
use mpi_adi::{Buffer, Device, Result, Tag};

use super::{Destination, SendMode};
use crate::Comm;
use crate::request::{Ended, Request, Source, Status};

impl<D: Device> Comm<D> {
    /// Sends `data` in the standard mode.
    #[inline]
    pub fn send<T: NoUninit>(
        &self,
        data: &[T],
        to: impl Into<Destination>,
        tag: Tag,
    ) -> Result<()> {
        self.send_with(SendMode::Standard, data, to, tag)
    }

    /// Sends `data` in any mode.
    #[inline]
    pub fn send_with<T: NoUninit>(
        &self,
        mode: SendMode,
        data: &[T],
        to: impl Into<Destination>,
        tag: Tag,
    ) -> Result<()> {
        // SAFETY: the borrow lasts until the send is complete.
        unsafe { self.send_raw(Buffer::of(data), to.into(), tag, mode) }
    }

    /// Receives a message that fits `into`. A `tag` of `None` accepts any.
    #[inline]
    pub fn receive<T: Pod>(
        &self,
        into: &mut [T],
        from: impl Into<Source>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Status> {
        // SAFETY: the borrow lasts until the receive is complete.
        Ok(unsafe { self.receive_raw(Buffer::of_mut(into), from.into(), tag.into()) }?)
    }

    /// Receives a message of any length.
    pub fn receive_vec<T: Pod>(
        &self,
        from: impl Into<Source>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<(Vec<T>, Status)> {
        let (message, status) = self.claim(from, tag.into())?;
        let mut items = vec![T::zeroed(); status.count::<T>()];
        // SAFETY: the borrow lasts until the receive is complete.
        let mut request =
            unsafe { message.start_receive_raw(self.device(), Buffer::of_mut(&mut items)) };
        let status = request.wait(self.device())?;
        Ok((items, status))
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock.
    #[inline]
    pub fn exchange<T: NoUninit, U: Pod>(
        &self,
        data: &[T],
        to: impl Into<Destination>,
        into: &mut [U],
        from: impl Into<Source>,
        tag: Tag,
    ) -> Result<Status> {
        let (to, from) = ((to.into(), tag), (from.into(), Some(tag)));
        // SAFETY: the borrows last until both halves are complete.
        Ok(unsafe { self.exchange_raw(Buffer::of(data), to, Buffer::of_mut(into), from) }?)
    }

    /// Starts to send `data`, which [`Transfer::wait`] gives back.
    pub fn start_send<T: NoUninit>(
        &self,
        mode: SendMode,
        data: Vec<T>,
        to: impl Into<Destination>,
        tag: Tag,
    ) -> Result<Transfer<'_, D, T>> {
        // SAFETY: the transfer owns the items until it is complete, or leaks them.
        let request = unsafe { self.start_send_raw(Buffer::of(&data), to.into(), tag, mode) }?;
        Ok(Transfer { device: self.device(), request, items: data, is_receive: false })
    }

    /// Starts to receive into `room`, which [`Transfer::wait`] gives back.
    pub fn start_receive<T: Pod>(
        &self,
        mut room: Vec<T>,
        from: impl Into<Source>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Transfer<'_, D, T>> {
        let into = Buffer::of_mut(&mut room);
        // SAFETY: the transfer owns the items until it is complete, or leaks them.
        let request = unsafe { self.start_receive_raw(into, from.into(), tag.into()) }?;
        Ok(Transfer { device: self.device(), request, items: room, is_receive: true })
    }
}

/// A send or receive in progress, which owns its items.
///
/// Dropping it waits for it, after cancelling it if it is a receive.
#[must_use = "dropping a transfer waits for it"]
pub struct Transfer<'a, D: Device, T> {
    device: &'a D,
    request: Request<D>,
    items: Vec<T>,
    is_receive: bool,
}

impl<D: Device, T> Transfer<'_, D, T> {
    /// Makes progress, and says whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&self) -> bool {
        self.request.as_view().status(self.device).is_some()
    }

    /// Asks for it to be cancelled. The status from [`wait`](Self::wait) tells whether it was.
    pub fn cancel(&self) -> Result<()> {
        self.request.cancel(self.device)
    }

    /// Waits until it is complete, and gives the items back.
    pub fn wait(mut self) -> (Vec<T>, Ended) {
        let ended = self.request.wait(self.device);
        (mem::take(&mut self.items), ended)
    }
}

impl<D: Device, T> Drop for Transfer<'_, D, T> {
    fn drop(&mut self) {
        // Nobody is left to hear how it ends.
        if self.is_receive && !matches!(self.request, Request::Null) {
            _ = self.cancel();
        }
        _ = self.request.wait(self.device);
    }
}
