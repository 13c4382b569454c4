//! Which processes of other jobs a rank is connected to, in the standard's sense.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use mpi_adi::{Card, Device, Endpoint, OtherJobs, Rank, Result, error};
use mpi_handles::locked;

use crate::comm::Shape;
use crate::process::Runtime;
use crate::relay::Relay;
use crate::{Comm, Group};

/// A card as it is gathered. All zeros stand for a process that could not make one.
type PaddedCard = [u8; Card::LONGEST];

#[derive(Default)]
pub(crate) struct Ties {
    /// Whether another job has ever been met.
    any: AtomicBool,
    /// Every communicator holds a clone for each of its members in other jobs.
    held: Mutex<BTreeMap<Endpoint, Arc<()>>>,
}

impl<D: Device> Runtime<D> {
    pub(crate) fn other_jobs(&self) -> Result<&dyn OtherJobs> {
        let missing = || error!(UnsupportedOperation, "this device cannot reach other jobs");
        self.device.other_jobs().ok_or_else(missing)
    }

    pub(crate) fn is_foreign(&self, peer: Endpoint) -> bool {
        peer.0 >= self.device.job_size()
    }

    /// What a new communicator holds.
    #[inline]
    pub(crate) fn ties_of(&self, shape: &Shape) -> Box<[Arc<()>]> {
        if self.dynamic.ties.any.load(Relaxed) { self.tie(shape) } else { Box::default() }
    }

    #[cold]
    fn tie(&self, shape: &Shape) -> Box<[Arc<()>]> {
        let mut held = locked(&self.dynamic.ties.held);
        let members = shape.local.iter().chain([&shape.peers]).flat_map(Group::endpoints);
        let tie = |peer| {
            self.device.other_jobs().inspect(|jobs| jobs.set_connected(peer, true));
            held.entry(peer).or_default().clone()
        };
        members.filter(|&peer| self.is_foreign(peer)).map(tie).collect()
    }
}

impl<D: Device> Relay<'_, D> {
    /// Lets every member of two groups reach every other, whatever their jobs. Collective over
    /// `local`; `trade` turns its cards into those of the other group.
    pub(crate) fn introduce(
        &self,
        local: &Group,
        rank: Rank,
        trade: impl FnOnce(&[PaddedCard]) -> Vec<PaddedCard>,
    ) -> Result<()> {
        let jobs = self.runtime.other_jobs()?;
        let (mine, mut ours) = (jobs.card(), vec![[0; Card::LONGEST]; local.size() as usize]);
        let bytes = mine.as_ref().map(Card::encode).unwrap_or_default();
        ours[0][..bytes.len()].copy_from_slice(&bytes);
        self.allgather(local, rank, &mut ours);
        let theirs = trade(&ours);
        mine?;
        self.runtime.dynamic.ties.any.store(true, Relaxed);
        for bytes in ours.iter().chain(&theirs) {
            let card = Card::decode(bytes).filter(|card| !card.contact.address.is_empty());
            card.and_then(|card| jobs.learn(card, true))
                .ok_or_else(|| error!(Other, "another process could not open its network"))?;
        }
        Ok(())
    }
}

impl<D: Device> Comm<D> {
    /// Like [`close`](Self::close), but waits for all members. From then on this rank does not
    /// depend on those of other jobs, unless another communicator has them too.
    pub fn disconnect(&self) -> Result<()> {
        self.require_processes()?;
        let (closed, runtime) = (self.close(), &self.0.runtime);
        let (everyone, position) = self.everyone();
        self.setup().barrier(&everyone, position);
        let held = locked(&runtime.dynamic.ties.held);
        // One for the table, and one for this communicator.
        let is_last =
            |peer: &Endpoint| held.get(peer).is_some_and(|tie| Arc::strong_count(tie) == 2);
        for peer in everyone.endpoints().filter(is_last) {
            runtime.other_jobs()?.set_connected(peer, false);
        }
        closed
    }
}
