//! A rank's side of PMI.

mod connection;
mod discovery;
mod dynamic;
mod introduction;
mod pmix;
mod suspension;

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use mpi_handles::locked;

use self::connection::Connection;
use self::discovery::Environment;
use self::dynamic::Deputy;
use self::pmix::Pmix;
pub use self::suspension::Suspension;
use crate::{Error, Facts, Mapping, NameStore, Result, Secret, Stall, View};

/// One rank's line to its launcher. Threads may share it; their requests take turns.
#[derive(Debug)]
pub struct Client {
    facts: Facts,
    launcher: Launcher,
    deputy: Mutex<Option<Deputy>>,
    /// The value of `PMI_NAMEPUB_KVS`.
    name_store: Vec<u8>,
    names: Mutex<NameStore>,
}

#[derive(Debug)]
enum Launcher {
    None(Mutex<BTreeMap<String, Vec<u8>>>),
    Pmi(Connection),
    Pmix(Box<Pmix>),
}

impl Launcher {
    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        match self {
            Self::None(store) => {
                locked(store).insert(key.to_owned(), value.to_vec());
                Ok(())
            }
            Self::Pmi(connection) => connection.put(key, value),
            Self::Pmix(pmix) => pmix.put(key, value),
        }
    }

    fn barrier(&self) -> Result<()> {
        match self {
            Self::None(_) => Ok(()),
            Self::Pmi(connection) => connection.barrier(),
            Self::Pmix(pmix) => pmix.barrier(),
        }
    }

    fn get(&self, owner: u32, key: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::None(store) => Ok(locked(store).get(key).cloned()),
            Self::Pmi(connection) => connection.get(key),
            Self::Pmix(pmix) => pmix.get(owner, key),
        }
    }
}

impl Client {
    /// Joins the job that this process was started in, or makes it a job of one rank if it was
    /// started without a launcher. Call it once in a process.
    ///
    /// Under Ferry's `mpiexec` this waits for nobody. Under other launchers it includes a barrier.
    pub fn from_env() -> Result<Self> {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// Like [`Self::from_env`], with the variables from elsewhere.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let name_store = variable("PMI_NAMEPUB_KVS").unwrap_or_default().into_bytes();
        Ok(Self { name_store, ..Environment(&variable).join()? })
    }

    /// A job of one rank.
    pub fn alone() -> Result<Self> {
        let facts = Facts {
            job: Self::new_job_name()?,
            rank: 0,
            appnum: None,
            universe_size: None,
            spawned: false,
            mapping: Mapping::new([0]),
        };
        let store = BTreeMap::from([(Secret::KEY.to_owned(), Secret::generate()?.0.to_vec())]);
        Ok(Self::new(facts, Launcher::None(store.into())))
    }

    /// A name that no other job has.
    pub fn new_job_name() -> Result<String> {
        let [a, b, c, d, e, f, g, h, ..] = Secret::generate()?.0;
        Ok(format!("ferry-{:016x}", u64::from_ne_bytes([a, b, c, d, e, f, g, h])))
    }

    /// Joins through a socket to this crate's server, which has already given the facts.
    fn announced(socket: OwnedFd, facts: Facts) -> Result<Self> {
        let connection = Connection::to_our_server(socket, &facts.job).map_err(|_| {
            Error::CannotJoin(
                "mpiexec has gone, or another program has already run as this rank".into(),
            )
        })?;
        Ok(Self::new(facts, Launcher::Pmi(connection)))
    }

    /// Joins through a socket to any PMI-1.1 server. This includes a barrier.
    pub fn over(socket: OwnedFd, rank: u32, size: u32) -> Result<Self> {
        introduction::by_pmi(Connection::new(socket), rank, size, false)
    }

    fn new(facts: Facts, launcher: Launcher) -> Self {
        Self {
            facts,
            launcher,
            deputy: None.into(),
            name_store: Vec::new(),
            names: Mutex::default(),
        }
    }

    fn connection(&self) -> Option<&Connection> {
        match &self.launcher {
            Launcher::Pmi(connection) => Some(connection),
            _ => None,
        }
    }

    /// This rank.
    pub fn rank(&self) -> u32 {
        self.facts.rank
    }

    /// The number of ranks in the job.
    pub fn size(&self) -> u32 {
        self.facts.size()
    }

    /// The job's name, the program's number, the universe size and the host of every rank.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Fetches the job's secret. It needs no barrier.
    pub fn secret(&self) -> Result<Secret> {
        let bytes = self.get(0, Secret::KEY)?.and_then(|bytes| bytes.try_into().ok());
        bytes.map(Secret).ok_or_else(|| Error::Protocol("the job has no secret".into()))
    }

    /// Stores a value, which every rank can get after the next barrier. Put each key once in a
    /// job; keys of up to 48 letters, digits and `-_.:/` suit every launcher.
    pub fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.launcher.put(key, value)
    }

    /// Waits until every rank of the job has called this.
    pub fn barrier(&self) -> Result<()> {
        self.launcher.barrier()
    }

    /// Fetches a value that rank `owner` put before the last barrier. The values with which a job
    /// was [spawned](Self::spawn) count as rank 0's.
    pub fn get(&self, owner: u32, key: &str) -> Result<Option<Vec<u8>>> {
        self.launcher.get(owner, key)
    }

    /// Tells Ferry's `mpiexec` that this rank has waited long and, if asked, for what.
    /// Other launchers are told nothing.
    pub fn report_stall(&self, stall: Stall, view: impl FnOnce() -> View) -> Result<()> {
        let Some(connection) = self.connection().filter(|connection| connection.ours) else {
            return Ok(());
        };
        if connection.demand(stall.request(), "ferry_stall_result")?.number("describe")? {
            connection.tell(&view().request("ferry_view"))?;
        }
        Ok(())
    }

    /// Answers an [inquiry](crate::Inquiries) of Ferry's `mpiexec`.
    pub fn report_status(&self, view: &View) -> Result<()> {
        let connection = self.connection().filter(|connection| connection.ours);
        connection.map_or(Ok(()), |connection| connection.tell(&view.request("ferry_status")))
    }

    /// Tells the launcher that this rank may exit. Without it, the rank's exit fails the job.
    pub fn finalize(&self) -> Result<()> {
        *locked(&self.names) = NameStore::default();
        locked(&self.deputy).take().map_or(Ok(()), Deputy::dismiss)?;
        match &self.launcher {
            Launcher::None(_) => Ok(()),
            Launcher::Pmi(connection) => connection.finalize(),
            Launcher::Pmix(pmix) => pmix.finalize(),
        }
    }

    /// Ends the job with the status `code`. It flushes C's standard output, but runs no exit
    /// handler, which might call MPI.
    pub fn abort(&self, code: i32) -> ! {
        unsafe extern "C" {
            static stdout: *mut libc::FILE;
        }
        // SAFETY: the C library's own stream. Flushing all would wait for a thread that reads stdin.
        unsafe { libc::fflush(stdout) };
        match &self.launcher {
            Launcher::None(_) => {}
            // A launcher that is gone has ended the job already.
            Launcher::Pmi(connection) => {
                drop(connection.send(format!("cmd=abort exitcode={code}\n").as_bytes()))
            }
            Launcher::Pmix(pmix) => pmix.abort(code),
        }
        // SAFETY: `_exit` has no requirements.
        unsafe { libc::_exit(Self::exit_status(code).into()) }
    }

    /// The exit status that stands for an abort code: its low byte, but never 0 for a failure.
    pub fn exit_status(code: i32) -> u8 {
        (code as u8).max(u8::from(code != 0))
    }

    /// The process that the job's ranks on this host descend from, if it is known.
    pub fn launcher_pid(&self) -> Option<u32> {
        self.connection()?.maker()
    }

    /// Whether Ferry's `mpiexec` started this rank. If not, what its variables say (the host's
    /// memory, for one) was inherited from some other job.
    pub fn started_by_ferry(&self) -> bool {
        self.connection().is_some_and(|connection| connection.ours)
    }
}
