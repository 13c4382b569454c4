//! A client's dealings with other jobs: spawning them, and naming ports for them.

use std::ffi::{CStr, OsStr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use mpi_handles::locked;

use super::Client;
use super::connection::Connection;
use crate::wire::unescape;
use crate::{Error, NameAction, NameRequest, Program, Result, Spawn};

/// An `mpiexec` that a rank has started because its own launcher, if any, cannot spawn.
#[derive(Debug)]
pub(super) struct Deputy {
    connection: Connection,
    process: Child,
}

impl Deputy {
    fn start(mpiexec: &Path) -> Result<Self> {
        let failed = || Error::system(format!("start {}", mpiexec.display()));
        let (ours, theirs) = UnixStream::pair().map_err(failed())?;
        let mut command = Command::new(mpiexec);
        let process = command.arg("--serve-parent").stdin(OwnedFd::from(theirs)).spawn();
        let process = process.map_err(failed())?;
        Ok(Self { connection: Connection::to_our_server(ours.into(), "parent")?, process })
    }

    /// Waits for the spawned jobs, as a shell would wait for `mpiexec`.
    pub(super) fn dismiss(mut self) -> Result<()> {
        self.connection.finalize()?;
        // Waiting fails only if the program has reaped the process itself.
        match self.process.wait() {
            Ok(status) if !status.success() => {
                Err(Error::Refused(format!("a spawned job failed ({status})")))
            }
            _ => Ok(()),
        }
    }
}

/// The `mpiexec` installed with the library that holds this code, or else the one on the path.
fn installed_mpiexec() -> PathBuf {
    const NAME: &str = "mpiexec.ferry";
    // SAFETY: `Dl_info` is plain pointers. `dladdr` fills it in on success, with a file name that
    // lives as long as this code is loaded.
    let library = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(installed_mpiexec as *const libc::c_void, &raw mut info) != 0;
        (found && !info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))
    };
    let library =
        library.and_then(|name| Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok());
    let beside =
        library.and_then(|library| Some(library.parent()?.parent()?.join("bin").join(NAME)));
    beside.filter(|path| path.exists()).unwrap_or_else(|| NAME.into())
}

fn request_spawn(
    connection: &Connection,
    programs: &[Program],
    values: &[(&str, &[u8])],
) -> Result<()> {
    let request = Spawn::new(programs, values, connection.limits)?.encode(connection.ours)?;
    connection.demand(request, "spawn_result").map(drop)
}

impl Client {
    /// Starts a job whose ranks can [`get`](Self::get) the `values` at once, and returns when they
    /// have been started. A program without a `wdir` runs in the caller's directory.
    ///
    /// Where the launcher cannot do it, this starts Ferry's `mpiexec`, for which
    /// [`finalize`](Self::finalize) then waits.
    pub fn spawn(&self, programs: &[Program], values: &[(&str, &[u8])]) -> Result<()> {
        if programs.is_empty() {
            return Err(Error::Refused("there is no program to spawn".into()));
        }
        let mut programs = programs.to_vec();
        if let Ok(here) = std::env::current_dir() {
            for program in &mut programs {
                match program.info.iter_mut().find(|(key, _)| key == "wdir") {
                    Some((_, directory)) => *directory = here.join(&directory).into(),
                    None => program.info.push(("wdir".into(), here.clone().into())),
                }
            }
        }
        if let Some(connection) = self.connection().filter(|connection| connection.spawns) {
            return request_spawn(connection, &programs, values);
        }
        let mut slot = locked(&self.deputy);
        let deputy = match &mut *slot {
            Some(deputy) => deputy,
            none => none.insert(Deputy::start(&installed_mpiexec())?),
        };
        request_spawn(&deputy.connection, &programs, values)
    }

    /// Binds a service name to a port for all of this user's jobs, until this job ends.
    /// A name that is taken is [`Error::Refused`].
    pub fn publish(&self, service: &[u8], port: &[u8]) -> Result<()> {
        self.name_service(service, NameAction::Publish(port.to_vec())).map(drop)
    }

    /// Finds the port of a service name. A name that is not published is [`Error::Refused`].
    pub fn lookup(&self, service: &[u8]) -> Result<Vec<u8>> {
        self.name_service(service, NameAction::Lookup)
    }

    /// Withdraws a service name. One that this job has not published is [`Error::Refused`].
    pub fn unpublish(&self, service: &[u8]) -> Result<()> {
        self.name_service(service, NameAction::Unpublish).map(drop)
    }

    fn name_service(&self, service: &[u8], action: NameAction) -> Result<Vec<u8>> {
        let request =
            NameRequest { store: self.name_store.clone(), service: service.to_vec(), action };
        let ask = |connection: &Connection, request: &NameRequest| {
            let reply = connection.demand(request.encode(), request.commands().1)?;
            Ok(unescape(reply.find("port").unwrap_or_default().as_bytes()))
        };
        let connection = match self.connection() {
            Some(connection) if connection.ours => return ask(connection, &request),
            Some(connection) => connection,
            None => return locked(&self.names).serve(&request),
        };
        // Another launcher's names stay within one job, and our files within the hosts that share
        // them, so a name goes into both. The launcher knows no stores: the name includes ours.
        let outcome = locked(&self.names).serve(&request);
        let service = [&request.store[..], b"@", service].concat();
        let request = NameRequest { store: Vec::new(), service, ..request };
        match (&request.action, outcome) {
            (_, outcome) if request.encode().len() > connection.limits.value => outcome,
            (NameAction::Lookup, outcome @ Err(_)) => ask(connection, &request).or(outcome),
            (NameAction::Publish(_) | NameAction::Unpublish, Ok(nothing)) => {
                ask(connection, &request).or(Ok(nothing))
            }
            (_, outcome) => outcome,
        }
    }
}
