//! Turns a call's rank and tag into what the device needs.

use mpi_adi::{Device, Endpoint, Envelope, Pattern, Rank, Result, Tag, error};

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
}

impl<D: Device> Comm<D> {
    /// Whether `rank` is a peer that takes only arithmetic to address.
    #[inline(always)]
    pub fn is_plain_peer(&self, rank: Rank) -> bool {
        rank.0 < self.peers().size() && self.peers().computed_endpoint(rank).is_some()
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub(super) fn route(&self, to: Destination, tag: Tag) -> Result<Option<Route>> {
        check(tag)?;
        let Destination::Rank(rank) = to else {
            std::hint::cold_path();
            return Ok(None);
        };
        self.peers().check(rank)?;
        let (to, context) = self.address(rank);
        Ok(Some(Route { to, envelope: Envelope::new(context, self.rank(), tag) }))
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub(super) fn origin(&self, from: Source, tag: Option<Tag>) -> Result<Option<Origin>> {
        tag.map_or(Ok(()), check)?;
        let (from, rank) = match from {
            Source::Rank(rank) => (Some(self.peer(rank)?), Some(rank)),
            Source::Any => (None, None),
            Source::Null => {
                std::hint::cold_path();
                return Ok(None);
            }
        };
        Ok(Some(Origin { from, pattern: Pattern::new(self.context(), rank, tag) }))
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
