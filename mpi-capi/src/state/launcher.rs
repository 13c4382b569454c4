//! The process's link to whatever started it.

use std::io::Write;

use mpi_adi::{Bootstrap, Error, ErrorClass, HostId, Result, error};
use mpi_pmi::Client;

pub struct Launcher(pub Client);

fn failed(cause: mpi_pmi::Error) -> Error {
    Error::new(ErrorClass::Other, cause)
}

impl Launcher {
    pub fn connect() -> Result<Self> {
        Client::from_env().map(Self).map_err(failed)
    }

    /// Tells the launcher that this rank may exit.
    pub fn leave(&self) -> Result<()> {
        self.0.finalize().map_err(failed)
    }
}

impl Bootstrap for Launcher {
    fn rank(&self) -> u32 {
        self.0.rank()
    }

    fn size(&self) -> u32 {
        self.0.size()
    }

    fn hosts(&self) -> Result<Vec<HostId>> {
        Ok(self.0.facts().mapping.hosts().iter().copied().map(HostId).collect())
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.0.put(key, value).map_err(failed)
    }

    fn barrier(&self) -> Result<()> {
        self.0.barrier().map_err(failed)
    }

    fn get(&self, owner: u32, key: &str) -> Result<Vec<u8>> {
        let value = self.0.get(key).map_err(failed)?;
        value.ok_or_else(|| error!(Other, "rank {owner} has not stored {key}"))
    }

    fn abort(&self, status: i32, message: &str) -> ! {
        tell_user(&format!("rank {}: {message}", self.rank()));
        self.0.abort(status, "aborted the job");
        exit(status)
    }
}

/// Shows `message` after everything that the program has printed.
pub fn tell_user(message: &str) {
    // SAFETY: null means all of the C runtime's streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    // One write keeps the line whole. If it fails there is nowhere left to say so.
    let _ = std::io::stderr().write_all(format!("{message}\n").as_bytes());
}

/// Exits with a status that reads as success only if `status` is zero.
pub fn exit(status: i32) -> ! {
    std::process::exit(if status != 0 && status % 256 == 0 { 1 } else { status })
}
