//! Epochs in which the target takes part.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use mpi_adi::{Device, Rank, Result, error};
use mpi_coll::Team;
use mpi_core::Group;

use crate::state::Permit;
use crate::wire::Message;
use crate::{Flavor, Window};

impl<D: Device> Window<D> {
    /// Completes every rank's accesses and, unless it is the `last`, begins an epoch. Collective.
    pub fn fence(&self, last: bool) -> Result<()> {
        self.check_idle()?;
        let refusal = self.complete_at(self.state.members.iter(), true);
        self.comm.barrier()?;
        self.general_permit.set(if last { Permit::None } else { Permit::Fence });
        refusal
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<Rank>> {
        let own = self.comm.group();
        let rank = |(index, endpoint)| {
            own.rank_of(endpoint)
                .ok_or_else(|| error!(Group, "rank {index} of the group is not in the window"))
        };
        group.endpoints().enumerate().map(rank).collect()
    }

    /// Exposes this rank's part to `origins`.
    pub fn post(&self, origins: &Group) -> Result<()> {
        let origins = self.ranks_of(origins)?;
        let mut epochs = self.epochs.lock();
        epochs.check_no_exposure()?;
        epochs.posted = Some(origins.len() as u32);
        drop(epochs);
        for rank in origins {
            self.state.signal(self.device(), &self.state.members[rank.index()], Message::Post);
        }
        Ok(())
    }

    /// Begins access to `targets`, once each has posted.
    pub fn start(&self, targets: &Group) -> Result<()> {
        let targets = self.ranks_of(targets)?;
        let mut epochs = self.epochs.lock();
        epochs.check_no_access(false)?;
        epochs.started = Some(targets.clone());
        drop(epochs);
        self.general_permit.set(Permit::None);
        for target in targets.iter().map(|rank| &self.state.members[rank.index()]) {
            self.wait(|| target.posts.load(Acquire) > 0);
            target.posts.fetch_sub(1, Relaxed);
            target.permit.set(Permit::Started);
        }
        Ok(())
    }

    /// Ends the epoch that [`start`](Self::start) began.
    pub fn complete(&self) -> Result<()> {
        let started = self.epochs.lock().started.take();
        let ranks =
            started.ok_or_else(|| error!(RmaSync, "no epoch was started on this window"))?;
        let targets = ranks.iter().map(|rank| &self.state.members[rank.index()]);
        self.settle_rdma(targets.clone(), true);
        for target in targets.clone() {
            target.permit.set(Permit::None);
            self.state.signal(self.device(), target, Message::Complete);
        }
        // That message follows the accesses, so only a refusal is worth waiting for.
        self.complete_at(targets, self.flavor == Flavor::Dynamic)
    }

    /// Ends the epoch that [`post`](Self::post) began, once every origin has completed.
    pub fn wait_for_origins(&self) -> Result<()> {
        let origins = self.posted()?;
        self.wait(|| self.end_exposure(origins));
        Ok(())
    }

    /// As [`wait_for_origins`](Self::wait_for_origins) if that needs no waiting. Says which.
    pub fn test_for_origins(&self) -> Result<bool> {
        let origins = self.posted()?;
        self.device().progress(self.state.context);
        Ok(self.end_exposure(origins))
    }

    fn posted(&self) -> Result<u32> {
        self.epochs
            .lock()
            .posted
            .ok_or_else(|| error!(RmaSync, "no epoch was posted on this window"))
    }

    fn end_exposure(&self, origins: u32) -> bool {
        let over = self.state.completes.load(Acquire) >= origins;
        if over {
            self.state.completes.fetch_sub(origins, Relaxed);
            self.epochs.lock().posted = None;
        }
        over
    }
}
