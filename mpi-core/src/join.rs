//! Communicators for processes that share none: from groups, and between two groups.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::{cast, cast_slice};
use mpi_adi::{ContextId, Device, Endpoint, Error, ErrorClass, Rank, Result, Tag, error};

use crate::comm::Shape;
use crate::context::{Grant, meeting_place};
use crate::relay::{Branch, Relay};
use crate::{Channel, Comm, Group, Process, Session};

/// Where the leader of one group can talk to the leader of another.
pub(crate) struct Bridge {
    pub peer: Endpoint,
    pub context: ContextId,
    pub tag: Tag,
}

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
        self.across(leader, || {
            let (bridge, remote_leader, tag) = bridge()?;
            let context = bridge.context_for(Channel::TaggedSetup);
            Ok(Bridge { peer: bridge.peer(remote_leader)?, context, tag })
        })
    }

    /// An intercommunicator with the group whose leader `reach` finds, on `leader` alone.
    pub(crate) fn across(
        &self,
        leader: Rank,
        reach: impl FnOnce() -> Result<Bridge>,
    ) -> Result<Self> {
        self.require_intra().and(self.require_processes())?;
        let (grant, remote) = self.setup().meet(self.group(), self.rank(), leader, reach)?;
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
        let reach =
            || Ok(Bridge { peer: remote_leader()?, context: relay.context, tag: relay.tag });
        let (grant, remote) = relay.meet(local, rank, leader, reach)?;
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
        reach: impl FnOnce() -> Result<Bridge>,
    ) -> Result<(Grant, Group)> {
        local.check(leader)?;
        let (runtime, branch) = (self.runtime, Branch::new(local, leader, rank));
        let bridge = (rank == leader).then(reach).map(|bridge| match bridge? {
            Bridge { peer, .. } if peer == runtime.device.endpoint() => {
                Err(error!(Rank, "the local and the remote leader are the same process"))
            }
            Bridge { peer, context, tag } => Ok((Relay { runtime, context, tag }, peer)),
        });
        let offer: Vec<u64> = self.broadcast(&branch, || {
            let Some(Ok((relay, peer))) = &bridge else { return Vec::new() };
            let mut ours: Vec<u64> = vec![cast(runtime.issue())];
            ours.extend_from_slice(cast_slice(&runtime.encode(local)));
            let mut theirs = relay.swap(*peer, &ours);
            theirs[0] = theirs[0].min(ours[0]);
            theirs
        });
        let Some((&grant, members)) = offer.split_first() else {
            return Err(self.share_failure(&branch, bridge.and_then(Result::err)));
        };
        let remote = runtime.decode(cast_slice(members))?;
        if !local.intersection(&remote).is_empty() {
            return Err(error!(Comm, "the two groups of an intercommunicator must not overlap"));
        }
        if local.endpoints().chain(remote.endpoints()).any(|member| runtime.is_foreign(member)) {
            self.introduce(local, rank, |ours| {
                self.broadcast(&branch, || match &bridge {
                    Some(Ok((relay, peer))) => relay.swap(*peer, ours),
                    _ => unreachable!("the leader has had an offer"),
                })
            })?;
        }
        Ok((cast(grant), remote))
    }

    /// Gives every member the error that the leader has had.
    fn share_failure(&self, branch: &Branch, own: Option<Error>) -> Error {
        let told = self.broadcast(branch, || {
            let error = own.as_ref().expect("the leader has failed");
            let class = ErrorClass::ALL.iter().position(|&class| class == error.class());
            [&[class.map_or(u8::MAX, |index| index as u8)], error.cause().as_bytes()].concat()
        });
        own.unwrap_or_else(|| {
            let class = ErrorClass::ALL.get(usize::from(told[0])).unwrap_or(&ErrorClass::Other);
            Error::new(
                *class,
                format_args!("at the leader: {}", String::from_utf8_lossy(&told[1..])),
            )
        })
    }
}
