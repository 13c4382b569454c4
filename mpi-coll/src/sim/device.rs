//! One rank's way into the simulated network.

use std::mem::take;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use mpi_adi::{
    ActiveMessage, Buffer, Claim, Completion, ContextId, Device, Endpoint, Envelope, Error,
    Handler, HostId, Mode, Pattern, Poll, Request, Result, Segment, SegmentId, Service, Span, Step,
    Task, error,
};
use mpi_handles::locked;

use super::network::{Body, Message, Network};
use crate::memory::{Scratch, copy};

/// A simulated rank. Making progress on any rank runs the whole job's next event.
#[derive(Clone)]
pub struct SimDevice {
    pub(super) me: Endpoint,
    pub(super) hosts: Arc<[HostId]>,
    pub(super) network: Arc<Mutex<Network>>,
}

/// The memory of a segment.
pub struct Pages(NonNull<u8>, usize);

// SAFETY: it only owns a mapping, and never accesses it.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's, and every segment on it is gone.
        unsafe { libc::munmap(self.0.as_ptr().cast(), self.1) };
    }
}

fn segment(key: usize, pages: Arc<Pages>) -> Segment {
    let id = SegmentId { key: key as u64, len: pages.1 as u64 };
    // SAFETY: the pages have that length for as long as they live.
    unsafe { Segment::new(pages.0, id, Box::new(pages)) }
}

fn packed(head: &[u8], data: Buffer<'_>) -> Vec<u8> {
    let mut bytes = head.to_vec();
    bytes.resize(head.len() + data.len(), 0);
    copy(data, Buffer::of_mut(&mut bytes[head.len()..]));
    bytes
}

impl SimDevice {
    pub(super) fn network(&self) -> MutexGuard<'_, Network> {
        locked(&self.network)
    }

    fn take_unexpected(&self, pattern: Pattern) -> Option<Message> {
        let unexpected = &mut self.network().nodes[self.me.index()].unexpected;
        let at = unexpected.iter().position(|message| pattern.accepts(&message.envelope))?;
        Some(unexpected.remove(at))
    }

    /// Serves this rank's active messages, and runs its tasks until all are idle.
    fn take_turn(&self) {
        let me = self.me.index();
        let unserved = take(&mut self.network().nodes[me].unserved);
        for message in unserved {
            let Message { from, envelope, body: Body::Active(service, bytes) } = &message else {
                continue;
            };
            let Some(handler) = self.network().nodes[me].handlers.get(service).cloned() else {
                self.network().nodes[me].unserved.push(message);
                continue;
            };
            let mut scratch = Scratch::new();
            let aligned = scratch.take(bytes.len());
            copy(Buffer::of(bytes), aligned);
            // SAFETY: the scratch has just been filled, and outlives the handler's call.
            let bytes = unsafe { std::slice::from_raw_parts(aligned.start, aligned.len) };
            handler(self, ActiveMessage { from: *from, envelope: *envelope, bytes });
        }
        let (mut tasks, mut busy) = (take(&mut self.network().nodes[me].tasks), true);
        while take(&mut busy) {
            tasks.retain_mut(|task| {
                let step = task(self);
                busy |= step != Step::Idle;
                step != Step::Done
            });
        }
        self.network().nodes[me].tasks.splice(..0, tasks);
    }
}

impl Device for SimDevice {
    fn endpoint(&self) -> Endpoint {
        self.me
    }

    fn job_size(&self) -> u32 {
        self.hosts.len() as u32
    }

    fn host(&self, peer: Endpoint) -> HostId {
        self.hosts[peer.index()]
    }

    fn lanes(&self) -> usize {
        1
    }

    fn is_crowded(&self) -> bool {
        self.network().model.crowded
    }

    unsafe fn start_send(
        &self,
        to: Endpoint,
        envelope: Envelope,
        data: Buffer<'_>,
        mode: Mode,
    ) -> Option<Request> {
        let mut network = self.network();
        let waits = mode == Mode::Synchronous || data.len() >= network.model.rendezvous;
        let request = waits.then(|| network.request());
        let body = request.map_or_else(
            || Body::Eager(packed(&[], data)),
            |send| Body::Rendezvous(send, data.keep()),
        );
        network.transmit(to, Message { from: self.me, envelope, body });
        request
    }

    unsafe fn start_receive(
        &self,
        _: Option<Endpoint>,
        pattern: Pattern,
        into: Buffer<'_>,
    ) -> Request {
        let (message, mut network) = (self.take_unexpected(pattern), self.network());
        let request = network.request();
        match message {
            Some(message) => network.deliver(message, request, into),
            None => network.nodes[self.me.index()].posted.push((pattern, request, into.keep())),
        }
        request
    }

    fn test(&self, request: Request) -> Poll {
        let poll = self.peek(request);
        if poll != Poll::Pending {
            self.release(request);
        }
        poll
    }

    fn peek(&self, request: Request) -> Poll {
        self.network()
            .requests
            .get(&request)
            .map_or(Poll::Unknown, |state| state.map_or(Poll::Pending, Poll::Ready))
    }

    fn cancel(&self, request: Request) {
        self.network().cancel(request);
    }

    fn release(&self, request: Request) {
        self.network().requests.remove(&request);
    }

    fn probe(&self, pattern: Pattern) -> Option<Completion> {
        let unexpected = &self.network().nodes[self.me.index()].unexpected;
        Some(unexpected.iter().find(|message| pattern.accepts(&message.envelope))?.describe(0))
    }

    fn claim(&self, pattern: Pattern) -> Option<(Claim, Completion)> {
        let (message, mut network) = (self.take_unexpected(pattern)?, self.network());
        let (key, completion) = (network.fresh(), message.describe(0));
        network.claimed.insert(key, message);
        Some((Claim(key), completion))
    }

    unsafe fn start_receive_claimed(&self, claim: Claim, into: Buffer<'_>) -> Request {
        let mut network = self.network();
        let (request, message) = (network.request(), network.claimed.remove(&claim.0));
        network.deliver(message.expect("a claim comes from `claim`"), request, into);
        request
    }

    fn progress(&self, _: ContextId) -> bool {
        let turn = self.network().advance();
        turn.map(|me| Self { me, ..self.clone() }.take_turn()).is_some()
    }

    /// # Panics
    /// If nothing more can happen in the whole job.
    fn wait_until<T>(&self, context: ContextId, mut ready: impl FnMut() -> Option<T>) -> T {
        loop {
            match ready() {
                Some(value) => return value,
                None => assert!(self.progress(context), "the simulated job is deadlocked"),
            }
        }
    }

    fn wake(&self, peer: Endpoint) {
        self.network().wake(self.me, peer);
    }

    fn spawn(&self, task: Task<Self>) {
        self.network().nodes[self.me.index()].tasks.push(task);
        self.wake(self.me);
    }

    /// Every rank progresses whenever any does.
    fn need_helper(&self) -> Result<()> {
        Ok(())
    }

    fn serve(&self, service: Service, handler: Handler<Self>) {
        self.network().nodes[self.me.index()].handlers.insert(service, handler);
        self.wake(self.me);
    }

    unsafe fn send_active(
        &self,
        to: Endpoint,
        service: Service,
        envelope: Envelope,
        head: &[u8],
        body: Buffer<'_>,
    ) -> usize {
        let body = Body::Active(service, packed(head, body));
        self.network().transmit(to, Message { from: self.me, envelope, body });
        0
    }

    fn backlog(&self, _: Endpoint, _: ContextId) -> usize {
        0
    }

    fn create_segment(&self, len: usize) -> Result<Segment> {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping disturbs nothing.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), len, access, kind, -1, 0) };
        let Some(start) = NonNull::new(base.cast()).filter(|_| base != libc::MAP_FAILED) else {
            return Err(Error::os("cannot map a segment", std::io::Error::last_os_error()));
        };
        let (pages, segments) = (Arc::new(Pages(start, len)), &mut self.network().segments);
        segments.push(Arc::downgrade(&pages));
        Ok(segment(segments.len() - 1, pages))
    }

    fn attach_segment(&self, id: SegmentId) -> Result<Segment> {
        let pages = self.network().segments.get(id.key as usize).and_then(Weak::upgrade);
        Ok(segment(id.key as usize, pages.ok_or_else(|| error!(Other, "the segment is gone"))?))
    }

    unsafe fn read_remote(&self, _: Endpoint, _: &[Span], _: &[Span]) -> bool {
        false
    }

    unsafe fn write_remote(&self, _: Endpoint, _: &[Span], _: &[Span]) -> bool {
        false
    }

    fn close(&self) {
        let node = take(&mut self.network().nodes[self.me.index()]);
        drop(node);
    }
}
