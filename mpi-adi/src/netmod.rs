//! The `Netmod` trait: what a device may ask of a network.

use std::os::fd::BorrowedFd;

use crate::{Buffer, Endpoint, Header, Rdma, Result, Secret, Span};

/// Names a process to every job that it may meet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessName {
    /// Its job's number.
    pub job: u64,
    /// Its rank in that job.
    pub rank: u32,
}

impl ProcessName {
    /// Its form on a wire.
    pub fn to_bytes(self) -> [u8; 12] {
        let mut bytes = [0; 12];
        bytes[..8].copy_from_slice(&self.job.to_le_bytes());
        bytes[8..].copy_from_slice(&self.rank.to_le_bytes());
        bytes
    }

    /// The reverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes([job @ .., a, b, c, d]: [u8; 12]) -> Self {
        Self { job: u64::from_le_bytes(job), rank: u32::from_le_bytes([a, b, c, d]) }
    }
}

/// All that it takes to connect to a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contact {
    /// Who it is.
    pub name: ProcessName,
    /// A secret that it accepts.
    pub secret: Secret,
    /// What its netmod returned from [`Netmod::listen`].
    pub address: Vec<u8>,
}

/// What a netmod asks of its device. The methods must not call the netmod.
pub trait Directory: Send + Sync {
    /// How to reach a peer. It is asked when a connection is first needed.
    fn contact(&self, peer: Endpoint) -> Result<Contact>;

    /// The endpoint of a process that has proved a secret, or `None` to turn it away.
    fn endpoint(&self, name: ProcessName) -> Option<Endpoint>;

    /// A peer cannot be reached, or has gone without saying so. Frames for it are now discarded.
    fn lost(&self, peer: Endpoint, cause: &str);
}

/// From where a netmod can be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// From this host alone.
    Host,
    /// From every network that this host is on.
    Network,
}

/// Lets one peer fill one run of memory, once. For RDMA it holds the address and the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant(pub [u64; 2]);

/// What a [`Netmod::poll`] finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// A frame. The peer has proved a secret, but nothing has checked the words of the header.
    Frame {
        /// Who sent it.
        from: Endpoint,
        /// As it was sent.
        header: Header,
        /// Starts at a multiple of 16 in memory.
        payload: &'a [u8],
    },
    /// The memory given to [`Netmod::try_transfer`] with this token can be reused.
    Sent(u64),
    /// The memory given to [`Netmod::expect`] with this token is filled.
    Received(u64),
}

/// A network: it carries frames, reliably and in order for each peer, and connects on first use.
///
/// Two threads serve it. One makes progress and calls [`poll`](Self::poll); the other sleeps on the
/// [`descriptor`](Self::descriptor) and calls [`tend`](Self::tend), so that peers can connect and
/// accepted frames leave while the program computes.
pub trait Netmod: Send + Sync {
    /// The longest payload of a frame: at least 32 KiB.
    fn max_payload(&self) -> usize;

    /// Starts to accept connections, also after [`close`](Self::close), and returns an address of at
    /// most 128 bytes. Another call may widen the reach; earlier addresses stay good.
    fn listen(&self, reach: Reach) -> Result<Vec<u8>>;

    /// Accepts, or no longer accepts, a further secret from processes of other jobs.
    fn admit(&self, secret: Secret, admitted: bool);

    /// Sends a frame with `len` bytes of `data` from `skip` on, unless there is no room now.
    /// The memory can be reused at once. A frame in a burst may wait a moment for the next.
    ///
    /// # Safety
    /// Those bytes must be readable.
    unsafe fn try_send(
        &self,
        to: Endpoint,
        header: Header,
        data: Buffer<'_>,
        skip: usize,
        len: usize,
    ) -> bool;

    /// Lets a peer fill `into`, which is not empty, without a copy. The grant travels in a frame.
    /// `None` means that this memory cannot be used so, and frames must do the job.
    ///
    /// # Safety
    /// The memory must be writable, and otherwise untouched, until [`Event::Received`].
    unsafe fn expect(&self, from: Endpoint, into: Span, token: u64) -> Option<Grant>;

    /// Fills the memory behind a peer's grant from `data`, which has the same length, unless that
    /// cannot start now. Frames may overtake it.
    ///
    /// # Safety
    /// The memory must be readable, and unchanged, until [`Event::Sent`].
    unsafe fn try_transfer(&self, to: Endpoint, grant: Grant, data: Span, token: u64) -> bool;

    /// Flushes, and gives `sink` what has happened, without waiting. Says whether anything moved.
    /// The sink may call any method but this one and [`close`](Self::close).
    fn poll(&self, sink: &mut dyn FnMut(Event<'_>)) -> bool;

    /// Ends a burst: passes on the frames that wait for company.
    fn flush(&self);

    /// Is readable when [`tend`](Self::tend) has work.
    fn descriptor(&self) -> BorrowedFd<'_>;

    /// Does the work that needs no sink. Says whether a sleeper should wake up and poll.
    fn tend(&self) -> Result<bool>;

    /// Asks for [`tend`](Self::tend) to report the next arrival, or one that is not yet polled.
    fn arm(&self);

    /// Starts to drain and close the connection to a peer, or all of them. Nothing is lost in either
    /// direction, provided that both sides poll; a later frame makes a new connection.
    fn hang_up(&self, peer: Option<Endpoint>);

    /// Lets a peer that was lost, or has closed, be dialed again.
    fn revive(&self, peer: Endpoint);

    /// Whether there is no connection, and so nothing in flight.
    fn is_drained(&self) -> bool;

    /// What a checkpoint needs, if this netmod offers it.
    fn pausable(&self) -> Option<&dyn crate::Pausable> {
        None
    }

    /// Its remote direct memory access, if it has any.
    fn rdma(&self) -> Option<&dyn Rdma> {
        None
    }

    /// Waits for accepted frames to reach their peers, tells those that this process is gone, and
    /// stops listening. What arrives meanwhile is discarded. Nothing else may run at the same time.
    fn close(&self);
}
