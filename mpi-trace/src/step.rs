//! What a replay tells its observer.
//!
//! Times are nanoseconds since the first job started, by the trace's clock.

use std::rc::Rc;

use crate::Family;

/// Who and what has appeared so far. Steps refer to these lists by index.
#[derive(Default)]
pub struct Cast {
    /// What the first job runs.
    pub command: String,
    /// The hosts' names.
    pub hosts: Vec<String>,
    /// The ranks of the first job, then those of each spawned job.
    pub processes: Vec<Process>,
    /// The calls' names.
    pub names: Vec<(String, Family)>,
}

/// A rank of one of the jobs.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    /// Its job; 0 is the first.
    pub job: u32,
    /// Its rank in that job.
    pub rank: u32,
    /// Its host.
    pub host: u32,
}

impl Cast {
    /// "rank 3", or "job 1 rank 3".
    pub fn title(&self, process: usize) -> String {
        match self.processes[process] {
            Process { job: 0, rank, .. } => format!("rank {rank}"),
            Process { job, rank, .. } => format!("job {job} rank {rank}"),
        }
    }

    /// The name of a process's host.
    pub fn host(&self, process: usize) -> &str {
        &self.hosts[self.processes[process].host as usize]
    }
}

/// A time in the life of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The thread's process.
    pub process: usize,
    /// The threads of a process are numbered from 0, in the order of their first calls.
    pub thread: u32,
    /// When.
    pub time: u64,
}

/// One call of an MPI function.
#[derive(Clone, Debug)]
pub struct Call {
    /// The function.
    pub name: usize,
    /// Where and when it began.
    pub start: Moment,
    /// When it ended. If it never did, this is the last time in the trace.
    pub end: u64,
    /// Whether it ended.
    pub returned: bool,
    /// Whether a callback made it, within another call.
    pub nested: bool,
    /// The data that it sent, received or handled.
    pub bytes: Option<u64>,
    /// The communicator's name, for a blocking collective.
    pub communicator: Option<Rc<str>>,
}

/// A point-to-point message.
#[derive(Clone, Debug)]
pub struct Message {
    /// The start of the call that sent it.
    pub sent: Moment,
    /// The last moment of the call that completed its receive, if any did.
    pub received: Option<Moment>,
    /// The process that it was sent to.
    pub to: usize,
    /// Its tag.
    pub tag: u32,
    /// Its length.
    pub bytes: u64,
    /// What its sender calls the communicator.
    pub communicator: Rc<str>,
}

/// Something that happened. Steps come as they become known, not in the order of their times.
#[derive(Clone, Debug)]
pub enum Step<'a> {
    /// A call.
    Call(&'a Call),
    /// A message.
    Message(&'a Message),
    /// Data moved through a window.
    Access {
        /// The process that had the data.
        from: usize,
        /// The process that got it.
        to: usize,
        /// Its length.
        bytes: u64,
    },
    /// A part of a call was spent waiting for another rank to reach its own call.
    Wait {
        /// The function.
        name: usize,
        /// Where and when the wait began.
        start: Moment,
        /// When it ended.
        end: u64,
    },
    /// The program marked a moment with a number.
    Mark(Moment, i32),
    /// A rank waited this many nanoseconds for its log to be taken.
    Delay(u64),
}

/// What makes something of a replay.
pub trait Observer {
    /// Takes the next step.
    fn see(&mut self, cast: &Cast, step: &Step);
}

impl<F: FnMut(&Cast, &Step)> Observer for F {
    fn see(&mut self, cast: &Cast, step: &Step) {
        self(cast, step);
    }
}
