//! Dynamic processes: communicators between groups that may belong to different jobs.

mod port;
mod ties;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mpi_adi::{Device, Error, ErrorClass, Rank, Result, Setting, error};

use self::port::Ports;
pub(crate) use self::ties::Ties;
use crate::join::Bridge;
use crate::{Comm, Info};

pub(crate) const CONNECT_TIMEOUT: Setting<usize> = Setting::new(
    "FERRY_CONNECT_TIMEOUT",
    "180",
    "The seconds for which MPI_Comm_connect waits to be accepted, and MPI_Comm_spawn for its \
     processes to start MPI. 0 is for ever.",
);

/// What a rank keeps for dynamic processes.
#[derive(Default)]
pub(crate) struct Dynamic {
    ports: Arc<Mutex<Ports>>,
    pub ties: Ties,
}

/// When a wait for another group is given up.
#[derive(Clone, Copy)]
struct Deadline {
    start: Instant,
    /// Zero for never.
    seconds: usize,
}

impl Deadline {
    fn after(seconds: usize) -> Self {
        Self { start: Instant::now(), seconds }
    }

    fn has_passed(self) -> bool {
        self.seconds > 0 && self.start.elapsed() >= Duration::from_secs(self.seconds as u64)
    }
}

impl<D: Device> Comm<D> {
    /// Waits for a group to connect to a port that `root` has opened. Collective.
    /// `port` is called on `root` alone.
    pub fn accept(&self, root: Rank, port: impl FnOnce() -> Result<String>) -> Result<Self> {
        self.across(root, || {
            let call = self.0.runtime.answer(&port()?, Deadline::after(0))?;
            Ok(call.expect("there is no deadline"))
        })
    }

    /// Connects to a group that accepts at a port. Collective.
    /// `port` is called on `root` alone, and also gives the hints, of which `timeout` counts.
    pub fn connect_to_port(
        &self,
        root: Rank,
        port: impl FnOnce() -> Result<(String, Info)>,
    ) -> Result<Self> {
        self.across(root, || {
            let (port, hints) = port()?;
            let seconds = match hints.get("timeout") {
                None => CONNECT_TIMEOUT.get(self.settings())?,
                Some(text) => text.trim().parse().map_err(|_| {
                    error!(InfoValue, "the timeout is {text:?}, but must be whole seconds")
                })?,
            };
            self.0.runtime.call(&port, Deadline::after(seconds))
        })
    }

    /// An intercommunicator with a new job. Collective.
    ///
    /// `launch` is called on `root` alone. It starts the job, and gives it a port to which its
    /// world [connects](Self::connect_to_port).
    pub fn spawn(&self, root: Rank, launch: impl FnOnce(&str) -> Result<()>) -> Result<Self> {
        self.across(root, || {
            let seconds = CONNECT_TIMEOUT.get(self.settings())?;
            self.at_own_port(|port| {
                launch(port)?;
                self.0.runtime.answer(port, Deadline::after(seconds))?.ok_or_else(|| {
                    error!(Spawn, "the new processes have not called MPI_Init in {seconds} s")
                })
            })
        })
    }

    /// An intercommunicator between this communicator's one process and another.
    /// `exchange` sends a port name to that process by some other means, and returns the one it sent.
    pub fn join_process(&self, exchange: impl FnOnce(&str) -> Result<String>) -> Result<Self> {
        self.across(Rank(0), || {
            self.at_own_port(|ours| {
                let (theirs, runtime) = (exchange(ours)?, &self.0.runtime);
                let deadline = Deadline::after(CONNECT_TIMEOUT.get(self.settings())?);
                port::check_name(&theirs)?;
                if *ours > *theirs {
                    return runtime.call(&theirs, deadline);
                }
                let silent = || Error::new(ErrorClass::Port, "the other process has not joined");
                runtime.answer(ours, deadline)?.ok_or_else(silent)
            })
        })
    }

    fn at_own_port(&self, reach: impl FnOnce(&str) -> Result<Bridge>) -> Result<Bridge> {
        let port = self.0.runtime.open_port()?;
        let bridge = reach(&port);
        self.0.runtime.close_port(&port).and(bridge)
    }
}
