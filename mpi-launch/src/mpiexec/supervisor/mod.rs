//! The event loop of the `mpiexec` that the user started.

mod checkpoints;
mod debugger;
mod diagnosis;
mod ending;
mod exits;
mod input;
mod jobs;
mod output;
mod parent;
mod placement;
mod recipe;
mod reports;
mod restart;
mod sites;
mod stalls;
mod status;
mod tracing;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, IsTerminal, stdin};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mpi_pmi::NameStore;
use nix::sys::signal::{Signal, raise};

use self::checkpoints::Checkpoints;
use self::debugger::Roster;
use self::ending::{Cause, Ending, Step};
use self::input::Forwarder;
use self::jobs::Job;
use self::output::Output;
use self::parent::Parent;
use self::placement::Dealer;
use self::recipe::Origin;
use self::sites::{News, Sites};
use self::status::Inquiry;
use self::tracing::Collector;
use crate::control::Control;
use crate::message::{Exit, Order, Peer, Stream};
use crate::poller::Poller;
use crate::request::{Mode, Request};
use crate::signals::{FATAL, Happening, Signals, die_of};

/// The exit status after a timeout, as with `timeout`.
const TIMED_OUT: u8 = 124;
/// How long to wait, after the last rank, for output from what ranks left running, and then for
/// `ssh` or `srun` to follow its agent.
const LINGER: Duration = Duration::from_secs(2);

const PARENT: Peer = Peer { job: 0, rank: 0 };

struct Supervisor {
    request: Request,
    origin: Origin,
    dealer: Dealer,
    sites: Sites,
    jobs: BTreeMap<u32, Job>,
    next_job: u32,
    /// Watches the ranks of all jobs together, once some have been spawned.
    family: Option<stalls::Watch>,
    parent: Option<Parent>,
    names: NameStore,
    input: Option<Forwarder>,
    output: Output,
    throttled: bool,
    /// Streams that outlive their ranks.
    open_streams: BTreeSet<(Peer, Stream)>,
    checkpoints: Option<Checkpoints>,
    collector: Collector,
    roster: Roster,
    ending: Ending,
    /// Whether we have stopped waiting for ranks, and for whoever reads our output.
    abandoned: bool,
    time_limit: Option<Instant>,
    control: Control,
    inquiry: Option<Inquiry>,
    signals: Signals,
    poller: Poller,
}

/// Runs the job, and returns the exit status.
pub fn run(mut request: Request) -> Result<u8> {
    let mut sections = std::mem::take(&mut request.sections);
    let checkpoints = Checkpoints::open(&mut request, &mut sections)?;
    if let Some(first) = sections.first().filter(|_| request.hosts.is_empty()) {
        request.hosts.clone_from(&first.hosts);
    }
    let prompter =
        request.reader.filter(|_| stdin().is_terminal()).map(|rank| Peer { job: 0, rank });
    let mut supervisor = Supervisor {
        collector: Collector::new(&request.tracing)?,
        roster: Roster::new(&mut request),
        origin: Origin::new(&request).context("cannot find the current directory")?,
        dealer: Dealer::new(&request.hosts, request.spread),
        sites: Sites::new(&request),
        jobs: BTreeMap::new(),
        next_job: 0,
        family: None,
        parent: (request.mode == Mode::ServeParent).then(Parent::new).transpose()?,
        names: NameStore::default(),
        input: None,
        output: Output::new(request.label, prompter),
        throttled: false,
        open_streams: BTreeSet::new(),
        checkpoints,
        ending: Ending::default(),
        abandoned: false,
        time_limit: request.timeout.map(|timeout| Instant::now() + timeout),
        control: Control::open(),
        inquiry: None,
        signals: Signals::catch()?,
        poller: Poller::default(),
        request,
    };
    match supervisor.parent {
        Some(_) => supervisor.adopt_parent()?,
        None => supervisor.start_job(&sections, None)?,
    }
    supervisor.see_to_the_end()
}

impl Supervisor {
    fn see_to_the_end(mut self) -> Result<u8> {
        self.run_until(None, |this| this.jobs.is_empty())?;
        self.close_checkpoints();
        if !self.ending.has_begun() {
            let deadline = Instant::now() + LINGER;
            self.run_until(Some(deadline), |this| this.open_streams.is_empty())?;
        }
        let success = !self.ending.has_begun();
        (self.names, self.input) = (NameStore::default(), None);
        self.sites.broadcast(|| Order::Finish { success });
        self.output.release();
        self.run_until(None, |this| !this.sites.has_agents())?;
        self.run_until(Some(Instant::now() + LINGER), |this| !this.sites.has_carriers())?;
        self.finish_tracing();
        self.ending.ranks_are_gone(Instant::now());
        self.run_until(None, |this| this.output.is_empty())?;
        let (status, interrupt) = (self.ending.status(), self.ending.interrupt());
        drop(self);
        if interrupt == Some(Signal::SIGINT) {
            die_of(Signal::SIGINT);
        }
        Ok(status)
    }

    fn run_until(&mut self, deadline: Option<Instant>, done: fn(&Self) -> bool) -> Result<()> {
        loop {
            self.settle();
            if done(self)
                || self.abandoned
                || deadline.is_some_and(|deadline| Instant::now() >= deadline)
            {
                return Ok(());
            }
            self.poller.wake_at(deadline);
            self.wait()?;
        }
    }

    /// Acts on all that has happened.
    fn settle(&mut self) {
        self.keep_checkpoints();
        while let Some(news) = Some(self.sites.take_news()).filter(|news| !news.is_empty()) {
            for (site, news) in news {
                match news {
                    News::Report(report) => self.hear(site, report),
                    News::Lost(why) => self.lost(site, &why),
                }
            }
            self.keep_checkpoints();
        }
        self.jobs.retain(|_, job| !job.is_over());
        self.keep_time();
        match self.output.write() {
            Ok(()) => {}
            // Whoever reads has had enough, as `head` does.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.ending.fail(Cause::Outside, 128 + Signal::SIGPIPE as u8, Instant::now());
            }
            Err(error) => {
                self.fail(Cause::Outside, 1, &format!("cannot write the job's output: {error}"))
            }
        }
        if self.throttled != self.output.is_full() {
            self.throttled = !self.throttled;
            self.sites.broadcast(|| Order::Throttle(self.throttled));
        }
    }

    fn keep_time(&mut self) {
        let now = Instant::now();
        if self.time_limit.take_if(|limit| *limit <= now).is_some() {
            self.time_out();
        }
        self.conclude_inquiry(now);
        self.read_clocks();
        while let Some(step) = self.ending.next_step(now) {
            match step {
                Step::Send(signal) => {
                    self.sites.drop_latecomers();
                    self.pass_on(signal);
                    // A stopped rank must run to act on it.
                    self.pass_on(Signal::SIGCONT);
                    // The parent gets the terminal's signals itself.
                    if let Some(parent) =
                        self.parent.as_ref().filter(|_| self.ending.interrupt().is_none())
                    {
                        parent.signal(signal);
                    }
                }
                Step::Abandon => self.abandoned = true,
            }
        }
    }

    fn wait(&mut self) -> Result<()> {
        let poller = &mut self.poller;
        self.signals.watch(poller);
        self.sites.watch(poller);
        self.output.watch(poller);
        self.input.iter().for_each(|input| input.watch(poller));
        self.parent.iter().for_each(|parent| parent.watch(poller));
        self.control.watch(poller);
        poller.wake_at(self.inquiry.as_ref().map(|inquiry| inquiry.deadline));
        poller.wake_at(self.time_limit);
        poller.wake_at(self.collector.next_reading);
        poller.wake_at(self.checkpoints.as_ref().and_then(Checkpoints::deadline));
        poller.wake_at(self.ending.deadline());
        poller.wait().context("cannot wait for the ranks")?;

        self.sites.collect(&self.poller);
        if let Some(input) = &mut self.input
            && let Some(piece) = input.read(&self.poller)
        {
            self.sites.send(input.site, Order::Input(piece));
        }
        match self.parent.as_ref().and_then(|parent| parent.read(&self.poller)) {
            Some(bytes) if bytes.is_empty() => {
                self.parent = None;
                self.exited(PARENT, Exit::Status(0));
            }
            Some(bytes) => self.converse(PARENT, &bytes),
            None => {}
        }
        for (caller, request) in self.control.collect(&self.poller) {
            match request.as_str() {
                "status" => self.show_status(caller),
                _ => self.control.answer(caller, Err("the job's mpiexec is of another version")),
            }
        }
        for happening in self.signals.collect(&self.poller) {
            match happening {
                Happening::Death(pid, exit) => self.sites.bury(pid, exit),
                Happening::Signal(signal) => self.signalled(signal)?,
            }
        }
        Ok(())
    }

    fn signalled(&mut self, signal: Signal) -> Result<()> {
        match signal {
            _ if FATAL.contains(&signal) => {
                self.ending.interrupted(signal, self.request.grace, Instant::now())
            }
            Signal::SIGTSTP => {
                self.pass_on(Signal::SIGSTOP);
                self.sites.expect_silence(true);
                raise(Signal::SIGSTOP)?;
                self.sites.expect_silence(false);
            }
            _ if self.asks_for_checkpoint(signal) => {}
            _ => self.pass_on(signal),
        }
        Ok(())
    }

    fn pass_on(&mut self, signal: Signal) {
        self.sites.broadcast(|| Order::Signal(None, signal as i32));
    }

    fn fail(&mut self, cause: Cause, status: u8, why: &str) {
        if self.ending.fail(cause, status, Instant::now()) {
            self.output.say(why);
            self.warn_debugger(why);
        }
    }
}
