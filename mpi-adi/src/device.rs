//! The `Device` trait: everything that the MPI layers may ask of the layers below.

use std::num::NonZeroU32;
use std::sync::Arc;

use crate::{
    Buffer, ContextId, Endpoint, Envelope, HostId, Lease, OtherJobs, Pattern, RemoteAccess, Result,
    Segment, SegmentId, Span, Ticket,
};

/// When a send may complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// As soon as its buffer can be reused.
    Standard,
    /// Only once a receive has matched it.
    Synchronous,
}

/// Names a send or a receive in progress.
///
/// A device checks every request that it is given, so the number may pass through a program's
/// hands. It stays below 2^26 while a lane has fewer than 2^19 operations in progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request(pub NonZeroU32);

/// Names a message that a matched probe has taken out of the queue.
#[derive(Debug, PartialEq, Eq)]
pub struct Claim(pub u64);

/// How an operation ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// A send's buffer can be reused.
    #[default]
    Sent,
    /// A message was received, or found by a probe.
    Received,
    /// It was cancelled, and nothing was transferred.
    Cancelled,
}

/// What is known of a finished operation or of a probed message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// The message's envelope. After a cancelled receive only its context has meaning.
    pub envelope: Envelope,
    /// The bytes that the message has.
    pub length: usize,
    /// The bytes that were stored: fewer if the buffer was too small.
    pub stored: usize,
    /// How it ended.
    pub outcome: Outcome,
}

impl Completion {
    /// Whether the message was longer than the buffer.
    #[inline(always)]
    pub const fn is_truncated(&self) -> bool {
        self.stored < self.length
    }
}

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// Still in progress.
    Pending,
    /// Finished.
    Ready(Completion),
    /// The device has no such request: it is forged, or already reported and gone.
    Unknown,
}

/// Who an active message is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Service(pub u8);

impl Service {
    /// One-sided communication.
    pub const RMA: Self = Self(0);
    /// The probes with which collectives look for a mismatch.
    pub const COLLECTIVE: Self = Self(1);
    /// Shared file pointers and other file state.
    pub const FILE: Self = Self(2);
    /// Calls at a port.
    pub const PORT: Self = Self(7);
}

/// An active message as its handler sees it.
#[derive(Clone, Copy, Debug)]
pub struct ActiveMessage<'a> {
    /// Who sent it.
    pub from: Endpoint,
    /// The envelope that it was sent with, which nothing has matched on.
    pub envelope: Envelope,
    /// The head followed by the packed body, starting at a multiple of 16 in memory.
    pub bytes: &'a [u8],
}

/// Serves active messages. It may call the device, but must not wait.
pub type Handler<D> = Arc<dyn Fn(&D, ActiveMessage<'_>) + Send + Sync>;

/// What one turn of a [`Task`] achieved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Nothing: it needs a message, or a [`Device::wake`], to go on.
    Idle,
    /// Something, and there is more to do.
    Advanced,
    /// All of it. The task is dropped.
    Done,
}

/// The progress hook: work that is given a turn whenever any thread makes progress, such as a
/// collective's schedule. It may call the device, but must not wait.
pub type Task<D> = Box<dyn FnMut(&D) -> Step + Send>;

/// One rank's way of reaching the others. Any thread may call it at any time.
///
/// Messages from one endpoint on one lane match in the order in which they were started. A failure
/// of a transport ends the job through the [`Bootstrap`](crate::Bootstrap), so moving a message
/// has no error to return.
///
/// Methods that take a [`Buffer`] are `unsafe`: its memory must stay valid until the operation is
/// complete, and until then nothing else may write it or, for a receive, read it.
pub trait Device: Sized + Send + Sync + 'static {
    /// The longest active message, head included.
    const MAX_ACTIVE: usize = 32 << 10;

    /// This rank's own endpoint.
    fn endpoint(&self) -> Endpoint;

    /// How many ranks the job has.
    fn job_size(&self) -> u32;

    /// Endpoints with the same host can attach each other's segments.
    fn host(&self, peer: Endpoint) -> HostId;

    /// How many lanes are worth spreading contexts over: one unless threads may call at once.
    /// A context whose members are not all on one [`host`](Self::host) must use lane 0.
    fn lanes(&self) -> usize;

    /// Whether this host has more ranks than CPUs. All of its ranks give the same answer.
    fn is_crowded(&self) -> bool;

    /// How many ranks take turns on one of this host's CPUs. All of them give the same answer.
    fn ranks_per_cpu(&self) -> usize {
        1 + usize::from(self.is_crowded())
    }

    /// Starts a send. `None` means that it is already complete, which is usual for a short one.
    ///
    /// # Safety
    /// See the trait's documentation.
    unsafe fn start_send(
        &self,
        to: Endpoint,
        envelope: Envelope,
        data: Buffer<'_>,
        mode: Mode,
    ) -> Option<Request>;

    /// Sends in the standard mode, if that completes at once; otherwise does nothing.
    ///
    /// # Safety
    /// `data` must be readable.
    #[inline(always)]
    unsafe fn try_send(&self, _to: Endpoint, _envelope: Envelope, _data: Buffer<'_>) -> bool {
        false
    }

    /// Starts a receive. `from` is the endpoint of the pattern's source, if it has one.
    ///
    /// # Safety
    /// See the trait's documentation.
    unsafe fn start_receive(
        &self,
        from: Option<Endpoint>,
        pattern: Pattern,
        into: Buffer<'_>,
    ) -> Request;

    /// Sends, and waits until the send is complete.
    ///
    /// # Safety
    /// See the trait's documentation.
    #[inline(always)]
    unsafe fn send(&self, to: Endpoint, envelope: Envelope, data: Buffer<'_>, mode: Mode) {
        // SAFETY: the caller's promise.
        if let Some(request) = unsafe { self.start_send(to, envelope, data, mode) } {
            self.wait(request);
        }
    }

    /// Waits for a message and receives it: faster than starting a receive and waiting for that.
    ///
    /// # Safety
    /// See the trait's documentation.
    unsafe fn receive(
        &self,
        from: Option<Endpoint>,
        pattern: Pattern,
        into: Buffer<'_>,
    ) -> Completion {
        // SAFETY: the caller's promise.
        let request = unsafe { self.start_receive(from, pattern, into) };
        self.wait(request).expect("nobody else knows the request")
    }

    /// Where a request stands, without making progress. It is gone once it is reported ready.
    fn test(&self, request: Request) -> Poll;

    /// Takes requests for as long as they are ready, neither truncated nor cancelled, and shows each
    /// completion to `each`, which must not call the device. It may stop sooner.
    #[inline(always)]
    fn collect(&self, _requests: impl Iterator<Item = Request>, _each: impl FnMut(&Completion)) {}

    /// Like [`test`](Self::test), but the request stays.
    fn peek(&self, request: Request) -> Poll;

    /// A context on the lane that will complete a request, to make progress on.
    #[inline(always)]
    fn lane_of(&self, _request: Request) -> ContextId {
        ContextId::default()
    }

    /// Waits for a request, which is then gone. `None` if it is [unknown](Poll::Unknown).
    fn wait(&self, request: Request) -> Option<Completion> {
        self.wait_until(ContextId::default(), || match self.test(request) {
            Poll::Pending => None,
            Poll::Ready(completion) => Some(Some(completion)),
            Poll::Unknown => Some(None),
        })
    }

    /// Asks for a request to be cancelled. It still completes, and its outcome tells.
    fn cancel(&self, request: Request);

    /// Lets a request finish unobserved.
    fn release(&self, request: Request);

    /// The message that a receive with this pattern would get now. Makes no progress.
    fn probe(&self, pattern: Pattern) -> Option<Completion>;

    /// Like [`probe`](Self::probe), and reserves the message.
    fn claim(&self, pattern: Pattern) -> Option<(Claim, Completion)>;

    /// Starts to receive a claimed message.
    ///
    /// # Safety
    /// See the trait's documentation.
    unsafe fn start_receive_claimed(&self, claim: Claim, into: Buffer<'_>) -> Request;

    /// Moves whatever can be moved now, on `context`'s lane first, and says whether there was any.
    /// A caller that keeps finding nothing on a crowded host gives up the CPU here.
    fn progress(&self, context: ContextId) -> bool;

    /// Watches for a moment for the next message on `context`'s lane, and handles it. It is only a
    /// quicker way to begin a wait for `from`, or for anybody, so it need do nothing.
    #[inline(always)]
    fn expect(&self, _from: Option<Endpoint>, _context: ContextId) {}

    /// Makes progress until `ready` gives a value: spinning, then yielding, then asleep.
    ///
    /// `context` says which lane to watch most closely. `ready` may call the device but not wait.
    /// It is tried first, after all progress, after every [`wake`](Self::wake) of this endpoint,
    /// and at least ten times a second.
    fn wait_until<T>(&self, context: ContextId, ready: impl FnMut() -> Option<T>) -> T;

    /// Wakes whatever sleeps in `peer`, which is on this host and may be this endpoint. Call it
    /// after storing what a waiter or a task there looks for. It is one load if nothing sleeps.
    fn wake(&self, peer: Endpoint);

    /// Adds a task. Its first turn comes with the next progress.
    fn spawn(&self, task: Task<Self>);

    /// Gives the tasks a turn without looking for messages, so that those that are over can go.
    /// Waits are quicker without them, and an early look can slow a message down.
    fn run_tasks(&self) {}

    /// From now on, a helper thread makes progress while no other thread does.
    fn need_helper(&self) -> Result<()>;

    /// Sets the handler of a service. Messages that came before it are kept for it.
    /// A lane's messages are handled one at a time, those of each sender in order.
    fn serve(&self, service: Service, handler: Handler<Self>);

    /// Sends `head` and `body`, at most [`MAX_ACTIVE`](Self::MAX_ACTIVE) bytes together, to a
    /// handler. Both can be reused at once. Longer data follows as a tagged message, which the
    /// handler receives into place.
    ///
    /// Returns the bytes that now wait here for `to` to make room. A caller that may wait should
    /// do so while that is large; see [`backlog`](Self::backlog).
    ///
    /// # Safety
    /// `body` must be readable.
    unsafe fn send_active(
        &self,
        to: Endpoint,
        service: Service,
        envelope: Envelope,
        head: &[u8],
        body: Buffer<'_>,
    ) -> usize;

    /// The bytes of active messages on `context`'s lane that wait here for `to` to make room.
    fn backlog(&self, to: Endpoint, context: ContextId) -> usize;

    /// Makes memory that this host's endpoints can attach. Atomics on it work across them.
    fn create_segment(&self, len: usize) -> Result<Segment>;

    /// Maps a segment of this host. Some endpoint must hold it until this returns.
    fn attach_segment(&self, id: SegmentId) -> Result<Segment>;

    /// Copies from a peer's memory without its help. Both lists cover the same number of bytes.
    /// `false` means that there is no such access to that peer, and messages must do the job.
    ///
    /// # Safety
    /// `local` must be writable, and `remote` memory that the peer has offered.
    unsafe fn read_remote(&self, peer: Endpoint, local: &[Span], remote: &[Span]) -> bool;

    /// The reverse of [`read_remote`](Self::read_remote). The bytes are there when it returns.
    ///
    /// # Safety
    /// `local` must be readable, and `remote` memory that the peer has offered.
    unsafe fn write_remote(&self, peer: Endpoint, local: &[Span], remote: &[Span]) -> bool;

    /// An idle lease on memory that is used again and again, if the network gains by one.
    fn lease(&self, _memory: Span) -> Option<Lease> {
        None
    }

    /// Starts an access to a peer's leased memory. `None` means that messages must do the job.
    ///
    /// # Safety
    /// The local memory must be valid, and left alone, until the access is done.
    unsafe fn start_access(&self, _peer: Endpoint, _access: RemoteAccess) -> Option<Ticket> {
        None
    }

    /// Whether that access is done, which takes progress.
    fn is_accessed(&self, _peer: Endpoint, _ticket: Ticket) -> bool {
        true
    }

    /// Its way to the processes of other jobs, if it has one.
    fn other_jobs(&self) -> Option<&dyn OtherJobs> {
        None
    }

    /// Stops the helper, drops tasks and handlers, and closes the transports. Call it after a
    /// barrier, when no peer needs anything more from this rank.
    fn close(&self);
}
