//! Communicators for processes that share none: from groups, and between two groups.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::{cast, cast_slice};
use mpi_adi::{Device, Endpoint, Rank, Result, Tag, error};

use crate::comm::Shape;
use crate::context::{Grant, meeting_place};
use crate::relay::{Branch, Relay};
use crate::{Channel, Comm, Group, Process, Session};

impl<D: Device> Comm<D> {
    /// An intercommunicator between this communicator's group and another. Collective over both.
    ///
    /// `bridge` is called on `leader` alone. It gives a communicator that reaches the other
    /// group's leader, that leader's rank in it, and a tag that both leaders use.
    pub fn connect(
        &self,
        leader: Rank,
        bridge: impl FnOnce() -> Result<(Self, Rank, Tag)>,
    ) -> Result<Self> {
        self.require_intra().and(self.require_processes())?;
        let (grant, remote) = self.setup().meet(self.group(), self.rank(), leader, |offer| {
            let (bridge, remote_leader, tag) = bridge()?;
            bridge.relay(Channel::TaggedSetup, tag).swap_offers(bridge.peer(remote_leader)?, offer)
        })?;
        Ok(self.granted(grant, self.group().clone(), self.rank(), Some(remote)))
    }
}

impl<D: Device> Process<D> {
    /// A communicator for `group`, whose members all call with the same `name`.
    /// It belongs to `session`, or else to the world.
    pub fn comm_from_group(
        &self,
        session: Option<&Session<D>>,
        group: &Group,
        name: &str,
    ) -> Result<Comm<D>> {
        let rank = self.own_rank(group)?;
        let relay = self.meeting(name);
        let shape = Shape::intra(group.clone(), rank);
        Ok(Comm::assemble(
            &self.world().0.runtime,
            session.cloned(),
            relay.agree(group, rank),
            shape,
        ))
    }

    /// An intercommunicator between `local` and another group. `remote_leader` is called on `leader` alone.
    /// Otherwise as [`comm_from_group`](Self::comm_from_group).
    pub fn intercomm_from_groups(
        &self,
        session: Option<&Session<D>>,
        local: &Group,
        leader: Rank,
        remote_leader: impl FnOnce() -> Result<Endpoint>,
        name: &str,
    ) -> Result<Comm<D>> {
        let rank = self.own_rank(local)?;
        let relay = self.meeting(name);
        let (grant, remote) =
            relay.meet(local, rank, leader, |offer| relay.swap_offers(remote_leader()?, offer))?;
        let lease = relay.runtime.accept(grant, &[local, &remote]);
        let shape = Shape::new(local.clone(), rank, Some(remote));
        Ok(Comm::assemble(&self.world().0.runtime, session.cloned(), lease, shape))
    }

    fn own_rank(&self, group: &Group) -> Result<Rank> {
        let rank = group.rank_of(self.device().endpoint());
        rank.ok_or_else(|| error!(Group, "this process is not in the group"))
    }

    fn meeting(&self, name: &str) -> Relay<'_, D> {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        let hash = hasher.finish();
        let (context, tag) = (meeting_place(hash as u32), Tag((hash >> 33) as u32));
        Relay { runtime: &self.world().0.runtime, context, tag }
    }
}

impl<D: Device> Relay<'_, D> {
    /// Tells a group the grant and the members that its leader has learnt from another.
    /// An offer is a grant followed by an encoded group, and is empty if the leader failed.
    fn meet(
        &self,
        local: &Group,
        rank: Rank,
        leader: Rank,
        swap: impl FnOnce(&[u64]) -> Result<Vec<u64>>,
    ) -> Result<(Grant, Group)> {
        local.check(leader)?;
        let mut failure = None;
        let offer = self.broadcast(&Branch::new(local, leader, rank), || {
            let mut offer = vec![cast(self.runtime.issue())];
            offer.extend_from_slice(cast_slice(&self.runtime.encode(local)));
            swap(&offer).map_err(|error| failure = Some(error)).unwrap_or_default()
        });
        let Some((&grant, members)) = offer.split_first() else {
            return Err(failure.unwrap_or_else(|| {
                error!(Other, "the leader, rank {leader}, could not reach the other group")
            }));
        };
        let remote = self.runtime.decode(cast_slice(members))?;
        if !local.intersection(&remote).is_empty() {
            return Err(error!(Comm, "the two groups of an intercommunicator must not overlap"));
        }
        Ok((cast(grant), remote))
    }

    /// The other leader's offer, with the grant that both choose.
    fn swap_offers(&self, remote_leader: Endpoint, ours: &[u64]) -> Result<Vec<u64>> {
        if remote_leader == self.runtime.device.endpoint() {
            return Err(error!(Rank, "the local and the remote leader are the same process"));
        }
        let mut theirs = self.swap(remote_leader, ours);
        theirs[0] = theirs[0].min(ours[0]);
        Ok(theirs)
    }
}
