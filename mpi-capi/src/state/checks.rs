//! Whether the job runs under `mpiexec --check`.
//!
//! The shortcuts never ask: a checked rank veils its communicators, so they find none.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{Result, Setting, Settings};
use mpi_handles::Handle;

use super::COMMS;

pub(super) const CHECK: Setting<bool> = Setting::new(
    "FERRY_CHECK",
    "off",
    "Look for faults of the program, at some cost in speed; mpiexec --check sets it. All ranks \
     need the same value.",
);

static CHECKED: AtomicBool = AtomicBool::new(false);

pub(super) fn decide(settings: &Settings) -> Result<()> {
    CHECK.get(settings).map(|checked| CHECKED.store(checked, Relaxed))
}

#[inline(always)]
pub fn is_checked() -> bool {
    CHECKED.load(Relaxed)
}

/// Call it for each communicator that gets a handle.
#[inline]
pub fn veil_if_checked(comm: Handle) {
    if is_checked() {
        COMMS.veil(comm);
    }
}
