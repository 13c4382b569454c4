//! Communicators whose ranks are the threads of several processes.
//!
//! Such ranks share their process's endpoint, so each has contexts of its own, and a message
//! travels in its receiver's.

use std::sync::Arc;

use mpi_adi::{ContextId, Device, Endpoint, Rank, Result, error};
use mpi_coll::Team;

use crate::comm::Shape;
use crate::context::Grant;
use crate::{Comm, Group};

impl<D: Device> Comm<D> {
    /// The most threads of one process in a communicator.
    pub const MAX_THREADS: usize = 1 << 16;

    /// This process's `count` ranks of a communicator with a rank for each thread of each member.
    /// Collective; the counts may differ. A process's ranks are consecutive.
    ///
    /// They can send, receive, run collectives, [`dup`](Self::dup) and [`split`](Self::split).
    /// Calls that name members by their group fail, as a group is a set of processes.
    pub fn thread_ranks(&self, count: usize) -> Result<Vec<Self>> {
        self.require_intra().and(self.require_processes())?;
        let mut counts = vec![0; self.size() as usize];
        self.allgather(&[count], &mut counts)?;
        let (most, limit) = (counts.iter().copied().max().unwrap_or(0), Self::MAX_THREADS);
        if counts.contains(&0) || most > limit {
            return Err(error!(Arg, "every process must bring 1 to {limit} threads"));
        }
        let mine: Vec<Grant> = (0..most).map(|_| self.0.runtime.issue()).collect();
        let mut grants = vec![Grant::default(); most * counts.len()];
        self.allgather(&mine, &mut grants)?;

        let processes = self.group().endpoints().zip(grants.chunks(most)).zip(&counts);
        let seats = processes.flat_map(|((at, grants), &count)| {
            grants[..count].iter().map(move |&grant| (at, grant))
        });
        let first: usize = counts[..self.rank().index()].iter().sum();
        Ok(self.seat(seats.collect(), first as u32..(first + count) as u32))
    }

    /// The communicators of some `ranks` among `seats`, each of which has brought a grant.
    pub(crate) fn seat(
        &self,
        seats: Vec<(Endpoint, Grant)>,
        ranks: std::ops::Range<u32>,
    ) -> Vec<Self> {
        let group = Group::table(seats.iter().map(|seat| seat.0).collect());
        let near = self.0.runtime.is_near(&group);
        let lease = |rank: usize| seats[rank].1.lease(near).alone();
        let inboxes: Arc<[ContextId]> =
            (0..seats.len()).map(|rank| lease(rank).context()).collect();
        let shape =
            |rank| Shape { inboxes: Some(inboxes.clone()), ..Shape::intra(group.clone(), rank) };
        ranks.map(|rank| self.child(lease(rank as usize), shape(Rank(rank)))).collect()
    }

    /// Whether its ranks are threads.
    #[inline(always)]
    pub fn is_threaded(&self) -> bool {
        self.0.inboxes.is_some()
    }

    /// Fails if its ranks are threads.
    pub fn require_processes(&self) -> Result<()> {
        if self.is_threaded() {
            Err(error!(Comm, "the call is not for a thread communicator"))
        } else {
            Ok(())
        }
    }
}
