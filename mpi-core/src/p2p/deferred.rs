//! Wildcard receives on a communicator that is [spread](super::spread) over the lanes.
//!
//! No queue of the device sees all its messages, so such a receive waits here while a task probes
//! each lane. To keep MPI's order, the receives that are started after it wait behind it.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, OnceLock};

use mpi_adi::{Buffer, Completion, ContextId, Device, Envelope, KeptBuffer, Pattern, Result, Step};
use mpi_handles::locked;

use super::address::Origin;
use crate::Comm;
use crate::request::{Ended, Operation, Phase, Request, Status, View};

type Queue<D> = VecDeque<Arc<Receive<D>>>;

/// The receives that the device does not have yet, oldest first.
pub(super) struct Deferred<D: Device> {
    queue: Mutex<Queue<D>>,
    /// Set with the first receive, and cleared by the task when it finds none. Both hold the lock.
    has_task: AtomicBool,
}

impl<D: Device> Default for Deferred<D> {
    fn default() -> Self {
        Self { queue: Mutex::default(), has_task: AtomicBool::new(false) }
    }
}

struct Receive<D: Device> {
    comm: Comm<D>,
    origin: Origin,
    into: KeptBuffer,
    /// Set as it leaves the queue: the device's receive with its context, unless it was cancelled.
    transfer: OnceLock<Option<(mpi_adi::Request, ContextId)>>,
    /// Guarded by the queue's lock.
    is_freed: AtomicBool,
}

impl<D: Device> Comm<D> {
    fn deferred(&self) -> &Deferred<D> {
        &self.0.spread.as_ref().expect("the communicator is spread").deferred
    }

    /// Whether a receive or a probe from `origin` cannot go straight to the device.
    #[inline(always)]
    pub(super) fn must_defer(&self, origin: Origin) -> bool {
        origin.is_spread && (origin.from.is_none() || self.deferred().has_task.load(Acquire))
    }

    /// # Safety
    /// See [the module](super).
    #[cold]
    pub(super) unsafe fn defer(&self, origin: Origin, into: Buffer<'_>) -> Request<D> {
        let (transfer, is_freed) = (OnceLock::new(), AtomicBool::new(false));
        let receive =
            Arc::new(Receive { comm: self.clone(), origin, into: into.keep(), transfer, is_freed });
        let mut queue = locked(&self.deferred().queue);
        queue.push_back(receive.clone());
        if self.deferred().has_task.swap(true, Relaxed) {
            self.device().wake(self.device().endpoint());
        } else {
            let comm = self.clone();
            self.device().spawn(Box::new(move |_| comm.attend_deferred()));
        }
        Request::Object(receive)
    }

    /// Gives `look` the envelope of a message that `origin` accepts and no deferred receive does.
    #[cold]
    pub(super) fn look_past_deferred<T>(
        &self,
        origin: Origin,
        look: impl Fn(&D, Pattern) -> Option<T>,
    ) -> Option<T> {
        let mut queue = locked(&self.deferred().queue);
        loop {
            let envelope = self.find(origin.pattern)?.envelope;
            if !queue.iter().any(|receive| receive.accepts(envelope)) {
                return look(self.device(), Pattern::exactly(&envelope));
            }
            self.match_deferred(&mut queue);
            self.device().wake(self.device().endpoint());
        }
    }

    fn attend_deferred(&self) -> Step {
        let mut queue = locked(&self.deferred().queue);
        let before = queue.len();
        self.match_deferred(&mut queue);
        if queue.is_empty() {
            self.deferred().has_task.store(false, Release);
            return Step::Done;
        }
        if queue.len() < before { Step::Advanced } else { Step::Idle }
    }

    fn find(&self, pattern: Pattern) -> Option<Completion> {
        let probe =
            |context| self.device().probe(Pattern::new(context, pattern.source(), pattern.tag()));
        if pattern.source().is_some() {
            probe(pattern.context())
        } else {
            self.contexts().find_map(probe)
        }
    }

    /// Hands the device each receive that has a message, or that has a source and is the oldest.
    fn match_deferred(&self, queue: &mut Queue<D>) {
        let (device, mut index) = (self.device(), 0);
        while let Some(receive) = queue.get(index) {
            let (Origin { from, pattern, .. }, into) = (receive.origin, receive.into.get());
            let (transfer, context) = if index == 0 && from.is_some() {
                // SAFETY: the promise made to `defer`.
                (unsafe { device.start_receive(from, pattern, into) }, pattern.context())
            } else {
                let Some(Completion { envelope, .. }) = self.find(pattern) else {
                    index += 1;
                    continue;
                };
                // The message may have come since an older receive looked.
                if let Some(older) = queue.range(..index).position(|older| older.accepts(envelope))
                {
                    index = older;
                    continue;
                }
                let Some((claim, _)) = device.claim(Pattern::exactly(&envelope)) else { continue };
                // SAFETY: the promise made to `defer`.
                (unsafe { device.start_receive_claimed(claim, into) }, envelope.context)
            };
            receive.transfer.get_or_init(|| Some((transfer, context)));
            if receive.is_freed.load(Relaxed) {
                device.release(transfer);
            }
            queue.remove(index);
        }
    }
}

impl<D: Device> Receive<D> {
    fn accepts(&self, envelope: Envelope) -> bool {
        let pattern = self.origin.pattern;
        pattern.accepts(&Envelope { context: pattern.context(), ..envelope })
    }

    /// The device's receive, once there is one.
    fn view(&self) -> Option<View<'_, D>> {
        self.transfer.get()?.map(|(transfer, _)| View::Transfer(transfer))
    }
}

const CANCELLED: Status = Status { cancelled: true, ..Status::EMPTY };

impl<D: Device> Operation<D> for Receive<D> {
    fn context(&self) -> ContextId {
        self.transfer.get().copied().flatten().map_or(self.origin.pattern.context(), |it| it.1)
    }

    fn phase(&self, device: &D) -> Phase {
        match self.transfer.get() {
            None => Phase::Pending,
            Some(_) => self.view().map_or(Phase::Complete, |view| view.phase(device)),
        }
    }

    fn outcome(&self, device: &D) -> Ended {
        self.view().and_then(|view| view.peek(device)).unwrap_or(Ok(CANCELLED))
    }

    fn finish(&self, device: &D) -> Ended {
        self.view().map_or(Ok(CANCELLED), |view| view.wait(device))
    }

    fn wait(&self, device: &D) -> Ended {
        device.wait_until(self.context(), || self.transfer.get());
        self.finish(device)
    }

    fn cancel(&self, device: &D) -> Result<()> {
        let mut queue = locked(&self.comm.deferred().queue);
        queue.retain(|other| !std::ptr::eq(&**other, self));
        self.transfer.get_or_init(|| None);
        device.wake(device.endpoint());
        self.view().map_or(Ok(()), |view| view.cancel(device))
    }

    fn free(&self, device: &D) -> Result<()> {
        let _queue = locked(&self.comm.deferred().queue);
        self.is_freed.store(true, Relaxed);
        self.view().map_or(Ok(()), |view| view.free(device))
    }
}
