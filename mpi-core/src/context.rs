//! Context ids, which are unique without being agreed.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};
use mpi_adi::{ContextId, Device};

use crate::Group;
use crate::process::Runtime;

/// The kinds of traffic that a communicator keeps apart, each in a context of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// The program's sends and receives.
    PointToPoint,
    /// Partitioned sends and receives.
    Partitioned,
    /// Collectives.
    Collective,
    /// The making of communicators by all members.
    Setup,
    /// The making of communicators by some members, under the program's tags.
    TaggedSetup,
}

/// The contexts that one communicator takes.
const CHANNELS: u64 = 8;

/// How many communicators' contexts a fresh lease covers.
const BLOCK: u32 = 1 << 12;

/// How many blocks the 61 bits of a context number hold. Block 0 is for the fixed contexts.
const BLOCKS: u64 = (1 << 61) / CHANNELS / BLOCK as u64 - 1;

/// Where processes that share no communicator meet: one of many contexts, chosen by `hash`.
pub(crate) fn meeting_place(hash: u32) -> ContextId {
    let half = u64::from(BLOCK) * CHANNELS / 2;
    ContextId::new(half + u64::from(hash) % half, 0)
}

/// A fresh block of contexts, in the form in which it is sent: the block's number, then four bits
/// for the issuer's count of lanes and four for the first lane.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Grant(u64);

impl<D: Device> Runtime<D> {
    /// A block that nobody else will issue. The ranks of a job take turns, from a place that
    /// depends on the job, so that two jobs that meet later have used different numbers.
    pub(crate) fn issue(&self) -> Grant {
        let count = self.issued.fetch_add(1, Relaxed);
        let turn = count * u64::from(self.device.job_size()) + u64::from(self.device.endpoint().0);
        if turn >= BLOCKS {
            self.bootstrap.abort(1, "the job has used up its 2^61 context ids");
        }
        let block = 1 + (self.job % BLOCKS + turn) % BLOCKS;
        let lanes = self.device.lanes().clamp(1, ContextId::LANES) as u64;
        Grant(block << 8 | lanes << 4 | ((count + 1) % lanes))
    }

    /// The lease that all `members` make of a grant.
    #[inline]
    pub(crate) fn accept(&self, grant: Grant, members: &[&Group]) -> Lease {
        grant.lease(grant.lanes() > 1 && members.iter().all(|group| self.is_near(group)))
    }

    /// Whether all members are on this host.
    pub(crate) fn is_near(&self, group: &Group) -> bool {
        let here = self.device.host(self.device.endpoint());
        group.endpoints().all(|member| self.device.host(member) == here)
    }
}

impl Grant {
    fn lanes(self) -> u8 {
        self.0 as u8 >> 4
    }

    /// Only members that are `near`, on one host, may leave lane 0.
    #[inline]
    pub fn lease(self, near: bool) -> Lease {
        let (lanes, lane) = if near { (self.lanes(), self.0 as u8 & 15) } else { (1, 0) };
        Lease { first: (self.0 >> 8) * u64::from(BLOCK), len: BLOCK, lanes, lane }
    }
}

/// The contexts of a new communicator, followed by those that it may hand on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lease {
    first: u64,
    len: u32,
    lanes: u8,
    lane: u8,
}

impl Lease {
    /// `MPI_COMM_WORLD`'s.
    pub const WORLD: Self = Self::fixed(0);
    /// `MPI_COMM_SELF`'s.
    pub const SELF: Self = Self::fixed(1);
    /// Stands in until a nonblocking duplicate has its own.
    pub const PENDING: Self = Self::fixed(2);

    const fn fixed(first: u64) -> Self {
        Self { first, len: 1, lanes: 1, lane: 0 }
    }

    /// The same with nothing to hand on.
    pub fn alone(self) -> Self {
        Self { len: 1, ..self }
    }

    /// The communicator's first context.
    #[inline]
    pub fn context(self) -> ContextId {
        ContextId::new(self.first * CHANNELS, self.lane.into())
    }

    /// The rest. Children get 64 of a fresh block, grandchildren 8 and their children 1.
    #[inline]
    pub fn stock(self) -> Stock {
        let len = if self.len == BLOCK { 64 } else { (self.len / 8).max(1) };
        Stock { next: Self { first: self.first + 1, len, ..self }, left: self.len - 1 }
    }
}

/// The leases that a communicator can give to its children. All its members hold the same stock
/// and make their children in the same order, so they need not talk.
#[derive(Debug)]
pub(crate) struct Stock {
    next: Lease,
    left: u32,
}

impl Stock {
    /// How many lanes its members may use.
    pub fn lanes(&self) -> usize {
        self.next.lanes.into()
    }

    /// The next lease, on the next lane.
    #[inline]
    pub fn take(&mut self) -> Option<Lease> {
        let next = &mut self.next;
        self.left = self.left.checked_sub(next.len)?;
        next.lane = if next.lane + 1 == next.lanes { 0 } else { next.lane + 1 };
        let lease = *next;
        next.first += u64::from(next.len);
        Some(lease)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn all_descendants_of_a_block_differ_and_stay_inside_it() {
        let first = 5 * u64::from(BLOCK);
        let mut open = vec![Lease { first, len: BLOCK, lanes: 3, lane: 2 }];
        let (mut numbers, mut lanes) = (HashSet::new(), HashSet::new());
        while let Some(lease) = open.pop() {
            assert!(numbers.insert(lease.context().number() / CHANNELS));
            lanes.insert(lease.context().lane());
            let mut stock = lease.stock();
            open.extend(std::iter::from_fn(|| stock.take()));
        }
        assert_eq!(numbers.len(), 1 + 63 * (1 + 7 * (1 + 7)));
        assert!(numbers.iter().all(|number| (first..first + u64::from(BLOCK)).contains(number)));
        assert_eq!(lanes, HashSet::from([0, 1, 2]));
    }
}
