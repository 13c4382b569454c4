//! A communicator: a group, or two, with contexts of its own.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use mpi_adi::{ContextId, Device, Endpoint, Rank, Result, Settings, error};

use crate::process::Runtime;
use crate::{Channel, Group, Session};

/// An intra- or intercommunicator. A clone names the same communicator, and dropping the last
/// clone frees it, which needs no communication.
pub struct Comm<D: Device>(pub(crate) Arc<CommState<D>>);

/// What a send reads comes first, and shares a cache line.
#[repr(C)]
pub(crate) struct CommState<D: Device> {
    pub runtime: Arc<Runtime<D>>,
    /// A nonblocking duplicate learns its context after it is made, and before it is used.
    pub context: AtomicU64,
    /// The group that ranks in calls refer to.
    pub peers: Group,
    pub rank: Rank,
    pub handle: AtomicU32,
    /// The local group of an intercommunicator.
    pub local: Option<Group>,
    pub session: Option<Session<D>>,
    pub team: mpi_coll::TeamState,
    pub send_buffer: crate::p2p::SendBuffer,
}

impl<D: Device> Comm<D> {
    /// Every communicator is made here. `local` is the local group of an intercommunicator.
    pub(crate) fn assemble(
        runtime: &Arc<Runtime<D>>,
        context: ContextId,
        rank: Rank,
        peers: Group,
        local: Option<Group>,
    ) -> Self {
        Self(Arc::new(CommState {
            runtime: runtime.clone(),
            context: AtomicU64::new(context.0),
            peers,
            rank,
            handle: AtomicU32::new(0),
            local,
            session: None,
            team: Default::default(),
            send_buffer: Default::default(),
        }))
    }

    /// The device that carries its messages.
    #[inline(always)]
    pub fn device(&self) -> &D {
        &self.0.runtime.device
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
        let size = self.0.peers.size();
        if peer.0 >= size {
            return Err(error!(Rank, "there is no rank {} among {size}", peer.0 as i32));
        }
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

    /// The context of its point-to-point messages, the same on all members of both groups.
    #[inline(always)]
    pub fn context(&self) -> ContextId {
        ContextId(self.0.context.load(Relaxed))
    }

    /// The context of another kind of traffic, on the same lane.
    #[inline(always)]
    pub fn context_for(&self, channel: Channel) -> ContextId {
        self.context().offset(channel as u64)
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
