//! What a network that reads and writes memory by itself adds to a [`Netmod`].

use std::sync::Arc;

use crate::{Endpoint, Netmod, Span};

/// What leased memory is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Purpose {
    /// Nothing for now. It may even be gone, so that its addresses hold other memory.
    Idle,
    /// Messages go from it and into it.
    Messages,
    /// Peers that know the lease's number may also access it.
    Window,
}

/// What a [`RemoteAccess`] does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Direction {
    /// Copies to the peer. It is done when the local memory can be reused.
    Put,
    /// Copies from the peer.
    Get,
    /// Is done when all earlier accesses to the peer are, and the puts are in its memory.
    #[default]
    Flush,
}

/// An access to a peer's memory in which that peer takes no part. The default is a flush.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct RemoteAccess {
    /// What it does.
    pub direction: Direction,
    /// The memory here, which is empty only for a flush.
    pub local: Span,
    /// The number of the peer's lease.
    pub lease: u64,
    /// Where the bytes are in the peer's process.
    pub address: usize,
}

/// Numbers the accesses to one peer, which are done in this order. The default is always done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Ticket(pub u64);

/// Remote direct memory access.
pub trait Rdma {
    /// Notes a lease, whose number is new or was given for the same memory before. The memory is
    /// registered when that is first needed.
    ///
    /// # Safety
    /// Whenever the lease is not idle, the addresses must hold the same pages.
    unsafe fn keep(&self, lease: u64, memory: Span, purpose: Purpose);

    /// Ends a lease.
    fn forget(&self, lease: u64);

    /// Starts an access. `None` means that messages must do the job, at least this time.
    ///
    /// # Safety
    /// The local memory must be valid, and left alone, until the access is done.
    unsafe fn start_access(&self, peer: Endpoint, access: RemoteAccess) -> Option<Ticket>;

    /// Whether an access is done. It takes polling to get there.
    fn is_done(&self, peer: Endpoint, ticket: Ticket) -> bool;
}

/// The promise that some memory stays where it is, so that a network can keep it registered.
pub struct Lease {
    netmod: Arc<dyn Netmod>,
    number: u64,
    memory: Span,
}

impl Lease {
    /// An idle lease. `number` is not zero, and the process has never used it before.
    pub fn new(netmod: Arc<dyn Netmod>, number: u64, memory: Span) -> Self {
        Self { netmod, number, memory }
    }

    /// What a peer needs for a [`RemoteAccess`].
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Says what the memory is for from now on.
    ///
    /// # Safety
    /// Whenever the lease is not idle, the addresses must hold the same pages.
    pub unsafe fn devote(&self, purpose: Purpose) {
        if let Some(rdma) = self.netmod.rdma() {
            // SAFETY: the caller's promise.
            unsafe { rdma.keep(self.number, self.memory, purpose) }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(rdma) = self.netmod.rdma() {
            rdma.forget(self.number);
        }
    }
}
