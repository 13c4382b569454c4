//! A communicator as the [`Team`] that collectives run on.

use mpi_adi::{ContextId, Device, Endpoint, Rank};
use mpi_coll::{Ledger, Neighbours, Team, TeamState};

use crate::{Channel, Comm, Topology};

impl<D: Device> Team for Comm<D> {
    type Device = D;

    #[inline(always)]
    fn device(&self) -> &D {
        self.device()
    }

    #[inline(always)]
    fn ledger(&self) -> &Ledger {
        &self.0.runtime.ledger
    }

    #[inline(always)]
    fn state(&self) -> &TeamState {
        &self.0.team
    }

    #[inline(always)]
    fn collective_context(&self) -> ContextId {
        self.context_for(Channel::Collective)
    }

    #[inline(always)]
    fn local_rank(&self) -> Rank {
        self.rank()
    }

    #[inline(always)]
    fn local_size(&self) -> u32 {
        self.size()
    }

    #[inline(always)]
    fn local_endpoint(&self, rank: Rank) -> Endpoint {
        self.group().endpoint(rank)
    }

    #[inline(always)]
    fn remote_group_size(&self) -> Option<u32> {
        self.is_inter().then(|| self.peers().size())
    }

    #[inline(always)]
    fn remote_endpoint(&self, rank: Rank) -> Endpoint {
        self.endpoint(rank)
    }

    fn neighbours(&self) -> Neighbours<'_> {
        self.topology().map(Topology::neighbours).unwrap_or_default()
    }
}
