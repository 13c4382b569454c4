//! Names for processes that mean the same everywhere, as endpoints do not.

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Device, Endpoint, ProcessName, Rank, Result, error};

use crate::Group;
use crate::process::Runtime;

/// A process, as every other process knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Member {
    pub job: u64,
    pub rank: u64,
}

impl Member {
    /// What it gives as the source of a message outside any communicator.
    pub fn alias(self) -> Rank {
        Rank(self.job.wrapping_add(self.rank) as u32 & i32::MAX as u32)
    }
}

impl<D: Device> Runtime<D> {
    /// Who is behind an endpoint.
    pub(crate) fn identify(&self, endpoint: Endpoint) -> Member {
        let jobs = self.device.other_jobs().filter(|_| self.is_foreign(endpoint));
        let own = ProcessName { job: self.job, rank: endpoint.0 };
        let ProcessName { job, rank } = jobs.map_or(own, |jobs| jobs.name(endpoint));
        Member { job, rank: rank.into() }
    }

    /// The reverse of [`identify`](Self::identify).
    fn locate(&self, Member { job, rank }: Member) -> Result<Endpoint> {
        let found = u32::try_from(rank).ok().and_then(|rank| match job == self.job {
            true => Some(Endpoint(rank)).filter(|&own| !self.is_foreign(own)),
            false => self.device.other_jobs()?.endpoint_of(ProcessName { job, rank }),
        });
        found.ok_or_else(|| error!(Group, "rank {rank} of job {job:x} cannot be reached"))
    }

    /// A group in the form in which it goes to another process.
    pub(crate) fn encode(&self, group: &Group) -> Vec<Member> {
        group.endpoints().map(|endpoint| self.identify(endpoint)).collect()
    }

    /// The reverse of [`encode`](Self::encode).
    pub(crate) fn decode(&self, members: &[Member]) -> Result<Group> {
        members.iter().map(|&member| self.locate(member)).collect()
    }
}
