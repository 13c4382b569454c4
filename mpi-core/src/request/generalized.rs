//! Generalized requests: operations that the program itself carries out.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use mpi_adi::{ContextId, Device, Result, error};

use super::{Ended, Failure, Operation, Phase, Request, Status};

/// The program's side of a generalized request. The methods may call back into MPI.
pub trait Callbacks: Send + Sync + 'static {
    /// Fills in the status of the complete operation.
    fn query(&self, status: &mut Status) -> Result<()>;

    /// Called once, last: when the request has been both completed and collected or freed.
    fn free(&self) -> Result<()>;

    /// Somebody has asked for the request to be cancelled.
    fn cancel(&self, is_complete: bool) -> Result<()>;
}

const COMPLETED: u8 = 1;
const FREED: u8 = 2;

/// A generalized request.
pub struct Generalized {
    context: ContextId,
    state: AtomicU8,
    callbacks: Box<dyn Callbacks>,
}

impl Generalized {
    /// `MPI_Grequest_start`. Errors belong to the communicator that has `context`.
    pub fn start<D: Device>(
        context: ContextId,
        callbacks: impl Callbacks,
    ) -> (Request<D>, Arc<Self>) {
        let this = Arc::new(Self { context, state: 0.into(), callbacks: Box::new(callbacks) });
        (Request::Object(this.clone()), this)
    }

    /// `MPI_Grequest_complete`. The inner result is that of [`Callbacks::free`], if it was due.
    pub fn complete<D: Device>(&self, device: &D) -> Result<Result<()>> {
        let before = self.state.fetch_or(COMPLETED, AcqRel);
        if before & COMPLETED != 0 {
            return Err(error!(Request, "the generalized request is already complete"));
        }
        device.wake(device.endpoint());
        Ok(if before & FREED != 0 { self.callbacks.free() } else { Ok(()) })
    }

    fn is_complete(&self) -> bool {
        self.state.load(Acquire) & COMPLETED != 0
    }
}

impl<D: Device> Operation<D> for Generalized {
    fn context(&self) -> ContextId {
        self.context
    }

    fn phase(&self, _: &D) -> Phase {
        if self.is_complete() { Phase::Complete } else { Phase::Pending }
    }

    fn outcome(&self, _: &D) -> Ended {
        let mut status = Status::EMPTY;
        let result = self.callbacks.query(&mut status);
        result.map(|()| status).map_err(|error| Failure::new(error, self.context, status))
    }

    fn finish(&self, device: &D) -> Ended {
        let (ended, freed) = (self.outcome(device), self.free(device));
        let status = ended?;
        freed.map(|()| status).map_err(|error| Failure::new(error, self.context, status))
    }

    fn cancel(&self, _: &D) -> Result<()> {
        self.callbacks.cancel(self.is_complete())
    }

    fn free(&self, _: &D) -> Result<()> {
        match self.state.fetch_or(FREED, AcqRel) {
            COMPLETED => self.callbacks.free(),
            FREED => Err(error!(Request, "the request is already freed")),
            _ => Ok(()),
        }
    }
}
