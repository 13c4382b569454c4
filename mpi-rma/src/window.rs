//! A window, and what can be asked of it outside an epoch.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32};

use mpi_adi::{Device, Error, Rank, Result, error};
use mpi_coll::Team;
use mpi_core::{Comm, Info};
use mpi_handles::BiasedLock;

use crate::Windows;
use crate::state::{Member, Permit, PermitCell, State};

/// Where a window's memory came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// [`Windows::create`].
    Create,
    /// [`Windows::allocate`].
    Allocate,
    /// [`Windows::allocate_shared`].
    Shared,
    /// [`Windows::dynamic`].
    Dynamic,
}

/// The memory that one rank has in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// Its address in this process.
    pub base: *mut u8,
    /// Its size in bytes.
    pub size: usize,
    /// The bytes that one unit of a displacement stands for.
    pub unit: usize,
}

/// The epochs that this rank has open, apart from a fence's.
#[derive(Default)]
pub(crate) struct Epochs {
    /// How many members it has locked one by one.
    pub locks: u32,
    pub locks_all: bool,
    /// The targets of its `start`.
    pub started: Option<Vec<Rank>>,
    /// How many origins its `post` named.
    pub posted: Option<u32>,
}

impl Epochs {
    /// Fails if an access epoch is open. Locks on single members are one unless `beside_locks`.
    pub fn check_no_access(&self, beside_locks: bool) -> Result<()> {
        let open = if self.started.is_some() {
            "an epoch that was started is not complete"
        } else if self.locks_all {
            "all ranks are locked"
        } else if self.locks > 0 && !beside_locks {
            "a rank is locked"
        } else {
            return Ok(());
        };
        Err(error!(RmaSync, "{open} on this window"))
    }

    pub fn check_no_exposure(&self) -> Result<()> {
        match self.posted {
            Some(_) => Err(error!(
                RmaSync,
                "an epoch that was posted on this window has not been waited for"
            )),
            None => Ok(()),
        }
    }
}

/// Memory that a group of ranks has opened to each other. Any thread may use it.
pub struct Window<D: Device> {
    pub(crate) state: Arc<State>,
    /// Holds for the members that have no permit of their own.
    pub(crate) general_permit: PermitCell,
    /// Whether any access has gone as a message.
    pub(crate) messaged: AtomicBool,
    /// Counts the calls that a program might spin on.
    pub(crate) polls: AtomicU32,
    pub(crate) flavor: Flavor,
    pub(crate) epochs: BiasedLock<Epochs>,
    pub(crate) hints: BiasedLock<Info>,
    pub(crate) comm: Comm<D>,
    pub(crate) registry: Windows,
}

#[cold]
fn no_rank(rank: Rank, size: usize) -> Error {
    error!(Rank, "a window of {size} ranks has no rank {}", rank.0.cast_signed())
}

impl<D: Device> Window<D> {
    #[inline(always)]
    pub(crate) fn device(&self) -> &D {
        self.comm.device()
    }

    #[inline(always)]
    pub(crate) fn member(&self, rank: Rank) -> Result<&Member> {
        let members = &self.state.members;
        members.get(rank.index()).ok_or_else(|| no_rank(rank, members.len()))
    }

    #[inline(always)]
    pub(crate) fn permit(&self, member: &Member) -> Permit {
        match member.permit.get() {
            Permit::None => self.general_permit.get(),
            own => own,
        }
    }

    /// Makes progress until `ready`.
    pub(crate) fn wait(&self, mut ready: impl FnMut() -> bool) {
        self.device().wait_until(self.state.context, || ready().then_some(()));
    }

    /// The window's own duplicate of the communicator that it was made on, which holds its group
    /// and its name.
    pub fn comm(&self) -> &Comm<D> {
        &self.comm
    }

    /// Where its memory came from.
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// This rank's part.
    pub fn own(&self) -> Part {
        let Member { base, size, unit, .. } = self.state.members[self.state.rank.index()];
        Part { base: std::ptr::with_exposed_provenance_mut(base), size, unit }
    }

    /// The part of `rank`, or the first part that has bytes, for loads and stores. A part that they
    /// cannot reach counts as empty, and an empty one is null.
    pub fn shared(&self, rank: Option<Rank>) -> Result<Part> {
        if self.flavor == Flavor::Dynamic {
            return Err(error!(RmaFlavor, "a dynamic window has no parts"));
        }
        let members = &self.state.members;
        let member = match rank {
            Some(rank) => self.member(rank)?,
            None => members
                .iter()
                .find(|member| member.mapped.is_some() && member.size > 0)
                .unwrap_or(&members[0]),
        };
        let mapped = member.mapped.filter(|_| member.size > 0);
        let (base, size) =
            mapped.map_or((std::ptr::null_mut(), 0), |base| (base.as_ptr(), member.size));
        Ok(Part { base, size, unit: member.unit })
    }

    fn require_dynamic(&self) -> Result<()> {
        match self.flavor {
            Flavor::Dynamic => Ok(()),
            _ => Err(error!(RmaFlavor, "only a dynamic window takes attached memory")),
        }
    }

    /// Opens `size` bytes at `base` to the other ranks of a dynamic window.
    ///
    /// # Safety
    /// They must stay valid, and be used only as MPI's epochs allow, until they are detached.
    pub unsafe fn attach(&self, base: *mut u8, size: usize) -> Result<()> {
        self.require_dynamic()?;
        let start = base.expose_provenance();
        let region = start
            ..start
                .checked_add(size)
                .ok_or_else(|| error!(Size, "no memory has {size} bytes at {base:p}"))?;
        let overlap = |Range { start, end }| {
            error!(
                RmaAttach,
                "the {size} bytes at {base:p} overlap the attached memory from {start:#x} to {end:#x}"
            )
        };
        self.state.regions.lock().add(&region).map_err(overlap)?;
        if size > 0 {
            self.state.own_control().republish(0..0, region);
        }
        Ok(())
    }

    /// Closes the memory that was attached at `base`.
    pub fn detach(&self, base: *const u8) -> Result<()> {
        self.require_dynamic()?;
        let region = self.state.regions.lock().remove(base.addr());
        let region = region.ok_or_else(|| error!(Base, "no memory is attached at {base:p}"))?;
        self.state.own_control().republish(region, 0..0);
        Ok(())
    }

    /// Fails while a lock, a start or a post is open.
    pub fn check_idle(&self) -> Result<()> {
        let epochs = self.epochs.lock();
        epochs.check_no_access(false).and_then(|()| epochs.check_no_exposure())
    }

    /// Waits until no rank uses the window any more, after which it may be dropped. Collective.
    pub fn close(&self) -> Result<()> {
        self.check_idle()?;
        self.general_permit.set(Permit::None);
        let refusal = self.complete_at(self.state.members.iter(), true);
        self.comm.barrier().and(refusal)
    }
}

impl<D: Device> Drop for Window<D> {
    fn drop(&mut self) {
        let mut windows = self.registry.0.lock();
        let _state = windows.remove(&self.state.context);
        // Valgrind would take a table that is left at the exit for a leak.
        if windows.is_empty() {
            windows.shrink_to_fit();
        }
        drop(windows);
    }
}
