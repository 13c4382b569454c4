//! Starting a job's ranks on this host.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, pipe, stdin};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use mpi_pmi::{Facts, Inquiries};
use nix::errno::Errno;
use nix::sched::CpuSet;
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{AccessFlags, access};

use super::cpus::usable_cpus;
use super::keeper::{self, MEMORY};
use super::lifeline::Lifeline;
use super::process::Process;
use super::{Group, Host, Rank, host_name, redirect, rings};
use crate::message::{Input, Launch, Peer, Refusal, Report, Start};
use crate::poller::set_nonblocking;

/// The shell's exit statuses for a program that cannot be run, and for one that is not there.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// What ranks learn from us alone, whatever an outer job has left in the environment.
const OUR_VARIABLES: [&str; 10] = [
    "PMI_FD",
    "PMI_RANK",
    "PMI_SIZE",
    "PMI_SPAWNED",
    Facts::VARIABLE,
    "MPI_LOCALRANKID",
    "MPI_LOCALNRANKS",
    "FERRY_HOST_MEMORY_FD",
    "FERRY_HOST_CPUS",
    Inquiries::VARIABLE,
];

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        let hint = match error.raw_os_error() {
            Some(libc::EMFILE) => "; mpiexec needs three for each rank (see ulimit -Hn)",
            _ => "",
        };
        Self { why: format!("cannot start a rank: {error}{hint}"), status: 1 }
    }
}

fn c_string(bytes: impl Into<Vec<u8>>) -> io::Result<CString> {
    CString::new(bytes).map_err(|_| io::Error::other("an argument or a variable holds a zero byte"))
}

fn variable(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> io::Result<CString> {
    c_string([name.as_ref().as_bytes(), b"=", value.as_ref().as_bytes()].concat())
}

/// A [`Launch`] that has been checked and put into C's forms.
struct Program<'a> {
    launch: &'a Launch,
    path: CString,
    arguments: Vec<CString>,
    environment: Vec<CString>,
    directory: CString,
}

impl<'a> Program<'a> {
    fn new(launch: &'a Launch) -> Result<Self, Refusal> {
        let directory = &launch.directory;
        if let Err(errno) = access(&directory.join("."), AccessFlags::X_OK) {
            let why = format!("cannot enter {}: {}", directory.display(), errno.desc());
            return Err(Refusal { why, status: 1 });
        }
        let path = Self::find(launch)?;
        let given =
            launch.environment.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()));
        let loader = redirect::variables(path, launch).map_err(|why| Refusal { why, status: 1 })?;
        let from_host = |name| Some(variable(name, std::env::var_os(name)?));
        let environment = given
            .filter(|(name, _)| {
                !OUR_VARIABLES.iter().chain(&keeper::VARIABLES).any(|ours| name == ours)
            })
            .filter(|(name, _)| {
                !redirect::VARIABLES.iter().chain([&rings::VARIABLE]).any(|ours| name == ours)
            })
            .map(|(name, value)| variable(name, value))
            .chain(launch.host_variables.iter().filter_map(from_host))
            .chain(loader.iter().map(|(name, value)| variable(name, value)));
        Ok(Self {
            launch,
            path: c_string(path.as_os_str().as_bytes())?,
            arguments: launch
                .command
                .iter()
                .map(|word| c_string(word.as_bytes()))
                .collect::<io::Result<_>>()?,
            environment: environment.collect::<io::Result<_>>()?,
            directory: c_string(directory.as_os_str().as_bytes())?,
        })
    }

    fn find(launch: &Launch) -> Result<&Path, Refusal> {
        let runnable =
            |path: &&std::path::PathBuf| access(*path, AccessFlags::X_OK).is_ok() && path.is_file();
        launch.candidates.iter().find(runnable).map(AsRef::as_ref).ok_or_else(|| {
            match launch.candidates.iter().find(|path| path.exists()) {
                Some(path) if path.is_dir() => cannot_run(launch, "it is a directory", CANNOT_RUN),
                Some(_) => cannot_run(launch, "it is not executable", CANNOT_RUN),
                None => cannot_run(launch, "no such program", NOT_FOUND),
            }
        })
    }
}

fn cannot_run(launch: &Launch, why: &str, status: u8) -> Refusal {
    Refusal { why: format!("cannot run {}: {why}", launch.command[0].display()), status }
}

/// What all of a job's ranks on this host have in common.
struct Shared<'a> {
    start: &'a Start,
    count: usize,
    memory: OwnedFd,
    null: File,
    cpus: Vec<Vec<usize>>,
    file_limits: (u64, u64),
}

impl Host {
    pub(super) fn start(&mut self, start: &Start) {
        let count = start.launches.iter().map(|launch| launch.ranks.len()).sum();
        let before = self.ranks.len();
        let refusal = self.start_ranks(start, count).err();
        let unstarted = (count - (self.ranks.len() - before)) as u32;
        self.reports.push(Report::Started { job: start.job, refusal, unstarted });
    }

    fn start_ranks(&mut self, start: &Start, count: usize) -> Result<(), Refusal> {
        let programs = start.launches.iter().map(Program::new).collect::<Result<Vec<_>, _>>()?;
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let keeper = self.keeper.as_ref().filter(|_| start.job == 0);
        let (memory, inquiries) = match keeper {
            Some(keeper) => keeper.common()?,
            None => (
                memfd_create(c"ferry", flags).map_err(io::Error::from)?,
                EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)
                    .map_err(io::Error::from)?
                    .into(),
            ),
        };
        let shared = Shared {
            start,
            count,
            memory,
            null: File::open("/dev/null")?,
            cpus: start.binding.plan(count),
            file_limits: self.raise_file_limit()?,
        };
        let inquiries = inquiries.into();
        self.groups.insert(start.job, Group { id: None, lifeline: Lifeline::new()?, inquiries });
        let ranks = programs
            .iter()
            .flat_map(|program| program.launch.ranks.iter().map(move |&rank| (program, rank)));
        for (index, (program, rank)) in ranks.enumerate() {
            self.start_rank(&shared, program, rank, index)?;
        }
        Ok(())
    }

    /// Returns the limits as the user set them, which the ranks get.
    pub(super) fn raise_file_limit(&mut self) -> io::Result<(u64, u64)> {
        if let Some(limits) = self.file_limits {
            return Ok(limits);
        }
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        // The soft limit may well do.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
        Ok(*self.file_limits.insert((soft, hard)))
    }

    fn start_rank(
        &mut self,
        shared: &Shared,
        program: &Program,
        rank: u32,
        index: usize,
    ) -> Result<(), Refusal> {
        let Shared { start, memory, .. } = shared;
        let (pmi, their_pmi) = UnixStream::pair()?;
        let their_pmi = File::from(OwnedFd::from(their_pmi));
        let ((stdout, their_stdout), (stderr, their_stderr)) = (pipe()?, pipe()?);
        for ours in [pmi.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            set_nonblocking(ours)?;
        }
        let (our_stdin, forwarded);
        let their_stdin = match start.input.filter(|input| input.0 == rank) {
            None => shared.null.as_fd(),
            Some((_, Input::Inherited)) => {
                our_stdin = stdin();
                our_stdin.as_fd()
            }
            Some((_, Input::Forwarded)) => {
                let input;
                (forwarded, input) = pipe()?;
                set_nonblocking(&input)?;
                self.input = Some(input);
                forwarded.as_fd()
            }
        };
        let group = self.groups.get_mut(&start.job).expect("the group is made first");
        let streams = [their_stdin, their_stdout.as_fd(), their_stderr.as_fd()];
        let roles = [
            ("pmi", their_pmi.as_fd()),
            (MEMORY, memory.as_fd()),
            ("inquiries", group.inquiries.as_fd()),
        ];
        let announcement =
            Facts::announcement(&program.launch.description, rank, their_pmi.metadata()?.ino());
        let mut keeper = self.keeper.as_mut().filter(|_| start.job == 0);
        let fitting =
            keeper.as_mut().map(|keeper| keeper.fit(index, streams, &roles, &announcement));
        let fitting = fitting.transpose()?.unwrap_or_default();
        let mut inherited = roles.map(|(_, file)| file).to_vec();
        match &keeper {
            Some(keeper) => inherited.extend(keeper.extras(index)),
            None => inherited.push(group.lifeline.end()),
        }
        let peer = Peer { job: start.job, rank };
        let ring = self.rings.open(peer, program.launch)?;
        inherited.extend(ring.as_ref().map(AsFd::as_fd));
        // In the order of `OUR_VARIABLES`.
        let values = [
            their_pmi.as_raw_fd().to_string(),
            rank.to_string(),
            start.size.to_string(),
            u8::from(start.job > 0).to_string(),
            announcement,
            index.to_string(),
            shared.count.to_string(),
            memory.as_raw_fd().to_string(),
            usable_cpus().to_string(),
            group.inquiries.as_raw_fd().to_string(),
        ];
        let own: Vec<_> = OUR_VARIABLES
            .into_iter()
            .zip(values)
            .chain(fitting.variables)
            .chain(ring.as_ref().map(|ring| (rings::VARIABLE, ring.as_raw_fd().to_string())))
            .map(|(name, value)| variable(name, value))
            .collect::<io::Result<_>>()?;
        let cpus = shared.cpus.get(index);
        let more = fitting.arguments.iter().map(|word| c_string(word.as_bytes()));
        let more: Vec<_> = more.collect::<io::Result<_>>()?;
        let process = Process {
            path: &program.path,
            arguments: [&program.arguments, &more],
            environment: [&program.environment, &own],
            directory: &program.directory,
            streams,
            inherited: &inherited,
            group: group.id,
            session: keeper.is_some(),
            cpus: cpus.map(|cpus| cpu_set(cpus)),
            file_limits: shared.file_limits,
        };
        let pid = process.start().map_err(|errno| match errno {
            Errno::ENOENT => {
                cannot_run(program.launch, "its interpreter or loader is missing", CANNOT_RUN)
            }
            _ => cannot_run(program.launch, errno.desc(), CANNOT_RUN),
        })?;
        if let Some(keeper) = keeper {
            keeper.started(index, pid);
        } else if group.id.is_none() {
            group.lifeline.tie(*group.id.insert(pid));
        }
        let streams = [Some(stdout), Some(stderr)];
        let path = OsStr::from_bytes(program.path.as_bytes()).into();
        self.reports.push(Report::Process(peer, pid.as_raw(), path));
        self.ranks
            .insert(peer, Rank { pid: Some(pid), pmi: Some(pmi), replies: Vec::new(), streams });
        if start.binding.report {
            let place =
                cpus.map_or("is not bound".into(), |cpus| format!("is bound to CPUs {cpus:?}"));
            self.reports.push(Report::Notice(format!("rank {rank} on {} {place}", host_name())));
        }
        Ok(())
    }
}

fn cpu_set(cpus: &[usize]) -> CpuSet {
    let mut set = CpuSet::new();
    for &cpu in cpus {
        set.set(cpu).expect("the CPU came from a set");
    }
    set
}
