//! Turns the blocks of a trace into steps, keeping only what is still under way.

use std::io::{Read, Seek};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::meetings::{Meetings, Venue};
use crate::messages::{Envelope, Messages, Received, Sent, Stay};
use crate::{Block, Call, Cast, Clocks, Error, Event, Moment, Observer, Process, Reader, Step};

/// The most ranks of all jobs together.
const MAX_PROCESSES: usize = 1 << 22;
/// A thread with more open calls than this has left some by a jump.
const MAX_DEPTH: usize = 64;

/// Replays a whole file, and says whether it goes on to the job's end.
///
/// For several hosts it reads the file three times, so that all that it says about their clocks
/// counts from the start.
pub fn replay(
    mut file: impl Read + Seek,
    observer: &mut impl Observer,
) -> Result<(Cast, bool), Error> {
    let (mut clocks, mut hosts, mut whole) = (Clocks::default(), 0, false);
    each_block(&mut file, |block| {
        match *block {
            Block::Clock(reading) => clocks.add(reading),
            Block::Host(_) => hosts += 1,
            _ => {}
        }
        whole = *block == Block::End;
        Ok(())
    })?;
    let mut pass = |clocks, observer: &mut dyn Observer| {
        let mut replay = Replay { clocks, ..Replay::default() };
        each_block(&mut file, |block| match block {
            Block::Clock(_) => Ok(()),
            _ => replay.feed(block, observer),
        })?;
        Ok::<_, Error>(replay.finish(observer))
    };
    if hosts > 1 {
        let mut fastest = FxHashMap::default();
        pass(clocks.clone(), &mut |cast: &Cast, step: &Step| {
            if let Step::Message(message) = step
                && let Some(received) = message.received
                && let [from, to] =
                    [message.sent, received].map(|end| cast.processes[end.process].host)
                && from != to
            {
                let flight = received.time as i64 - message.sent.time as i64;
                fastest
                    .entry((from, to))
                    .and_modify(|least| *least = flight.min(*least))
                    .or_insert(flight);
            }
        })?;
        clocks.obey(&fastest);
    }
    Ok((pass(clocks, observer)?, whole))
}

fn each_block(
    file: &mut (impl Read + Seek),
    mut take: impl FnMut(&Block) -> Result<(), Error>,
) -> Result<(), Error> {
    file.rewind()?;
    let mut reader = Reader::new(file)?;
    while let Some(block) = reader.read()? {
        take(&block)?;
    }
    Ok(())
}

/// A replay that takes blocks one by one, as while the job runs.
#[derive(Default)]
pub struct Replay {
    cast: Cast,
    clocks: Clocks,
    /// When the first job started.
    origin: u64,
    /// The processes of each job.
    jobs: Vec<Range<usize>>,
    names: FxHashMap<String, usize>,
    logs: FxHashMap<usize, Log>,
    pairs: Pairs,
}

#[derive(Default)]
struct Pairs {
    messages: Messages,
    meetings: Meetings,
}

/// How far one process's events have been read.
#[derive(Default)]
struct Log {
    /// By the host's clock.
    shown: u64,
    /// By the trace's. No two lapses of a process end at one time.
    time: u64,
    thread: u32,
    /// The calls that have not ended, of all threads, the latest last.
    open: Vec<Open>,
    names: FxHashMap<u16, usize>,
    slots: FxHashMap<u8, Known>,
}

struct Known {
    venue: Venue,
    rank: u32,
    name: Rc<str>,
}

struct Open {
    call: Call,
    deeds: Vec<Deed>,
}

/// What a call does with other ranks, which is reported once its end is known.
enum Deed {
    Send { envelope: Envelope, bytes: u64, communicator: Rc<str> },
    Receive { envelope: Envelope, order: u64, posted: u64 },
    Access { from: usize, to: usize, bytes: u64 },
    Meet(Venue),
}

fn member(job: &Range<usize>, rank: u32) -> Result<usize, Error> {
    job.clone().nth(rank as usize).ok_or(Error::Damaged("it names a rank that its job lacks"))
}

impl Replay {
    /// Takes the next block, and tells the observer what follows from it.
    pub fn feed(&mut self, block: &Block, observer: &mut dyn Observer) -> Result<(), Error> {
        match *block {
            Block::Host(name) => self.cast.hosts.push(name.into()),
            Block::Job { time, command, ref hosts } => self.add_job(time, command, hosts)?,
            Block::Events { job, rank, mut bytes } => {
                let job = self.jobs.get(job as usize).ok_or(Error::Damaged("a job is unknown"))?;
                let process = member(job, rank)?;
                while !bytes.is_empty() {
                    let event;
                    (event, bytes) = postcard::take_from_bytes(bytes)
                        .map_err(|_| Error::Damaged("an event is garbled"))?;
                    self.follow(process, event, observer)?;
                }
            }
            Block::Clock(reading) => self.clocks.add(reading),
            Block::End => {}
        }
        Ok(())
    }

    /// Reports the calls that never returned, and the messages that never arrived.
    pub fn finish(self, observer: &mut dyn Observer) -> Cast {
        let Self { cast, logs, mut pairs, .. } = self;
        let last = logs.values().map(|log| log.time + 1).max().unwrap_or(0);
        let tell = &mut |step: Step| observer.see(&cast, &step);
        for open in logs.into_values().flat_map(|log| log.open) {
            pairs.close(open, last, tell);
        }
        pairs.messages.finish(tell);
        cast
    }

    fn add_job(&mut self, time: u64, command: &str, hosts: &[u32]) -> Result<(), Error> {
        let (job, first) = (self.jobs.len() as u32, self.cast.processes.len());
        if first + hosts.len() > MAX_PROCESSES {
            return Err(Error::Damaged("it has more than 4194304 ranks"));
        } else if hosts.iter().any(|host| *host as usize >= self.cast.hosts.len()) {
            return Err(Error::Damaged("a host is unknown"));
        } else if job == 0 {
            (self.origin, self.cast.command) = (time, command.into());
        }
        self.jobs.push(first..first + hosts.len());
        self.cast.processes.extend((0..).zip(hosts).map(|(rank, &host)| Process {
            job,
            rank,
            host,
        }));
        Ok(())
    }

    fn follow(
        &mut self,
        process: usize,
        event: Event,
        observer: &mut dyn Observer,
    ) -> Result<(), Error> {
        let Self { cast, clocks, origin, jobs, names, logs, pairs } = self;
        let Process { job, host, .. } = cast.processes[process];
        let (job, log) = (&jobs[job as usize], logs.entry(process).or_default());
        if let Event::Enter { lapse, .. } | Event::Leave { lapse } = event {
            log.shown = log.shown.saturating_add(lapse);
            log.time = clocks.translate(host, log.shown).saturating_sub(*origin).max(log.time + 1);
        }
        let moment = Moment { process, thread: log.thread, time: log.time };
        match event {
            Event::Thread(thread) => log.thread = thread,
            Event::Name { number, family, text } => {
                let name = names.entry(text.into()).or_insert_with(|| {
                    cast.names.push((text.into(), family));
                    cast.names.len() - 1
                });
                log.names.insert(number, *name);
            }
            Event::Communicator(comm) => {
                let (leader, members) = (member(job, comm.leader)?, comm.members as usize);
                let venue = Venue { context: comm.context, leader, members };
                log.slots
                    .insert(comm.slot, Known { venue, rank: comm.rank, name: comm.name.into() });
            }
            Event::Delayed(time) => observer.see(cast, &Step::Delay(time)),
            Event::Mark(number) => observer.see(cast, &Step::Mark(moment, number)),
            Event::Enter { name, .. } => {
                let name = *log.names.get(&name).ok_or(Error::Damaged("a call has no name"))?;
                let depth =
                    log.open.iter().filter(|open| open.call.start.thread == log.thread).count();
                if depth == MAX_DEPTH {
                    log.leave(log.time, pairs, &mut |step| observer.see(cast, &step))?;
                }
                let (start, nested) = (moment, depth > 0);
                let call = Call {
                    name,
                    start,
                    end: 0,
                    returned: false,
                    nested,
                    bytes: None,
                    communicator: None,
                };
                log.open.push(Open { call, deeds: Vec::new() });
            }
            Event::Leave { .. } => {
                log.leave(log.time, pairs, &mut |step| observer.see(cast, &step))?
            }
            detail => log.add_detail(detail, process, job)?,
        }
        Ok(())
    }
}

impl Log {
    fn innermost(&self) -> Result<usize, Error> {
        let found = self.open.iter().rposition(|open| open.call.start.thread == self.thread);
        found.ok_or(Error::Damaged("an event is outside any call"))
    }

    fn leave(
        &mut self,
        time: u64,
        pairs: &mut Pairs,
        tell: &mut dyn FnMut(Step),
    ) -> Result<(), Error> {
        let mut open = self.open.remove(self.innermost()?);
        open.call.returned = true;
        pairs.close(open, time, tell);
        Ok(())
    }

    fn add_detail(
        &mut self,
        event: Event,
        process: usize,
        job: &Range<usize>,
    ) -> Result<(), Error> {
        let innermost = self.innermost()?;
        let Open { call, deeds } = &mut self.open[innermost];
        let known = |slot| self.slots.get(&slot).ok_or(Error::Damaged("a communicator is unknown"));
        let mut count = |bytes| call.bytes = Some(call.bytes.unwrap_or(0).saturating_add(bytes));
        match event {
            Event::Send(crate::Send { slot, to, tag, bytes }) => {
                let Known { venue, rank, name } = known(slot)?;
                let envelope =
                    Envelope { to: member(job, to)?, context: venue.context, source: *rank, tag };
                deeds.push(Deed::Send { envelope, bytes, communicator: name.clone() });
                count(bytes);
            }
            Event::Receive(crate::Receive { context, source, tag, bytes, order, age }) => {
                let envelope = Envelope { to: process, context, source, tag };
                deeds.push(Deed::Receive {
                    envelope,
                    order,
                    posted: self.time.saturating_sub(age),
                });
                count(bytes);
            }
            Event::Access { target, fetches, bytes } => {
                let target = member(job, target)?;
                let (from, to) = if fetches { (target, process) } else { (process, target) };
                deeds.push(Deed::Access { from, to, bytes });
                count(bytes);
            }
            Event::Bytes(bytes) => count(bytes),
            Event::Meet(slot) => {
                let Known { venue, name, .. } = known(slot)?;
                deeds.push(Deed::Meet(*venue));
                call.communicator = Some(name.clone());
            }
            Event::Failed => {
                // The other members count a collective that fails here.
                deeds.retain(|deed| matches!(deed, Deed::Meet(_)));
                call.bytes = None;
            }
            _ => unreachable!("the other events belong to no call"),
        }
        Ok(())
    }
}

impl Pairs {
    fn close(&mut self, Open { mut call, deeds }: Open, end: u64, tell: &mut dyn FnMut(Step)) {
        call.end = end;
        tell(Step::Call(&call));
        if deeds.is_empty() {
            return;
        }
        let stay = Rc::new(Stay::new(call.name, call.start, end));
        for deed in deeds {
            let call = stay.clone();
            match deed {
                Deed::Send { envelope, bytes, communicator } => {
                    self.messages.send(envelope, Sent { call, bytes, communicator }, tell)
                }
                Deed::Receive { envelope, order, posted } => {
                    self.messages.receive(envelope, order, Received { call, posted }, tell)
                }
                Deed::Access { from, to, bytes } => tell(Step::Access { from, to, bytes }),
                Deed::Meet(venue) => self.meetings.attend(venue, call, tell),
            }
        }
    }
}
