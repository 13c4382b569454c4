//! Requests that other code completes.

use std::sync::{Arc, OnceLock};

use mpi_adi::{ContextId, Device, Result, Step, error};

use super::{Ended, Failure, Operation, Phase, Request, Status};

/// What one turn of the work behind a request achieved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Nothing: it needs a message to go on.
    Idle,
    /// Something, and there is more to do.
    Advanced,
    /// All of it.
    Done(Result<Status>),
}

/// The duty to complete a request. If it is dropped, the request fails.
#[derive(Debug)]
pub struct Promise(Arc<Promised>);

#[derive(Debug)]
struct Promised {
    context: ContextId,
    result: OnceLock<Result<Status>>,
}

impl Promise {
    /// Completes the request, from any thread.
    pub fn fulfil<D: Device>(&self, device: &D, result: Result<Status>) {
        self.0.result.get_or_init(|| result);
        device.wake(device.endpoint());
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.0.result.get_or_init(|| Err(error!(Other, "the operation was abandoned")));
    }
}

impl<D: Device> Request<D> {
    /// A request that has already ended. `context` is that of its communicator.
    pub fn done(context: ContextId, result: Result<Status>) -> Self {
        match result {
            Ok(Status::EMPTY) => Self::Complete,
            _ => Self::new(Promised { context, result: result.into() }),
        }
    }

    /// A request, and the means to complete it.
    pub fn promised(context: ContextId) -> (Self, Promise) {
        let promised = Arc::new(Promised { context, result: OnceLock::new() });
        (Self::Object(promised.clone()), Promise(promised))
    }

    /// A request for `work`, which gets a turn now and then one with all progress, on any thread.
    /// It may call the device but must not wait.
    pub fn spawn(
        device: &D,
        context: ContextId,
        mut work: impl FnMut(&D) -> Turn + Send + 'static,
    ) -> Self {
        if let Turn::Done(result) = work(device) {
            return Self::done(context, result);
        }
        let (request, promise) = Self::promised(context);
        device.spawn(Box::new(move |device| match work(device) {
            Turn::Idle => Step::Idle,
            Turn::Advanced => Step::Advanced,
            Turn::Done(result) => {
                promise.fulfil(device, result);
                Step::Done
            }
        }));
        request
    }
}

impl<D: Device> Operation<D> for Promised {
    fn context(&self) -> ContextId {
        self.context
    }

    fn phase(&self, _: &D) -> Phase {
        if self.result.get().is_some() { Phase::Complete } else { Phase::Pending }
    }

    fn outcome(&self, _: &D) -> Ended {
        self.result.wait().clone().map_err(|error| Failure::new(error, self.context, Status::EMPTY))
    }
}
