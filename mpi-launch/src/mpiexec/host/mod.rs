//! The ranks on this host: it obeys orders about them and reports what they do.
//!
//! The supervisor and the agents each hold one, so local and remote ranks are treated alike.

mod cpus;
mod keeper;
mod lifeline;
mod process;
mod redirect;
mod rings;
mod start;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, gethostname, getpgid};

pub use self::cpus::{Binding, Level, Policy};
pub use self::keeper::STDIN;
use self::keeper::{Errand, Keeper};
use self::lifeline::Lifeline;
use self::rings::Rings;
pub use self::rings::TRACER;
use crate::message::{Exit, Order, Peer, Report, Stream};
use crate::poller::{PIECE, Poller, read_some, write_some};

/// Enough reads to empty the largest pipe that a user may make.
const DRAINING_READS: usize = 17;

const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

pub fn host_name() -> String {
    gethostname().map_or("localhost".into(), |name| name.to_string_lossy().into())
}

/// Each part is `None` once it has ended.
struct Rank {
    pid: Option<Pid>,
    pmi: Option<UnixStream>,
    replies: Vec<u8>,
    streams: [Option<PipeReader>; 2],
}

/// One job's ranks, with all that they start, form a process group.
struct Group {
    id: Option<Pid>,
    lifeline: Lifeline,
    /// See [`mpi_pmi::Inquiries`].
    inquiries: File,
}

/// Dropping it kills the ranks.
#[derive(Default)]
pub struct Host {
    ranks: BTreeMap<Peer, Rank>,
    groups: BTreeMap<u32, Group>,
    keeper: Option<Keeper>,
    errand: Option<Errand>,
    rings: Rings,
    reports: Vec<Report>,
    input: Option<PipeWriter>,
    input_queue: Vec<u8>,
    throttled: bool,
    file_limits: Option<(u64, u64)>,
    buffer: Vec<u8>,
}

/// Reads a source up to `reads` times, and closes it at its end, which is passed on as no bytes.
fn drain(
    source: &mut Option<impl Read>,
    reads: usize,
    buffer: &mut [u8],
    mut pass: impl FnMut(Vec<u8>),
) {
    for _ in 0..reads {
        let Some(bytes) = source.as_mut().and_then(|source| read_some(source, buffer)) else {
            return;
        };
        pass(bytes.to_vec());
        source.take_if(|_| bytes.is_empty());
    }
}

impl Rank {
    /// Reads each source as often as `reads` says for its descriptor.
    fn collect(
        &mut self,
        peer: Peer,
        reads: impl Fn(BorrowedFd) -> usize,
        buffer: &mut [u8],
        reports: &mut Vec<Report>,
    ) {
        for (stream, pipe) in STREAMS.into_iter().zip(&mut self.streams) {
            let reads = pipe.as_ref().map_or(0, |pipe| reads(pipe.as_fd()));
            drain(pipe, reads, buffer, |bytes| reports.push(Report::Output(peer, stream, bytes)));
        }
        let reads = self.pmi.as_ref().map_or(0, |socket| reads(socket.as_fd()));
        drain(&mut self.pmi, reads, buffer, |bytes| reports.push(Report::Pmi(peer, bytes)));
    }
}

impl Host {
    pub fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.reports)
    }

    pub fn obey(&mut self, order: Order) {
        match order {
            Order::Start(mut start) => {
                if self.buffer.is_empty() {
                    self.buffer = vec![0; PIECE];
                }
                match start.checkpoints.take() {
                    Some(terms) => self.start_kept(start, *terms),
                    None => self.start(&start),
                }
            }
            Order::Checkpoint(step) => self.take_step(step),
            Order::Pmi(peer, reply) => {
                if let Some(Rank { pmi: Some(socket), replies, .. }) = self.ranks.get_mut(&peer) {
                    replies.extend(reply.bytes());
                    write_some(socket, replies);
                }
            }
            Order::Input(bytes) if bytes.is_empty() => self.input = None,
            Order::Input(bytes) => self.input_queue = bytes,
            Order::Signal(job, number) => {
                Signal::try_from(number).into_iter().for_each(|signal| self.signal(job, signal))
            }
            Order::Inquire => {
                for Group { inquiries, .. } in self.groups.values_mut() {
                    // Taking back the last inquiry, if there was one, leaves room for this.
                    _ = inquiries.read(&mut [0; 8]);
                    _ = inquiries.write(&1u64.to_ne_bytes());
                }
            }
            Order::Clock(asked) => self.reports.push(Report::Clock(asked, mpi_trace::now())),
            Order::Throttle(throttled) => self.throttled = throttled,
            Order::Finish { success: true } => {
                self.keeper.iter().for_each(Keeper::untie);
                self.groups.values().for_each(|group| group.lifeline.untie())
            }
            Order::Finish { success: false } => self.groups.clear(),
        }
    }

    /// A process that has just ended cannot be signalled, and need not be: failures are ignored.
    fn signal(&self, job: Option<u32>, signal: Signal) {
        let mut signalled = Vec::new();
        for (peer, rank) in &self.ranks {
            // Only a rank that has not been reaped vouches for its group's number.
            let Some(pid) = rank.pid.filter(|_| job.is_none_or(|job| job == peer.job)) else {
                continue;
            };
            match getpgid(Some(pid)) {
                Ok(group) if signalled.contains(&group) => {}
                Ok(group)
                    if group == pid
                        || self
                            .groups
                            .get(&peer.job)
                            .is_some_and(|ours| ours.id == Some(group)) =>
                {
                    signalled.push(group);
                    let _ = killpg(group, signal);
                }
                _ => drop(kill(pid, signal)),
            }
        }
    }

    /// `wants_output` is false while there is no room for more of the ranks' output.
    pub fn watch(&self, poller: &mut Poller, wants_output: bool) {
        self.keeper.iter().for_each(|keeper| keeper.watch(poller));
        self.rings.watch(poller, wants_output);
        for rank in self.ranks.values() {
            match &rank.pmi {
                Some(socket) if rank.replies.is_empty() => poller.watch_read(socket),
                Some(socket) => poller.watch_write(socket),
                None => {}
            }
            if wants_output && !self.throttled {
                rank.streams.iter().flatten().for_each(|pipe| poller.watch_read(pipe));
            }
        }
        if let Some(input) = self.input.as_ref().filter(|_| !self.input_queue.is_empty()) {
            poller.watch_write(input);
        }
    }

    pub fn collect(&mut self, poller: &Poller) {
        self.keeper.iter_mut().for_each(|keeper| keeper.collect(poller, &mut self.reports));
        self.rings.collect(&mut self.reports);
        for (&peer, rank) in &mut self.ranks {
            if let Some(socket) = &rank.pmi {
                write_some(socket, &mut rank.replies);
            }
            rank.collect(
                peer,
                |file| poller.readable(file).into(),
                &mut self.buffer,
                &mut self.reports,
            );
        }
        self.ranks.retain(|_, rank| rank.pid.is_some() || rank.streams.iter().any(Option::is_some));
        if let Some(input) = self.input.as_ref().filter(|input| poller.writable(input)) {
            // A pipe without a reader polls as readable, and then nobody wants more input.
            let wanted = !poller.readable(input);
            write_some(input, &mut self.input_queue);
            if wanted && self.input_queue.is_empty() {
                self.reports.push(Report::InputTaken);
            }
        }
    }

    /// Notes that a child of this process has ended, if it is a rank.
    pub fn bury(&mut self, pid: Pid, exit: Exit) {
        if self.bury_kept(pid, exit) {
            return;
        }
        let Some((&peer, rank)) = self.ranks.iter_mut().find(|(_, rank)| rank.pid == Some(pid))
        else {
            return;
        };
        rank.collect(peer, |_| DRAINING_READS, &mut self.buffer, &mut self.reports);
        self.rings.close(peer, &mut self.reports);
        (rank.pid, rank.pmi) = (None, None);
        let open =
            STREAMS.into_iter().filter(|&stream| rank.streams[stream as usize].is_some()).collect();
        self.reports.push(Report::Exited { peer, exit, open });
        // A job that spawns for days must not run out of descriptors.
        if self
            .groups
            .get(&peer.job)
            .and_then(|group| group.id)
            .is_some_and(|id| killpg(id, None).is_err())
        {
            self.groups.remove(&peer.job);
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.signal(None, Signal::SIGKILL);
    }
}
