//! Describes a communicator of a rank that a debugger has stopped.

use std::sync::{Arc, PoisonError};

use mpi_adi::{ContextId, Device, Rank};
use mpi_handles::Stopped;

use crate::{Comm, Group};

/// What a debugger shows of a communicator.
pub struct Portrait<D> {
    /// Its name.
    pub name: String,
    /// The context of its point-to-point messages.
    pub context: ContextId,
    /// The process's rank in the local group.
    pub rank: Rank,
    /// The local group.
    pub group: Group,
    /// The group that sources and destinations are ranks of.
    pub peers: Group,
    /// The address of its device in the other process.
    pub device: *const D,
}

impl<D: Device> Comm<D> {
    /// `None` if the memory cannot be read.
    ///
    /// # Safety
    /// `self` must be a copy from `memory`, whose process runs this same build.
    pub unsafe fn portrait(&self, memory: Stopped) -> Option<Portrait<D>> {
        // SAFETY: the caller's promise.
        unsafe {
            let mut state = memory.copy(Arc::as_ptr(&self.0), 1)?;
            let state = &mut state[0];
            let labels = state.labels.get_mut().unwrap_or_else(PoisonError::into_inner);
            Some(Portrait {
                name: String::from_utf8_lossy(&memory.items(labels.name.as_mut_vec())?).into(),
                context: ContextId(*state.context.get_mut()),
                rank: state.rank,
                group: state.local.as_ref().unwrap_or(&state.peers).copy_from(memory)?,
                peers: state.peers.copy_from(memory)?,
                device: Arc::as_ptr(&state.device),
            })
        }
    }
}
