//! What the supervisor and the hosts say to each other.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::checkpoint::{Outcome, Step, Terms};
use crate::host::Binding;

/// A rank of one of the jobs; job 0 is the one on the command line, and the others are spawned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Peer {
    pub job: u32,
    pub rank: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Status(u8),
    Signal(i32),
}

/// One program's ranks on one host.
#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The program as typed, and its arguments.
    pub command: Vec<OsString>,
    /// Where to look for the program, in order.
    pub candidates: Vec<PathBuf>,
    pub directory: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    /// Variables that take their values from the host.
    pub host_variables: Vec<OsString>,
    /// Whether to make it run on Ferry if it was built for another library of the same ABI.
    pub redirect: bool,
    /// `NAME`, to put `lib/libferry-NAME.so` between it and libmpi.
    pub layer: Option<String>,
    /// For [`mpi_pmi::Facts::announcement`].
    pub description: String,
    pub ranks: Vec<u32>,
}

/// One job's ranks on one host.
#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    pub job: u32,
    pub size: u32,
    pub launches: Vec<Launch>,
    pub binding: Binding,
    pub input: Option<(u32, Input)>,
    pub checkpoints: Option<Box<Terms>>,
}

/// How a rank gets `mpiexec`'s standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Inherited,
    Forwarded,
}

/// Why ranks could not be started.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub why: String,
    pub status: u8,
}

/// From the supervisor to a host.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Start(Start),
    Pmi(Peer, String),
    /// The next piece of standard input; an empty one ends it.
    Input(Vec<u8>),
    /// Signal the ranks of one job, or of all.
    Signal(Option<u32>, i32),
    /// Have every rank say what it is doing.
    Inquire,
    Checkpoint(Step),
    /// Tell the time. This is the supervisor's.
    Clock(u64),
    /// Stop or resume reading the ranks' output.
    Throttle(bool),
    /// All is over. After a success, what ranks left running in the background may stay.
    Finish {
        success: bool,
    },
}

/// From a host to the supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// The answer to [`Order::Start`], with the ranks that it left unstarted.
    Started {
        job: u32,
        refusal: Option<Refusal>,
        unstarted: u32,
    },
    Pmi(Peer, Vec<u8>),
    /// An empty piece ends the stream.
    Output(Peer, Stream, Vec<u8>),
    Checkpoint(Outcome),
    /// A rank has started, with this process id and program.
    Process(Peer, i32, OsString),
    /// What a traced rank has logged.
    Events(Peer, Vec<u8>),
    /// The answer to [`Order::Clock`]: the supervisor's time, then the host's.
    Clock(u64, u64),
    /// A line for the user.
    Notice(String),
    /// The last [`Order::Input`] has been passed on.
    InputTaken,
    /// Follows all that the rank itself wrote; processes that it started keep the `open` streams.
    Exited {
        peer: Peer,
        exit: Exit,
        open: Vec<Stream>,
    },
}
