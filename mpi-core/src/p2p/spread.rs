//! Communicators whose messages are spread over the lanes by peer.
//!
//! The messages between two ranks keep the communicator's context number, on a lane that both work
//! out from their ranks. Threads with different peers then share no lock or ring.

use std::sync::Arc;

use mpi_adi::{ContextId, Device, Rank};
use mpi_handles::locked;

use super::deferred::Deferred;
use crate::Comm;

/// What such a communicator has beyond the others.
pub(crate) struct Spread<D: Device> {
    lanes: usize,
    pub(super) deferred: Deferred<D>,
}

impl<D: Device> Comm<D> {
    /// Spreads a new communicator's messages if all members want that, and are on one host whose
    /// device has several lanes. Collective, before any other use; a clone counts as a refusal.
    ///
    /// It speeds up threads that have different peers, and slows down [`Source::Any`].
    ///
    /// [`Source::Any`]: crate::request::Source::Any
    pub fn spread_by_peer(mut self, is_wanted: bool) -> Self {
        let lanes = locked(&self.0.stock).lanes();
        // Every member finds the same here. With two ranks, each has one peer.
        if lanes == 1 || self.size() <= 2 || self.is_inter() || self.is_threaded() {
            return self;
        }
        let vote = u8::from(is_wanted && Arc::get_mut(&mut self.0).is_some());
        let mut votes = vec![vote; self.size() as usize];
        self.setup().allgather(self.group(), self.rank(), &mut votes);
        if let Some(state) = Arc::get_mut(&mut self.0).filter(|_| !votes.contains(&0)) {
            state.plain_peers = 0;
            state.spread = Some(Box::new(Spread { lanes, deferred: Deferred::default() }));
        }
        self
    }

    /// The context in which it receives from `peer`. Its number is that of
    /// [`context`](Self::context).
    pub fn context_with(&self, peer: Rank) -> ContextId {
        let (own, Some(spread)) = (self.context(), &self.0.spread) else { return self.context() };
        let lane = (own.lane() + self.rank().index() + peer.index()) % spread.lanes;
        ContextId::new(own.number(), lane)
    }

    /// All the contexts in which it receives.
    #[inline]
    pub(crate) fn contexts(&self) -> impl Iterator<Item = ContextId> + use<D> {
        let own = self.context();
        let lanes = self.0.spread.as_ref().map_or(own.lane()..own.lane() + 1, |it| 0..it.lanes);
        lanes.map(move |lane| ContextId::new(own.number(), lane))
    }
}
