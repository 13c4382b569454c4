//! What the protocol asks of an adapter: the part of verbs that it uses.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use mpi_adi::Span;

/// The work requests that a queue pair holds.
pub const DEPTH: usize = 128;
/// The most bytes that go inline, or in a datagram.
pub const SHORT: usize = 256;

/// What the fabric is to be opened with.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// How many receives the shared queue must hold.
    pub receives: usize,
    /// How many completions may be waiting, those of the receives included.
    pub completions: usize,
    /// For how long a work request is retried.
    pub timeout: Duration,
}

/// Where a process can be reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Port {
    /// InfiniBand or Ethernet, as verbs numbers them.
    pub link: u8,
    /// The active MTU, as verbs numbers it.
    pub mtu: u8,
    /// How many reads it serves at a time on one queue pair.
    pub reads: u16,
    /// Its local identifier on InfiniBand.
    pub lid: u32,
    /// The queue pair that takes its datagrams.
    pub pair: u32,
    /// Its global identifier.
    pub gid: [u8; 16],
}

/// What an open fabric is like.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// Where this process is.
    pub port: Port,
    /// The most bytes that go inline: at most [`SHORT`].
    pub inline: usize,
    /// The most bytes that one work request moves: at least 16 KiB.
    pub longest: usize,
    /// How many receives and completions its queues hold, which may be fewer than it was asked for.
    pub granted: Needs,
}

/// What the adapter may do to registered memory. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rights {
    /// Read it for this process.
    Source,
    /// Write it for this process.
    Local,
    /// Write it for peers.
    Sink,
    /// Read it for peers.
    Window,
}

/// Memory that stays registered until this is dropped.
pub struct Region {
    /// The key for this process's work requests.
    pub local: u32,
    /// The key for its peers'.
    pub remote: u32,
    /// Ends the registration.
    pub guard: Box<dyn Send + Sync>,
}

/// A reliable queue pair.
#[derive(Debug)]
pub struct Pair {
    /// Its number on the network.
    pub number: u32,
    /// Its place in the fabric's own table.
    pub slot: usize,
}

/// A place in a peer's registered memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    /// Its address there.
    pub address: u64,
    /// The remote key of its region.
    pub key: u32,
}

/// What a work request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Fills one of the peer's receives.
    Send,
    /// As `Send`, and wakes the peer even if it has not asked to hear of every completion.
    Solicit,
    /// Writes the peer's memory, in any order and without telling it.
    Write(Remote),
    /// As `Write`, then completes one of the peer's receives with this number.
    Announce(Remote, u32),
    /// Reads the peer's memory, once earlier writes are in it.
    Read(Remote),
}

/// A request to a send queue.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// What it does.
    pub verb: Verb,
    /// The memory here.
    pub local: Span,
    /// Its local key, or `None` to copy it inline.
    pub key: Option<u32>,
    /// Comes back in its completion.
    pub id: u64,
    /// Whether it has a completion even if it succeeds.
    pub signaled: bool,
}

/// How a request has ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// Signaled work is done.
    Done,
    /// A receive holds so many bytes.
    Received(usize),
    /// A receive was used up by a [`Verb::Announce`] with this number.
    Announced(u32),
    /// The name of the status. The queue pair is of no more use.
    Failed(String),
}

/// An entry of the completion queue.
#[derive(Clone, Debug)]
pub enum Completion {
    /// Of a work request or a receive.
    Request {
        /// The number of its queue pair.
        pair: u32,
        /// What it was posted with.
        id: u64,
        /// How it ended.
        outcome: Outcome,
    },
    /// What some process, which could be any, has sent to the port.
    Datagram(Vec<u8>),
}

/// One process's use of one port: queue pairs that share a receive queue and a completion queue.
/// The ids of requests are below 2^63.
pub trait Fabric: Send {
    /// What it is like.
    fn facts(&self) -> Facts;

    /// Pins memory, which is not empty.
    ///
    /// # Safety
    /// Until the region is dropped, the adapter may do to those pages what `rights` allows.
    unsafe fn register(&mut self, memory: Span, rights: Rights) -> io::Result<Region>;

    /// Makes a queue pair.
    fn create_pair(&mut self) -> io::Result<Pair>;

    /// Connects it to queue pair `number` at `port`. The last are the first packet sequence numbers
    /// of this side and of the other.
    fn connect(&mut self, pair: &Pair, port: &Port, number: u32, first: [u32; 2])
    -> io::Result<()>;

    /// Stops a queue pair's work. Its completions may still come, or not.
    fn destroy_pair(&mut self, pair: Pair);

    /// Adds to a queue pair's send queue.
    ///
    /// # Safety
    /// Memory with a key must stay valid until the work is complete or the pair is destroyed.
    unsafe fn post(&mut self, pair: &Pair, work: Work) -> io::Result<()>;

    /// Adds to the shared receive queue.
    ///
    /// # Safety
    /// The memory must stay writable until the receive is complete or the fabric is dropped.
    unsafe fn post_receive(&mut self, id: u64, into: Span, key: u32) -> io::Result<()>;

    /// Sends at most [`SHORT`] bytes, which may be lost or come twice. They are solicited.
    fn send_datagram(&mut self, to: &Port, bytes: &[u8]) -> io::Result<()>;

    /// Appends some completions, and says whether there may be more.
    fn poll(&mut self, completions: &mut Vec<Completion>) -> bool;

    /// Asks for one event: at the next completion if `every` says so, or else at the next that is
    /// solicited or has failed. It takes back no earlier request.
    fn request_event(&mut self, every: bool) -> io::Result<()>;

    /// They are readable while there are events.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>>;

    /// Takes the events. An error means that the adapter has failed as a whole.
    fn take_events(&mut self) -> io::Result<()>;
}
