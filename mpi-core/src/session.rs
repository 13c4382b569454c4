//! Sessions: MPI without the world.

use std::sync::Arc;

use mpi_adi::{Device, Result, error};

use crate::hints::{MEMORY_KINDS_KEY, memory_kinds};
use crate::process::Runtime;
use crate::{Group, Info, Process};

const WORLD: &str = "mpi://WORLD";
const SELF: &str = "mpi://SELF";
const LEVEL_KEY: &str = "thread_level";
const LEVELS: [&str; 4] =
    ["MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"];

/// One user's access to a rank. A clone names the same session.
pub struct Session<D: Device>(pub(crate) Arc<SessionState<D>>);

pub(crate) struct SessionState<D: Device> {
    pub runtime: Arc<Runtime<D>>,
    pub send_buffer: crate::p2p::SendBuffer,
    pub memory_kinds: String,
}

impl<D: Device> Session<D> {
    /// Opens a session, without communication.
    pub fn new(process: &Process<D>, hints: &Info) -> Result<Self> {
        if let Some(level) = hints
            .get(LEVEL_KEY)
            .filter(|level| !LEVELS.iter().any(|known| known.eq_ignore_ascii_case(level)))
        {
            return Err(error!(Arg, "{LEVEL_KEY} is {level:?}, but must be one of {LEVELS:?}"));
        }
        let runtime = process.world().0.runtime.clone();
        let memory_kinds =
            memory_kinds(hints.get(MEMORY_KINDS_KEY).unwrap_or(&runtime.memory_kinds));
        Ok(Self(Arc::new(SessionState { runtime, memory_kinds, send_buffer: Default::default() })))
    }

    /// The hints in force. A session always allows any thread to call.
    pub fn hints(&self) -> Info {
        let mut hints = Info::new();
        hints.put(LEVEL_KEY, LEVELS[3]);
        hints.put(MEMORY_KINDS_KEY, &self.0.memory_kinds);
        hints
    }

    /// What is known of a process set: its `mpi_size`.
    pub fn describe(&self, process_set: &str) -> Result<Info> {
        let mut facts = Info::new();
        facts.put("mpi_size", &self.group(process_set)?.size().to_string());
        Ok(facts)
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

impl<D: Device> PartialEq for Session<D> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
