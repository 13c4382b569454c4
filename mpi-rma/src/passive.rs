//! Epochs that the origin opens alone.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::fence;
use std::{iter, mem};

use mpi_adi::{Device, Error, Rank, Result, error};

use crate::state::{Member, Permit};
use crate::wire::Message;
use crate::{Lock, Window};

/// One in so many calls that a program might spin on makes progress, and yields on a crowded host.
const POLLS_PER_PROGRESS: u32 = 64;

#[cold]
fn not_locked(rank: Rank) -> Error {
    error!(RmaSync, "rank {rank} is not locked on this window")
}

fn permit_for(lock: Lock, unchecked: bool) -> Permit {
    match lock {
        _ if unchecked => Permit::Unchecked,
        Lock::Shared => Permit::Shared,
        Lock::Exclusive => Permit::Exclusive,
    }
}

/// `unchecked` is `MPI_MODE_NOCHECK`: the promise that nobody holds or wants a conflicting lock.
impl<D: Device> Window<D> {
    /// Begins access to `rank`. Locks are granted in the order in which they were asked for.
    pub fn lock(&self, lock: Lock, rank: Rank, unchecked: bool) -> Result<()> {
        let (target, permit) = (self.member(rank)?, permit_for(lock, unchecked));
        let mut epochs = self.epochs.lock();
        epochs.check_no_access(true)?;
        if target.permit.get() != Permit::None {
            return Err(error!(RmaSync, "rank {rank} is locked on this window already"));
        }
        epochs.locks += 1;
        target.permit.set(permit);
        drop(epochs);
        self.general_permit.set(Permit::None);
        self.acquire(target, permit);
        Ok(())
    }

    /// Completes the accesses to `rank` and ends its epoch.
    pub fn unlock(&self, rank: Rank) -> Result<()> {
        let target = self.member(rank)?;
        let mut epochs = self.epochs.lock();
        let permit = target.permit.get();
        if !permit.is_passive() {
            return Err(not_locked(rank));
        }
        epochs.locks -= 1;
        target.permit.set(Permit::None);
        drop(epochs);
        self.release(iter::once(target), permit)
    }

    /// Begins shared access to every rank.
    pub fn lock_all(&self, unchecked: bool) -> Result<()> {
        let mut epochs = self.epochs.lock();
        epochs.check_no_access(false)?;
        epochs.locks_all = true;
        drop(epochs);
        let permit = permit_for(Lock::Shared, unchecked);
        // One by one in rank order, or two of these calls could deadlock behind exclusive locks.
        self.state.members.iter().for_each(|target| self.acquire(target, permit));
        self.general_permit.set(permit);
        Ok(())
    }

    /// Completes all accesses and ends the epoch of [`lock_all`](Self::lock_all).
    pub fn unlock_all(&self) -> Result<()> {
        if !mem::take(&mut self.epochs.lock().locks_all) {
            return Err(error!(RmaSync, "the ranks of this window are not all locked"));
        }
        let permit = self.general_permit.get();
        self.general_permit.set(Permit::None);
        self.release(self.state.members.iter(), permit)
    }

    fn acquire(&self, target: &Member, permit: Permit) {
        let Some(lock) = permit.lock() else { return };
        if let Some(control) = target.control() {
            let ticket = control.epoch_lock.request(lock);
            self.wait(|| control.epoch_lock.is_granted(ticket));
        } else {
            self.state.signal(self.device(), target, Message::Lock(lock));
            self.wait(|| target.granted.load(Acquire));
            target.granted.store(false, Relaxed);
        }
    }

    fn release<'m>(
        &self,
        targets: impl Iterator<Item = &'m Member> + Clone,
        permit: Permit,
    ) -> Result<()> {
        // Messages can overtake what goes by RDMA.
        self.settle_rdma(targets.clone(), true);
        let locked = targets.clone().filter_map(|target| Some((target, permit.lock()?)));
        for (target, lock) in locked.clone().filter(|(target, _)| target.control.is_none()) {
            self.messaged.store(true, Relaxed);
            self.ask(target, Message::Unlock(lock));
        }
        let refusal = self.complete_at(targets, true);
        for (control, lock) in locked.filter_map(|(target, lock)| Some((target.control()?, lock))) {
            self.state.release(self.device(), control, lock);
        }
        self.sync();
        refusal
    }

    /// Completes the accesses to `rank`, here and there.
    #[inline(always)]
    pub fn flush(&self, rank: Rank) -> Result<()> {
        self.flush_one(rank, true).inspect(|()| self.sync())
    }

    /// Whether `rank` is locked and mapped here, so that [`sync`](Self::sync) is all of a flush.
    #[inline(always)]
    pub fn flushes_at_once(&self, rank: Rank) -> bool {
        let target = self.state.members.get(rank.index());
        target.is_some_and(|target| {
            target.mapped.is_some()
                && (self.general_permit.get().is_passive() || target.permit.get().is_passive())
        })
    }

    /// Waits for the results of the accesses to `rank`.
    #[inline(always)]
    pub fn flush_local(&self, rank: Rank) -> Result<()> {
        self.flush_one(rank, false).inspect(|()| self.poll())
    }

    /// As [`flush`](Self::flush) for every rank.
    pub fn flush_all(&self) -> Result<()> {
        self.flush_every(true).inspect(|()| self.sync())
    }

    /// As [`flush_local`](Self::flush_local) for every rank.
    pub fn flush_local_all(&self) -> Result<()> {
        self.flush_every(false).inspect(|()| self.poll())
    }

    #[inline(always)]
    fn flush_one(&self, rank: Rank, remotely: bool) -> Result<()> {
        let target = self.member(rank)?;
        if !self.permit(target).is_passive() {
            return Err(not_locked(rank));
        }
        if target.mapped.is_some() {
            Ok(())
        } else {
            self.complete_at(iter::once(target), remotely)
        }
    }

    fn flush_every(&self, remotely: bool) -> Result<()> {
        if !self.general_permit.get().is_passive() && self.epochs.lock().locks == 0 {
            return Err(error!(RmaSync, "no rank is locked on this window"));
        }
        self.complete_at(self.state.members.iter(), remotely)
    }

    /// Orders this rank's loads and stores of window memory: a full memory barrier.
    #[inline(always)]
    pub fn sync(&self) {
        fence(SeqCst);
        self.poll();
    }

    /// Threads may lose each other's counts, which only delays a turn.
    #[inline(always)]
    fn poll(&self) {
        let polls = self.polls.load(Relaxed).wrapping_add(1);
        self.polls.store(polls, Relaxed);
        if polls.is_multiple_of(POLLS_PER_PROGRESS) {
            self.make_progress();
        }
    }

    #[cold]
    #[inline(never)]
    fn make_progress(&self) {
        self.device().progress(self.state.context);
    }
}
