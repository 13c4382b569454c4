//! Whether MPI is running in this process.

use std::sync::atomic::{AtomicUsize, Ordering};

use mpi_adi::{Result, error};

/// The open sessions, counting the World Model as one.
static USERS: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub fn require_active() -> Result<()> {
    if USERS.load(Ordering::Acquire) == 0 {
        return Err(error!(Other, "MPI is not initialised: call MPI_Init first"));
    }
    Ok(())
}

/// Ends the job.
pub fn abort(status: i32, message: &str) -> ! {
    eprintln!("{message}");
    std::process::exit(status)
}
