//! Finding the launcher from the environment.

use std::fs::File;
use std::net::TcpStream;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::str::FromStr;

use super::connection::Connection;
use super::{Client, introduction};
use crate::{Error, Facts, Result};

/// Variables in which launchers give the size of a job, with the way to start it so that it works.
const JOB_SIZES: [(&str, &str); 7] = [
    ("SLURM_STEP_NUM_TASKS", "srun --mpi=pmi2, srun --mpi=pmix or mpiexec"),
    ("PMI_SIZE", "Ferry's mpiexec, or a launcher that sets PMI_FD"),
    ("OMPI_COMM_WORLD_SIZE", "Ferry's mpiexec"),
    ("MV2_COMM_WORLD_SIZE", "Ferry's mpiexec"),
    ("FLUX_JOB_SIZE", "flux run -o pmi=simple"),
    ("PALS_LOCAL_SIZE", "Ferry's mpiexec"),
    ("JSM_NAMESPACE_SIZE", "Ferry's mpiexec"),
];

/// A way to read environment variables.
pub(super) struct Environment<'a>(pub(super) &'a dyn Fn(&str) -> Option<String>);

impl Environment<'_> {
    fn number<T: FromStr>(&self, name: &str) -> Result<T> {
        let text = (self.0)(name).ok_or_else(|| Error::CannotJoin(format!("{name} is not set")))?;
        text.parse().map_err(|_| Error::CannotJoin(format!("{name}={text} is not a valid number")))
    }

    pub(super) fn join(&self) -> Result<Client> {
        if (self.0)("PMI_FD").is_some()
            && let Some(client) = self.join_by_descriptor()?
        {
            return Ok(client);
        }
        if let Some(address) = (self.0)("PMI_PORT") {
            return self.join_by_port(&address);
        }
        if (self.0)("PMIX_RANK").is_some() {
            return introduction::by_pmix();
        }
        for (name, remedy) in JOB_SIZES {
            if let Ok(size @ 2..) = self.number::<u32>(name) {
                return Err(Error::CannotJoin(format!(
                    "this is one of several processes ({name}={size}), but their launcher offers \
                     neither PMI-1 nor PMIx; start the program with {remedy}"
                )));
            }
        }
        Client::alone()
    }

    /// `None` for a program that the only rank of a job has started, which is no part of that job.
    fn join_by_descriptor(&self) -> Result<Option<Client>> {
        let descriptor: RawFd = self.number("PMI_FD")?;
        let Some((socket, inode)) = adopt_socket(descriptor) else {
            if matches!(self.number("PMI_SIZE"), Ok(1)) {
                return Ok(None);
            }
            return Err(Error::CannotJoin(format!(
                "PMI_FD={descriptor} is not an open socket; a program between the launcher and \
                 this one has closed it (unset PMI_FD and PMI_SIZE to run as a lone rank)"
            )));
        };
        if let Some(text) = (self.0)(Facts::VARIABLE)
            && let Some(facts) = Facts::announced(&text, inode)?
        {
            return Client::announced(socket, facts).map(Some);
        }
        self.introduce(Connection::new(socket), self.number("PMI_RANK")?, self.number("PMI_SIZE")?)
            .map(Some)
    }

    fn join_by_port(&self, address: &str) -> Result<Client> {
        let id: u32 = self.number("PMI_ID")?;
        let socket = TcpStream::connect(address)
            .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
            .map_err(|error| Error::CannotJoin(format!("PMI_PORT={address}: {error}")))?;
        let connection = Connection::new(socket.into());
        connection.demand(format!("cmd=initack pmiid={id}\n"), "initack")?;
        let size = connection.receive()?.number("size")?;
        let rank = connection.receive()?.number("rank")?;
        connection.receive()?.word("debug")?;
        self.introduce(connection, rank, size)
    }

    fn introduce(&self, mut connection: Connection, rank: u32, size: u32) -> Result<Client> {
        let spawned = self.number::<u32>("PMI_SPAWNED").is_ok_and(|flag| flag != 0);
        // Hydra is known by this variable, and is the one other launcher whose spawning works.
        connection.spawns = (self.0)("MPI_LOCALNRANKS").is_some();
        introduction::by_pmi(connection, rank, size, spawned)
    }
}

/// Takes over an inherited socket, hiding it from programs that this one starts.
fn adopt_socket(descriptor: RawFd) -> Option<(OwnedFd, u64)> {
    // SAFETY: `fcntl` touches no memory, and fails on a descriptor that is not open.
    let copy = unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) };
    // SAFETY: the copy is new, so nothing else owns it.
    let socket = (copy >= 0).then(|| unsafe { File::from_raw_fd(copy) })?;
    let metadata = socket.metadata().ok().filter(|data| data.file_type().is_socket())?;
    // SAFETY: as above.
    unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    Some((socket.into(), metadata.ino()))
}
