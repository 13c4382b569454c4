//! Names for processes that mean the same everywhere, as endpoints do not.

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Device, Endpoint, Rank, Result, error};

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
        Member { job: self.job.0, rank: endpoint.0.into() }
    }

    /// The reverse of [`identify`](Self::identify).
    fn locate(&self, Member { job, rank }: Member) -> Result<Endpoint> {
        if job != self.job.0 || rank >= self.device.job_size().into() {
            return Err(error!(
                Group,
                "rank {rank} of job {job:x} is not connected to this process"
            ));
        }
        Ok(Endpoint(rank as u32))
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
