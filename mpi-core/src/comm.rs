//! A communicator: a group, or two, with contexts of its own.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

use mpi_adi::{Buffer, ContextId, Device, Endpoint, Pattern, Rank, Result, Settings, error};

use crate::context::{Lease, Stock};
use crate::hints::Labels;
use crate::process::Runtime;
use crate::{Channel, Group, Likeness, Session, Topology};

/// An intra- or intercommunicator. A clone names the same communicator, and dropping the last
/// clone frees it, which needs no communication.
pub struct Comm<D: Device>(pub(crate) Arc<CommState<D>>);

/// What a send reads comes first, and shares a cache line.
#[repr(C)]
pub(crate) struct CommState<D: Device> {
    pub device: Arc<D>,
    /// A nonblocking duplicate learns its context after it is made, and before it is used.
    pub context: AtomicU64,
    /// The group that ranks in calls refer to.
    pub peers: Group,
    pub rank: Rank,
    /// The size of `peers` if addressing them takes only arithmetic, and else zero.
    pub plain_peers: u32,
    pub spread: Option<Box<crate::p2p::Spread<D>>>,
    pub handle: AtomicU32,
    /// The local group of an intercommunicator.
    pub local: Option<Group>,
    pub runtime: Arc<Runtime<D>>,
    pub session: Option<Session<D>>,
    pub team: mpi_coll::TeamState,
    pub send_buffer: crate::p2p::SendBuffer,
    pub topology: Option<Arc<Topology>>,
    /// The context of each rank, if the ranks are threads.
    pub inboxes: Option<Arc<[ContextId]>>,
    pub stock: Mutex<Stock>,
    /// Counts the nonblocking duplicates that had to communicate.
    pub idups: AtomicU32,
    pub labels: Mutex<Labels>,
    /// Keeps its members in other jobs connected.
    _ties: Box<[Arc<()>]>,
}

/// What a duplicate has in common with its original. The fields are [`CommState`]'s.
pub(crate) struct Shape {
    pub peers: Group,
    pub rank: Rank,
    pub local: Option<Group>,
    pub topology: Option<Arc<Topology>>,
    pub inboxes: Option<Arc<[ContextId]>>,
}

impl Shape {
    pub fn intra(group: Group, rank: Rank) -> Self {
        Self::new(group, rank, None)
    }

    pub fn new(local: Group, rank: Rank, remote: Option<Group>) -> Self {
        let (peers, local) = match remote {
            Some(remote) => (remote, Some(local)),
            None => (local, None),
        };
        Self { peers, rank, local, topology: None, inboxes: None }
    }
}

impl<D: Device> Comm<D> {
    /// Every communicator is made here.
    pub(crate) fn assemble(
        runtime: &Arc<Runtime<D>>,
        session: Option<Session<D>>,
        lease: Lease,
        shape: Shape,
    ) -> Self {
        let _ties = runtime.ties_of(&shape);
        let Shape { peers, rank, local, topology, inboxes } = shape;
        Self(Arc::new(CommState {
            device: runtime.device.clone(),
            runtime: runtime.clone(),
            context: AtomicU64::new(lease.context().0),
            plain_peers: if peers.is_one_run() { peers.size() } else { 0 },
            peers,
            rank,
            spread: None,
            handle: AtomicU32::new(0),
            local,
            team: Default::default(),
            send_buffer: Default::default(),
            session,
            topology,
            inboxes,
            stock: Mutex::new(lease.stock()),
            idups: AtomicU32::new(0),
            labels: Mutex::default(),
            _ties,
        }))
    }

    #[inline]
    pub(crate) fn shape(&self) -> Shape {
        let CommState { peers, rank, local, topology, .. } = &*self.0;
        Shape {
            peers: peers.clone(),
            rank: *rank,
            local: local.clone(),
            topology: topology.clone(),
            inboxes: None,
        }
    }

    /// The device that carries its messages.
    #[inline(always)]
    pub fn device(&self) -> &D {
        &self.0.device
    }

    /// The settings of this rank.
    pub fn settings(&self) -> &Settings {
        &self.0.runtime.settings
    }

    /// This process's rank in the local group.
    #[inline(always)]
    pub fn rank(&self) -> Rank {
        self.0.rank
    }

    /// The size of the local group.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.group().size()
    }

    /// The local group.
    #[inline(always)]
    pub fn group(&self) -> &Group {
        self.0.local.as_ref().unwrap_or(&self.0.peers)
    }

    /// The group that sources and destinations are ranks of: the remote group if there is one.
    #[inline(always)]
    pub fn peers(&self) -> &Group {
        &self.0.peers
    }

    /// The endpoint of a source or destination, which must be a rank of [`peers`](Self::peers).
    #[inline(always)]
    pub fn endpoint(&self, peer: Rank) -> Endpoint {
        self.0.peers.endpoint(peer)
    }

    /// Like [`endpoint`](Self::endpoint), for a rank that has not been checked.
    #[inline(always)]
    pub fn peer(&self, peer: Rank) -> Result<Endpoint> {
        self.0.peers.check(peer)?;
        Ok(self.endpoint(peer))
    }

    /// The session that it derives from, unless it derives from the world.
    pub fn session(&self) -> Option<&Session<D>> {
        self.0.session.as_ref()
    }

    /// Whether it is an intercommunicator.
    #[inline(always)]
    pub fn is_inter(&self) -> bool {
        self.0.local.is_some()
    }

    /// Fails on an intercommunicator.
    pub fn require_intra(&self) -> Result<()> {
        if self.is_inter() {
            Err(error!(Comm, "the call needs an intracommunicator"))
        } else {
            Ok(())
        }
    }

    /// Fails on an intracommunicator.
    pub fn require_inter(&self) -> Result<()> {
        if self.is_inter() {
            Ok(())
        } else {
            Err(error!(Comm, "the call needs an intercommunicator"))
        }
    }

    /// Compares its identity, then both its groups.
    pub fn compare(&self, other: &Self) -> Likeness {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Likeness::Identical;
        }
        let groups = self.group().compare(other.group()).max(self.peers().compare(other.peers()));
        groups.max(Likeness::Congruent)
    }

    /// The context of its point-to-point messages, the same on all members of both groups. If it
    /// is [spread](Self::spread_by_peer), they have this number on several lanes.
    #[inline(always)]
    pub fn context(&self) -> ContextId {
        ContextId(self.0.context.load(Relaxed))
    }

    /// The context of another kind of traffic, on the same lane.
    #[inline(always)]
    pub fn context_for(&self, channel: Channel) -> ContextId {
        self.context().offset(channel as u64)
    }

    /// Waits for the messages in its own send buffer, and reports a mismatch that its last
    /// collective could not see. Call it before the last clone is dropped.
    #[inline]
    pub fn close(&self) -> Result<()> {
        self.close_and_count().map(drop)
    }

    /// As [`close`](Self::close), and says how many messages nobody can receive any more.
    #[inline]
    pub fn close_and_count(&self) -> Result<usize> {
        self.send_buffer().close(self.device());
        if self.0.spread.is_some() {
            // The task of a wildcard receive that has ended holds a clone until its next turn.
            self.device().run_tasks();
        }
        let dropped = if Arc::strong_count(&self.0) == 1 { self.drop_unreceived() } else { 0 };
        mpi_coll::Team::audit(self).map(|()| dropped)
    }

    /// Such messages would hold their memory and credit for ever.
    #[inline]
    fn drop_unreceived(&self) -> usize {
        let (device, mut dropped) = (self.device(), 0);
        for context in self.contexts() {
            while let Some((claim, _)) = device.claim(Pattern::new(context, None, None)) {
                // SAFETY: the buffer has no bytes.
                device.release(unsafe { device.start_receive_claimed(claim, Buffer::EMPTY) });
                dropped += 1;
            }
        }
        dropped
    }

    /// The number under which a language binding keeps its attributes and error handler.
    pub fn handle(&self) -> u32 {
        self.0.handle.load(Relaxed)
    }

    /// Sets [`handle`](Self::handle), which starts as zero.
    pub fn set_handle(&self, handle: u32) {
        self.0.handle.store(handle, Relaxed);
    }
}

impl<D: Device> Clone for Comm<D> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<D: Device> fmt::Debug for Comm<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm")
            .field("rank", &self.rank())
            .field("size", &self.size())
            .field("context", &self.context())
            .finish_non_exhaustive()
    }
}
