//! What can be asked of a borrowed request.

use std::any::Any;

use mpi_adi::{ContextId, Device, Poll, Result, error};

use super::operation::not_persistent;
use super::{Ended, Failure, Operation, Phase, Status};

/// A borrowed [`Request`](super::Request), which a binding can make from a handle for free.
pub enum View<'a, D: Device> {
    /// No request.
    Null,
    /// It finished as it started.
    Complete,
    /// One send or receive of the device.
    Transfer(mpi_adi::Request),
    /// Anything else.
    Object(&'a dyn Operation<D>),
}

impl<D: Device> Clone for View<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Device> Copy for View<'_, D> {}

impl<'a, D: Device> View<'a, D> {
    /// Where it stands. An unknown transfer counts as complete, so that collecting it fails.
    #[inline(always)]
    pub fn phase(self, device: &D) -> Phase {
        match self {
            Self::Null => Phase::Inactive,
            Self::Transfer(transfer) if device.peek(transfer) == Poll::Pending => Phase::Pending,
            Self::Complete | Self::Transfer(_) => Phase::Complete,
            Self::Object(operation) => operation.phase(device),
        }
    }

    /// How it ended, unless it is pending. It stays as it is.
    pub fn peek(self, device: &D) -> Option<Ended> {
        self.inspect(device, D::peek, |operation| operation.outcome(device))
    }

    /// As [`peek`](Self::peek), after making progress if it is pending.
    pub fn status(self, device: &D) -> Option<Ended> {
        self.peek(device).or_else(|| {
            device.progress(self.lane(device));
            self.peek(device)
        })
    }

    /// Collects it, unless it is pending.
    #[inline(always)]
    pub(crate) fn poll(self, device: &D) -> Option<Ended> {
        self.inspect(device, D::test, |operation| operation.finish(device))
    }

    #[inline(always)]
    fn inspect(
        self,
        device: &D,
        of_transfer: impl FnOnce(&D, mpi_adi::Request) -> Poll,
        of_object: impl FnOnce(&dyn Operation<D>) -> Ended,
    ) -> Option<Ended> {
        Some(match self {
            Self::Null => Ok(Status::EMPTY),
            Self::Complete => Ok(Status::NO_MESSAGE),
            Self::Transfer(transfer) => match of_transfer(device, transfer) {
                Poll::Pending => return None,
                Poll::Ready(completion) => Status::of_transfer(completion),
                Poll::Unknown => Err(unknown()),
            },
            Self::Object(operation) => match operation.phase(device) {
                Phase::Pending => return None,
                Phase::Complete => of_object(operation),
                Phase::Inactive => Ok(Status::EMPTY),
            },
        })
    }

    /// Waits for it and collects it.
    #[inline(always)]
    pub(crate) fn wait(self, device: &D) -> Ended {
        match self {
            Self::Null => Ok(Status::EMPTY),
            Self::Complete => Ok(Status::NO_MESSAGE),
            Self::Transfer(transfer) => {
                Status::of_transfer(device.wait(transfer).ok_or_else(unknown)?)
            }
            Self::Object(operation) => operation.wait(device),
        }
    }

    /// Whether its request outlives a completion.
    #[inline(always)]
    pub fn is_persistent(self) -> bool {
        matches!(self, Self::Object(operation) if operation.is_persistent())
    }

    /// A context on the lane that will complete it.
    #[inline(always)]
    pub(crate) fn lane(self, device: &D) -> ContextId {
        match self {
            Self::Transfer(transfer) => device.lane_of(transfer),
            Self::Object(operation) => operation.context(),
            _ => ContextId::default(),
        }
    }

    /// Starts the next round of a persistent request.
    #[inline]
    pub fn start(self, device: &D) -> Result<()> {
        match self {
            Self::Object(operation) => operation.start(device),
            Self::Null => Err(null()),
            _ => Err(not_persistent()),
        }
    }

    /// Asks for it to be cancelled.
    pub fn cancel(self, device: &D) -> Result<()> {
        self.give_up(device, D::cancel, |operation| operation.cancel(device))
    }

    /// Lets it finish unobserved.
    pub(crate) fn free(self, device: &D) -> Result<()> {
        self.give_up(device, D::release, |operation| operation.free(device))
    }

    fn give_up(
        self,
        device: &D,
        transfer: impl FnOnce(&D, mpi_adi::Request),
        object: impl FnOnce(&dyn Operation<D>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Null => return Err(null()),
            Self::Complete => {}
            Self::Transfer(number) if device.peek(number) == Poll::Unknown => Err(unknown())?,
            Self::Transfer(number) => transfer(device, number),
            Self::Object(operation) => object(operation)?,
        }
        Ok(())
    }

    /// The operation behind it, if that is a `T`.
    pub fn downcast<T: Operation<D>>(self) -> Option<&'a T> {
        match self {
            Self::Object(operation) => (operation as &dyn Any).downcast_ref(),
            _ => None,
        }
    }
}

#[cold]
#[inline(never)]
fn unknown() -> Failure {
    error!(Request, "the request is already completed or freed, or never was one").into()
}

fn null() -> mpi_adi::Error {
    error!(Request, "the request is MPI_REQUEST_NULL")
}
