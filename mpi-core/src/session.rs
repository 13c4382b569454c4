//! Sessions: MPI without the world.

use std::sync::Arc;

use mpi_adi::{Device, Result, error};

use crate::process::Runtime;
use crate::{Group, Process};

const WORLD: &str = "mpi://WORLD";
const SELF: &str = "mpi://SELF";

/// One user's access to a rank. A clone names the same session.
pub struct Session<D: Device>(pub(crate) Arc<SessionState<D>>);

pub(crate) struct SessionState<D: Device> {
    pub runtime: Arc<Runtime<D>>,
    pub send_buffer: crate::p2p::SendBuffer,
}

impl<D: Device> Session<D> {
    /// Opens a session, without communication.
    pub fn new(process: &Process<D>) -> Self {
        Self(Arc::new(SessionState {
            runtime: process.world().0.runtime.clone(),
            send_buffer: Default::default(),
        }))
    }

    /// The device that carries its messages.
    pub fn device(&self) -> &D {
        &self.0.runtime.device
    }

    /// The names of the process sets.
    pub fn process_sets(&self) -> &'static [&'static str] {
        &[WORLD, SELF]
    }

    /// The members of a process set.
    pub fn group(&self, process_set: &str) -> Result<Group> {
        if process_set.eq_ignore_ascii_case(WORLD) {
            Ok(Group::consecutive(Default::default(), self.device().job_size()))
        } else if process_set.eq_ignore_ascii_case(SELF) {
            Ok(Group::consecutive(self.device().endpoint(), 1))
        } else {
            Err(error!(Arg, "there is no process set {process_set:?}, only {WORLD} and {SELF}"))
        }
    }
}

impl<D: Device> Clone for Session<D> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
