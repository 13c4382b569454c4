//! Requests: operations that a rank has started and will complete later.
//!
//! A plain send or receive is only the device's request number. Everything else is an
//! [`Operation`] on the heap.

mod generalized;
mod many;
mod operation;
mod persistent;
mod promise;
mod slot;
mod status;
mod view;

use std::fmt;
use std::sync::Arc;

use mpi_adi::{Device, Result, Setting};

pub use generalized::{Callbacks, Generalized};
pub use many::{Bookmark, Found, Requests, RequestsMut};
pub(crate) use operation::still_active;
pub use operation::{Operation, Phase};
pub use promise::{Promise, Turn};
pub use slot::Slot;
pub use status::{Ended, Failure, Source, Status};
pub use view::View;

pub(crate) const ASYNC_PROGRESS: Setting<bool> = Setting::new(
    "FERRY_ASYNC_PROGRESS",
    "0",
    "Advance nonblocking calls on a helper thread while the program computes. The thread sleeps when idle.",
);

/// An operation in progress, or a persistent one between its rounds.
///
/// Dropping it neither waits nor cancels; [`free`](Self::free) lets it finish unobserved.
#[derive(Default)]
#[must_use = "an operation is not complete until its request says so"]
pub enum Request<D: Device> {
    /// `MPI_REQUEST_NULL`, which a request becomes when it is completed.
    #[default]
    Null,
    /// It finished as it started, with nothing to report.
    Complete,
    /// One send or receive of the device.
    Transfer(mpi_adi::Request),
    /// Anything else.
    Object(Arc<dyn Operation<D>>),
}

impl<D: Device> Request<D> {
    /// A request that finished as it started.
    pub const COMPLETE: Self = Self::Complete;

    /// Wraps an operation.
    pub fn new(operation: impl Operation<D>) -> Self {
        Self::Object(Arc::new(operation))
    }

    /// Borrows it.
    #[inline(always)]
    pub fn as_view(&self) -> View<'_, D> {
        match self {
            Self::Null => View::Null,
            Self::Complete => View::Complete,
            Self::Transfer(transfer) => View::Transfer(*transfer),
            Self::Object(operation) => View::Object(&**operation),
        }
    }

    /// Waits until it is complete. It is null afterwards, or inactive if it is persistent.
    #[inline(always)]
    pub fn wait(&mut self, device: &D) -> Ended {
        Slot::wait(self, device)
    }

    /// Makes progress once, and completes it as [`wait`](Self::wait) does if that needs no waiting.
    #[inline(always)]
    pub fn test(&mut self, device: &D) -> Option<Ended> {
        Slot::test(self, device)
    }

    /// Like [`test`](Self::test) without making progress, for tasks and handlers.
    #[inline(always)]
    pub fn poll(&mut self, device: &D) -> Option<Ended> {
        Slot::poll(self, device)
    }

    /// Starts the next round of a persistent request.
    pub fn start(&self, device: &D) -> Result<()> {
        self.as_view().start(device)
    }

    /// Asks for it to be cancelled. It must still be completed, and its status tells.
    pub fn cancel(&self, device: &D) -> Result<()> {
        self.as_view().cancel(device)
    }

    /// Lets it finish unobserved.
    pub fn free(self, device: &D) -> Result<()> {
        self.as_view().free(device)
    }
}

impl<D: Device> From<Option<mpi_adi::Request>> for Request<D> {
    /// The result of [`Device::start_send`].
    #[inline(always)]
    fn from(transfer: Option<mpi_adi::Request>) -> Self {
        transfer.map_or(Self::Complete, Self::Transfer)
    }
}

impl<D: Device> Slot<D> for Request<D> {
    #[inline(always)]
    fn view(&self) -> Result<View<'_, D>> {
        Ok(self.as_view())
    }

    #[inline(always)]
    fn clear(&mut self) {
        *self = Self::Null;
    }
}

impl<D: Device> fmt::Debug for Request<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("Null"),
            Self::Complete => f.write_str("Complete"),
            Self::Transfer(transfer) => transfer.fmt(f),
            Self::Object(_) => f.write_str("Object"),
        }
    }
}
