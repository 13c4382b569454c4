//! This host's part in saving and restoring the ranks of the job on the command line.
//!
//! All ranks of a host are frozen together, so their shared memory is saved as it is, with whatever
//! is on its way through it. Each rank leads a session, and so is a tree that CRIU can save alone.

mod criu;
mod errand;
mod files;
mod fitting;
mod images;
mod libraries;
mod memory;
mod namespace;
mod steps;
mod tree;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use mpi_pmi::Answer;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use self::criu::Criu;
pub use self::errand::Errand;
pub use self::fitting::{MEMORY, STDIN, VARIABLES};
use super::lifeline::Lifeline;
use crate::checkpoint::manifest::SavedHost;
use crate::checkpoint::tails::Tail;
use crate::checkpoint::{Outcome, Terms, store};
use crate::message::{Report, Start};
use crate::poller::{Poller, read_some};

/// How often the log of a CRIU that restores is looked at.
const LOG_CHECK: Duration = Duration::from_millis(500);

pub struct Keeper {
    criu: Criu,
    /// What the host's ranks share.
    memory: File,
    /// In the order of their ranks.
    wards: Vec<Ward>,
    /// What the ranks are restored from, until they go on.
    source: Option<(PathBuf, SavedHost)>,
    /// See [`libraries::substitutes`].
    substitutes: Vec<(File, String)>,
    /// The order to start, while the ranks wait to be restored.
    deferred: Option<Start>,
    /// What has been cut from the ranks' files, until they go on.
    tails: Vec<Tail>,
    /// How many ranks have yet to be ready, to answer or to be restored, and the first to refuse.
    awaited: usize,
    refusal: Option<String>,
}

/// A rank that can be saved.
struct Ward {
    rank: u32,
    /// The rank's process or, while there is a `log`, that of the CRIU which restores it.
    pid: Option<Pid>,
    log: Option<File>,
    line: Option<UnixStream>,
    their_line: Option<UnixStream>,
    heard: Vec<u8>,
    own_memory: File,
    lifeline: Lifeline,
    descriptors: BTreeMap<String, String>,
    announcement: String,
}

impl Ward {
    fn new(rank: u32, memories: &memory::Source, restoring: bool) -> Result<Self> {
        let (line, their_line) = UnixStream::pair()?;
        Ok(Self {
            rank,
            pid: None,
            log: restoring.then(|| memories.create()).transpose()?,
            line: Some(line),
            their_line: Some(their_line),
            heard: Vec::new(),
            own_memory: memories.create()?,
            lifeline: Lifeline::new()?,
            descriptors: BTreeMap::new(),
            announcement: String::new(),
        })
    }
}

impl Keeper {
    fn new(terms: Terms, start: &Start) -> Result<Self> {
        let mut substitutes = Vec::new();
        // The supervisor has seen the directories only as its own host has them.
        store::make_private(&terms.directory)?;
        let from = terms.source.as_ref().and_then(|(folder, _)| folder.parent());
        if !from.is_some_and(|from| store::is_same(from, &terms.directory)) {
            store::check_unused(&terms.directory)?;
        }
        if let Some((folder, saved)) = &terms.source {
            store::check_folder(folder)?;
            namespace::enter(saved.last_pid)?;
            let first = store::rank_folder(folder, saved.ranks[0].rank);
            substitutes = libraries::substitutes(&saved.libraries, &first)?;
        }
        fitting::withhold_strays();
        let (criu, memories) = (Criu::find(&terms.criu)?, memory::Source::open()?);
        let ranks = start.launches.iter().flat_map(|launch| &launch.ranks);
        let wards: Vec<_> = ranks
            .map(|&rank| Ward::new(rank, &memories, terms.source.is_some()))
            .collect::<Result<_>>()?;
        Ok(Self {
            criu,
            memory: memories.create()?,
            awaited: wards.len(),
            wards,
            source: terms.source,
            substitutes,
            deferred: None,
            tails: Vec::new(),
            refusal: None,
        })
    }

    /// Notes the process that has started as the rank with this index, or to restore it.
    pub fn started(&mut self, index: usize, pid: Pid) {
        let ward = &mut self.wards[index];
        (ward.pid, ward.their_line) = (Some(pid), None);
        // CRIU ties a restored rank's end, as it was.
        if ward.log.is_none() {
            ward.lifeline.tie(pid);
        }
    }

    pub fn untie(&self) {
        self.wards.iter().for_each(|ward| ward.lifeline.untie());
    }

    fn pids(&self) -> impl Iterator<Item = Pid> {
        self.wards.iter().filter_map(|ward| ward.pid)
    }

    fn cue(&mut self, line: impl Fn(&Ward) -> String) {
        self.awaited = self.wards.len();
        for ward in &self.wards {
            // The supervisor hears of a rank that has ended.
            _ = ward
                .line
                .as_ref()
                .map(|mut socket| socket.write_all((line(ward) + "\n").as_bytes()));
        }
    }

    /// Counts a rank's answer, and gives the host's with the last.
    fn count(&mut self, rank: u32, answer: Option<Answer>) -> Option<Outcome> {
        let outcome = match answer {
            Some(Answer::Ready) => Outcome::Ready,
            Some(Answer::Done) => Outcome::Done,
            Some(Answer::Refused(why)) => {
                self.refusal.get_or_insert(format!("rank {rank} cannot be saved, since {why}"));
                Outcome::Done
            }
            None => return None,
        };
        self.awaited = self.awaited.checked_sub(1)?;
        (self.awaited == 0).then(|| self.refusal.take().map_or(outcome, Outcome::Failed))
    }

    /// Cuts the files whose tails an errand has set aside.
    fn cut(&mut self, tails: Vec<Tail>) -> Outcome {
        self.tails = tails;
        let cut = self.tails.iter().try_for_each(Tail::cut);
        cut.map_or_else(|error| Outcome::Failed(format!("{error:#}")), |()| Outcome::Done)
    }

    pub fn watch(&self, poller: &mut Poller) {
        self.wards.iter().flat_map(|ward| &ward.line).for_each(|line| poller.watch_read(line));
        let restores = self.wards.iter().any(|ward| ward.pid.is_some() && ward.log.is_some());
        poller.wake_at(restores.then(|| Instant::now() + LOG_CHECK));
    }

    pub fn collect(&mut self, poller: &Poller, reports: &mut Vec<Report>) {
        let (mut buffer, mut answers) = ([0; 512], Vec::new());
        for ward in &mut self.wards {
            if let Some(pid) = ward.pid.filter(|_| ward.log.as_ref().is_some_and(criu::is_stuck)) {
                // Its end is reported, with its log.
                _ = kill(pid, Signal::SIGKILL);
            }
            let line = ward.line.as_ref().filter(|line| poller.readable(line));
            let Some(bytes) = line.and_then(|line| read_some(line, &mut buffer)) else { continue };
            ward.line.take_if(|_| bytes.is_empty());
            ward.heard.extend(bytes);
            // A rank says no more until its next cue.
            if ward.heard.pop_if(|byte| *byte == b'\n').is_some() {
                let text = std::mem::take(&mut ward.heard);
                answers.push((ward.rank, Answer::parse(&String::from_utf8_lossy(&text))));
            }
        }
        for (rank, answer) in answers {
            reports.extend(self.count(rank, answer).map(Report::Checkpoint));
        }
    }
}

/// Puts back what was cut for a restart that has not come about.
impl Drop for Keeper {
    fn drop(&mut self) {
        let failures = self.tails.drain(..).filter_map(|tail| tail.put_back().err());
        // The supervisor no longer listens, and whoever reads this may be gone too.
        failures.for_each(|error| _ = writeln!(std::io::stderr(), "mpiexec: {error:#}"));
    }
}
