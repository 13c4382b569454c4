//! Requests that start the same operation again and again.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

use mpi_adi::{Buffer, ContextId, Device, Lease, Purpose, Result, Span};
use mpi_handles::locked;

use super::{Ended, Operation, Phase, Request, Status, View, still_active};

/// The values of [`Persistent::round`] that are not a transfer's number.
const INACTIVE: u64 = 0;
const COMPLETE: u64 = 1 << 32;
const OBJECT: u64 = 2 << 32;

struct Persistent<D: Device, F> {
    context: ContextId,
    /// The present round's request in one word, so that a plain transfer needs no lock.
    round: AtomicU64,
    object: Mutex<Option<Arc<dyn Operation<D>>>>,
    start: F,
    /// On its buffer. It is idle between rounds, when the program may free that.
    lease: Option<Lease>,
}

/// Shorter messages are copied anyway.
const LEASE_FROM: usize = 16 << 10;

impl<D: Device> Request<D> {
    /// An inactive persistent request. `start` runs at each `MPI_Start` and gives that round's
    /// request. `context` is that of its communicator.
    pub fn persistent(
        context: ContextId,
        start: impl FnMut(&D) -> Result<Self> + Send + 'static,
    ) -> Self {
        let start = Mutex::new(start);
        Self::repeating(context, move |device| locked(&start)(device))
    }

    /// As [`persistent`](Self::persistent), without the lock that a changing `start` needs.
    pub fn repeating(
        context: ContextId,
        start: impl Fn(&D) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        Self::leasing(context, None, start)
    }

    /// As [`repeating`](Self::repeating), and lets the network keep `buffer` registered.
    ///
    /// # Safety
    /// `buffer` must be the same memory in every round.
    pub(crate) unsafe fn repeating_on(
        (device, context): (&D, ContextId),
        buffer: Buffer<'_>,
        start: impl Fn(&D) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let run = buffer.contiguous().filter(|_| buffer.len() >= LEASE_FROM);
        let memory = run.map(|run| Span { address: run.expose_provenance(), len: buffer.len() });
        Self::leasing(context, memory.and_then(|memory| device.lease(memory)), start)
    }

    fn leasing(
        context: ContextId,
        lease: Option<Lease>,
        start: impl Fn(&D) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let (round, object) = (INACTIVE.into(), Mutex::new(None));
        Self::new(Persistent { context, round, object, start, lease })
    }
}

impl<D: Device, F> Persistent<D, F> {
    #[inline(always)]
    fn with_round<T>(&self, ask: impl FnOnce(View<'_, D>) -> T) -> T {
        let (round, object) = (self.round.load(Acquire), &mut None);
        ask(match NonZeroU32::new(round as u32) {
            Some(number) => View::Transfer(mpi_adi::Request(number)),
            None if round == COMPLETE => View::Complete,
            None if round == OBJECT => {
                *object = locked(&self.object).clone();
                object.as_deref().map_or(View::Null, View::Object)
            }
            None => View::Null,
        })
    }

    #[inline(always)]
    fn set_round(&self, request: Request<D>) {
        let set_object = |new| *locked(&self.object) = new;
        if self.round.load(Acquire) == OBJECT {
            set_object(None);
        }
        let round = match request {
            Request::Null => INACTIVE,
            Request::Complete => COMPLETE,
            Request::Transfer(transfer) => transfer.0.get().into(),
            Request::Object(operation) => {
                set_object(Some(operation));
                OBJECT
            }
        };
        self.round.store(round, Release);
    }

    #[inline(always)]
    fn devote(&self, purpose: Purpose) {
        if let Some(lease) = &self.lease {
            // SAFETY: the promise of `repeating_on`.
            unsafe { lease.devote(purpose) }
        }
    }

    fn is_active(&self) -> bool {
        self.round.load(Acquire) != INACTIVE
    }
}

impl<D: Device, F> Operation<D> for Persistent<D, F>
where
    F: Fn(&D) -> Result<Request<D>> + Send + Sync + 'static,
{
    fn context(&self) -> ContextId {
        self.context
    }

    fn phase(&self, device: &D) -> Phase {
        self.with_round(|round| round.phase(device))
    }

    fn outcome(&self, device: &D) -> Ended {
        self.with_round(|round| round.peek(device)).unwrap_or(Ok(Status::EMPTY))
    }

    fn finish(&self, device: &D) -> Ended {
        self.wait(device)
    }

    fn wait(&self, device: &D) -> Ended {
        let ended = self.with_round(|round| round.wait(device));
        self.devote(Purpose::Idle);
        self.set_round(Request::Null);
        ended
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, device: &D) -> Result<()> {
        if self.is_active() {
            return Err(still_active());
        }
        self.devote(Purpose::Messages);
        self.set_round((self.start)(device).inspect_err(|_| self.devote(Purpose::Idle))?);
        Ok(())
    }

    fn cancel(&self, device: &D) -> Result<()> {
        self.with_round(|round| if let View::Null = round { Ok(()) } else { round.cancel(device) })
    }

    fn free(&self, device: &D) -> Result<()> {
        if self.is_active() { self.with_round(|round| round.free(device)) } else { Ok(()) }
    }
}
