//! What a request that is more than one transfer must be able to do.

use std::any::Any;

use mpi_adi::{ContextId, Device, Error, Result, error};

use super::{Ended, Status};

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It is null, or persistent and not started.
    Inactive,
    /// It is in progress.
    Pending,
    /// It has ended, and nobody has collected that yet.
    Complete,
}

/// The object behind a request.
///
/// It advances with the device's progress, whether or not anybody asks about it. One thread may
/// cancel it while another waits.
pub trait Operation<D: Device>: Any + Send + Sync {
    /// Names the lane to watch and the communicator whose error handler applies.
    fn context(&self) -> ContextId;

    /// Where it stands. This must not wait.
    fn phase(&self, device: &D) -> Phase;

    /// How a complete operation ended. It stays complete.
    fn outcome(&self, device: &D) -> Ended;

    /// Collects a complete operation, which becomes inactive if it is persistent.
    fn finish(&self, device: &D) -> Ended {
        self.outcome(device)
    }

    /// Waits for it and collects it.
    fn wait(&self, device: &D) -> Ended {
        let settled = || Some(self.phase(device)).filter(|phase| *phase != Phase::Pending);
        match device.wait_until(self.context(), settled) {
            Phase::Complete => self.finish(device),
            _ => Ok(Status::EMPTY),
        }
    }

    /// Whether its request outlives a completion.
    fn is_persistent(&self) -> bool {
        false
    }

    /// Starts the next round.
    fn start(&self, _device: &D) -> Result<()> {
        Err(not_persistent())
    }

    /// Tries to cancel it. An operation that cannot be cancelled just runs to its end.
    fn cancel(&self, _device: &D) -> Result<()> {
        Ok(())
    }

    /// Nobody will collect it.
    fn free(&self, _device: &D) -> Result<()> {
        Ok(())
    }
}

pub(super) fn not_persistent() -> Error {
    error!(Request, "the request is not persistent")
}

pub(crate) fn still_active() -> Error {
    error!(Request, "the request is still active: complete it before starting it again")
}
