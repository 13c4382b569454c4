//! Registrations of the program's memory. Only those of leases are ever used twice.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{Purpose, Span};
use rustc_hash::FxHashMap;

use crate::fabric::{Fabric, Region, Rights};

/// How many of the leases that start before some memory are tried for it.
const NEAREST: usize = 4;

/// A registration that counts against the budget while it lasts.
pub struct Pinned {
    pub region: Region,
    rights: Rights,
    cost: usize,
    budget: Arc<AtomicUsize>,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.budget.fetch_add(self.cost, Relaxed);
    }
}

struct Leased {
    memory: Span,
    purpose: Purpose,
    pinned: Option<Arc<Pinned>>,
}

#[derive(Default)]
pub struct Registry {
    leases: FxHashMap<u64, Leased>,
    /// The address and the number of each lease that is not idle.
    starts: BTreeSet<(usize, u64)>,
    /// The bytes that may still be pinned.
    budget: Arc<AtomicUsize>,
}

/// # Safety
/// As for [`Fabric::register`].
unsafe fn pin(
    fabric: &mut dyn Fabric,
    budget: &Arc<AtomicUsize>,
    memory: Span,
    rights: Rights,
) -> Option<Arc<Pinned>> {
    let cost = memory.len + (8 << 10);
    if cost > budget.load(Relaxed) {
        return None;
    }
    // SAFETY: the caller's promise.
    let region = unsafe { fabric.register(memory, rights) }.ok()?;
    budget.fetch_sub(cost, Relaxed);
    Some(Arc::new(Pinned { region, rights, cost, budget: budget.clone() }))
}

impl Registry {
    /// Drops the leases' registrations, for a fabric that is closed or has just been opened.
    pub fn reset(&mut self, budget: usize) {
        self.leases.values_mut().for_each(|lease| lease.pinned = None);
        self.budget = Arc::new(budget.into());
    }

    /// # Safety
    /// As for [`Rdma::keep`](mpi_adi::Rdma::keep).
    pub unsafe fn keep(&mut self, number: u64, memory: Span, purpose: Purpose) {
        self.leases.entry(number).or_insert(Leased { memory, purpose, pinned: None }).purpose =
            purpose;
        match purpose {
            Purpose::Idle => self.starts.remove(&(memory.address, number)),
            _ => self.starts.insert((memory.address, number)),
        };
    }

    pub fn forget(&mut self, number: u64) {
        if let Some(lease) = self.leases.remove(&number) {
            self.starts.remove(&(lease.memory.address, number));
        }
    }

    fn pin_lease(
        &mut self,
        fabric: &mut dyn Fabric,
        number: u64,
        rights: Rights,
    ) -> Option<Arc<Pinned>> {
        let Leased { memory, purpose, pinned } = self.leases.get_mut(&number)?;
        // Peers go on using a window's key, so its first registration must do for everything.
        let rights = if *purpose == Purpose::Window { Rights::Window } else { rights };
        if pinned.as_ref().is_none_or(|pinned| pinned.rights < rights) {
            // SAFETY: the promise of the lease.
            *pinned = Some(unsafe { pin(fabric, &self.budget, *memory, rights) }?);
        }
        pinned.clone()
    }

    /// The key with which peers reach a window.
    pub fn window_key(&mut self, fabric: &mut dyn Fabric, number: u64) -> Option<u32> {
        self.leases.get(&number).filter(|lease| lease.purpose == Purpose::Window)?;
        Some(self.pin_lease(fabric, number, Rights::Window)?.region.remote)
    }

    /// The registration of a lease that holds `memory`.
    pub fn leased(
        &mut self,
        fabric: &mut dyn Fabric,
        memory: Span,
        rights: Rights,
    ) -> Option<Arc<Pinned>> {
        let mut before = self.starts.range(..=(memory.address, u64::MAX)).rev().take(NEAREST);
        let &(_, number) = before.find(|(start, number)| {
            memory.address + memory.len <= start + self.leases[number].memory.len
        })?;
        self.pin_lease(fabric, number, rights)
    }

    /// A registration of `memory`, unless the limit of locked memory or the kernel forbids it.
    ///
    /// # Safety
    /// As for [`Fabric::register`].
    pub unsafe fn pin(
        &mut self,
        fabric: &mut dyn Fabric,
        memory: Span,
        rights: Rights,
    ) -> Option<Arc<Pinned>> {
        // SAFETY: the caller's promise.
        self.leased(fabric, memory, rights)
            .or_else(|| unsafe { pin(fabric, &self.budget, memory, rights) })
    }
}
