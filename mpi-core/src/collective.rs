//! A communicator as the [`Team`] that collectives run on.

use mpi_adi::{ContextId, Device, Endpoint, Rank, Result};
use mpi_coll::{Collective, Ledger, Neighbours, Progress, Schedule, Team, TeamState};

use crate::request::{Request, Status, Turn};
use crate::{Channel, Comm, Topology};

impl<D: Device> Comm<D> {
    /// Starts a nonblocking collective.
    ///
    /// # Safety
    /// As for [`Team::run`], until the request is complete.
    pub unsafe fn start_collective(&self, collective: Collective) -> Result<Request<D>> {
        // SAFETY: the caller's promise; the request's task gives the schedule its turns.
        Ok(request(self.device(), self.context(), unsafe { self.start(collective) }?))
    }

    /// Makes an inactive persistent collective.
    ///
    /// # Safety
    /// As for [`Team::run`], whenever the request is active.
    pub unsafe fn prepare_collective(&self, collective: Collective) -> Result<Request<D>> {
        let (persistent, context) = (self.prepare(collective)?, self.context());
        // SAFETY: the caller's promise; a request starts only while it is inactive.
        let start = move |device: &D| Ok(request(device, context, unsafe { persistent.start() }?));
        Ok(Request::repeating(context, start))
    }
}

fn request<D: Device>(device: &D, context: ContextId, mut schedule: Schedule) -> Request<D> {
    Request::spawn(device, context, move |_| match schedule.turn() {
        Progress::Idle => Turn::Idle,
        Progress::Advanced => Turn::Advanced,
        Progress::Done(result) => Turn::Done(result.map(|()| Status::EMPTY)),
    })
}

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
    fn inbox(&self, rank: Rank) -> ContextId {
        let inbox = self.0.inboxes.as_ref().map_or(self.context(), |inboxes| inboxes[rank.index()]);
        inbox.offset(Channel::Collective as u64)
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
