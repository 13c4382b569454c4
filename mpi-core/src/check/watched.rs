//! A request whose end is examined before the program hears of it.

use std::sync::OnceLock;

use mpi_adi::{ContextId, Device, Result};

use crate::request::{Ended, Operation, Phase, Request, Status, View};

type Examiner<D> = Box<dyn Fn(&D, Status) -> Ended + Send + Sync>;

struct Watched<D: Device> {
    context: ContextId,
    purpose: String,
    inner: Request<D>,
    examine: Examiner<D>,
    /// A program that has seen the request complete may reuse its buffer before collecting it.
    verdict: OnceLock<Ended>,
}

/// Gives `inner`'s status to `examine` if it ends well, while the device still knows the request.
pub fn watch<D: Device>(
    inner: Request<D>,
    context: ContextId,
    purpose: String,
    examine: impl Fn(&D, Status) -> Ended + Send + Sync + 'static,
) -> Request<D> {
    let (examine, verdict) = (Box::new(examine), OnceLock::new());
    Request::new(Watched { context, purpose, inner, examine, verdict })
}

/// What a checked request is for, such as "a send to rank 1 with tag 5".
pub fn describe<D: Device>(request: View<'_, D>) -> Option<&str> {
    request.downcast::<Watched<D>>().map(|watched| &*watched.purpose)
}

impl<D: Device> Operation<D> for Watched<D> {
    fn context(&self) -> ContextId {
        self.context
    }

    fn phase(&self, device: &D) -> Phase {
        self.inner.as_view().phase(device)
    }

    fn outcome(&self, device: &D) -> Ended {
        let judge = || match self.inner.as_view().peek(device).unwrap_or(Ok(Status::EMPTY))? {
            status if status.cancelled => Ok(status),
            status => (self.examine)(device, status),
        };
        self.verdict.get_or_init(judge).clone()
    }

    fn finish(&self, device: &D) -> Ended {
        let verdict = self.outcome(device);
        self.inner.as_view().wait(device).and(verdict)
    }

    fn cancel(&self, device: &D) -> Result<()> {
        self.inner.cancel(device)
    }

    fn free(&self, device: &D) -> Result<()> {
        self.inner.as_view().free(device)
    }
}
