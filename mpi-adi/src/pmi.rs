//! Bootstrapping a rank through its launcher.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use std::io::Write;

use mpi_pmi::Client;

use crate::{Bootstrap, Error, ErrorClass, HostId, Result, Secret, error};

impl From<mpi_pmi::Error> for Error {
    fn from(error: mpi_pmi::Error) -> Self {
        Self::new(ErrorClass::Other, format_args!("{error}"))
    }
}

impl Bootstrap for Client {
    fn rank(&self) -> u32 {
        self.rank()
    }

    fn size(&self) -> u32 {
        self.size()
    }

    fn job(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.facts().job)
    }

    fn secret(&self) -> Result<Secret> {
        Ok(self.secret()?)
    }

    fn hosts(&self) -> Result<Vec<HostId>> {
        Ok(self.facts().mapping.hosts().iter().copied().map(HostId).collect())
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        Ok(self.put(key, value)?)
    }

    fn barrier(&self) -> Result<()> {
        Ok(self.barrier()?)
    }

    fn get(&self, owner: u32, key: &str) -> Result<Vec<u8>> {
        self.get(owner, key)?.ok_or_else(|| error!(Other, "rank {owner} has not stored {key}"))
    }

    fn launcher_pid(&self) -> Option<u32> {
        self.launcher_pid()
    }

    fn abort(&self, status: i32, message: &str) -> ! {
        // One write keeps the line whole, and a closed stderr must not stop the abort.
        let _ = std::io::stderr().write_all(format!("{message}\n").as_bytes());
        self.abort(status)
    }
}
