//! Turns a call's rank and tag into what the device needs.

use mpi_adi::{ContextId, Device, Endpoint, Envelope, Pattern, Rank, Result, Tag, error};

use crate::Comm;
use crate::request::Source;

/// The largest tag: the value of `MPI_TAG_UB`.
pub const MAX_TAG: Tag = Tag(i32::MAX as u32);

/// Where a message goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// This rank of the communicator, or of its remote group.
    Rank(Rank),
    /// `MPI_PROC_NULL`: the send succeeds at once and moves nothing.
    Null,
}

impl From<Rank> for Destination {
    #[inline(always)]
    fn from(rank: Rank) -> Self {
        Self::Rank(rank)
    }
}

/// A checked destination.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub to: Endpoint,
    pub envelope: Envelope,
}

/// A checked source.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub from: Option<Endpoint>,
    pub pattern: Pattern,
    /// Whether its communicator is spread over the lanes.
    pub is_spread: bool,
}

impl<D: Device> Comm<D> {
    /// Whether `rank` is a peer that takes only arithmetic to address.
    #[inline(always)]
    pub fn is_plain_peer(&self, rank: Rank) -> bool {
        rank.0 < self.0.plain_peers
    }

    /// The endpoint of a destination, which must be a rank of [`peers`](Self::peers), and the
    /// point-to-point context in which it receives.
    #[inline(always)]
    pub fn address(&self, peer: Rank) -> (Endpoint, ContextId) {
        if self.is_plain_peer(peer) {
            return (self.peers().computed_endpoint(peer), self.context());
        }
        std::hint::cold_path();
        let inbox = self.0.inboxes.as_ref().map(|inboxes| inboxes[peer.index()]);
        (self.endpoint(peer), inbox.unwrap_or_else(|| self.context_with(peer)))
    }

    /// The context of a request for a send: the communicator's own, on the lane to watch.
    pub(super) fn context_to(&self, to: Destination) -> ContextId {
        if let Destination::Rank(rank) = to { self.context_with(rank) } else { self.context() }
    }

    #[inline(always)]
    fn check_peer(&self, rank: Rank) -> Result<()> {
        if self.is_plain_peer(rank) { Ok(()) } else { self.peers().check(rank) }
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub(super) fn route(&self, to: Destination, tag: Tag) -> Result<Option<Route>> {
        check(tag)?;
        let Destination::Rank(rank) = to else {
            std::hint::cold_path();
            return Ok(None);
        };
        self.check_peer(rank)?;
        let (to, context) = self.address(rank);
        Ok(Some(Route { to, envelope: Envelope::new(context, self.rank(), tag) }))
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub(super) fn origin(&self, from: Source, tag: Option<Tag>) -> Result<Option<Origin>> {
        tag.map_or(Ok(()), check)?;
        let is_spread = || self.0.spread.is_some();
        let (from, rank, context, is_spread) = match from {
            Source::Rank(rank) if self.is_plain_peer(rank) => {
                (Some(self.peers().computed_endpoint(rank)), Some(rank), self.context(), false)
            }
            Source::Rank(rank) => {
                std::hint::cold_path();
                (Some(self.peer(rank)?), Some(rank), self.context_with(rank), is_spread())
            }
            Source::Any => (None, None, self.context(), is_spread()),
            Source::Null => {
                std::hint::cold_path();
                return Ok(None);
            }
        };
        Ok(Some(Origin { from, pattern: Pattern::new(context, rank, tag), is_spread }))
    }
}

#[inline(always)]
fn check(tag: Tag) -> Result<()> {
    if tag > MAX_TAG {
        Err(error!(Tag, "{tag} is above the largest tag, {MAX_TAG}"))
    } else {
        Ok(())
    }
}
