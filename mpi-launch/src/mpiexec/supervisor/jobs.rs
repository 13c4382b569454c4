//! Starting jobs, answering their ranks and judging how they end.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{IsTerminal, stdin};
use std::time::Instant;

use anyhow::{Result, ensure};
use mpi_pmi::{Client, Event, Mapping, Server, Spawn, Stage};
use nix::sys::signal::Signal;

use super::Supervisor;
use super::ending::Cause;
use super::input::Forwarder;
use super::placement::place;
use super::sites::HERE;
use super::stalls::Watch;
use crate::host::{Binding, Policy};
use crate::message::{Exit, Input, Order, Peer, Refusal, Report, Start};
use crate::request::Section;

pub struct Job {
    pub server: Server,
    /// The site of each rank.
    pub sites: Vec<usize>,
    pub exited: BTreeSet<u32>,
    /// The sites that have yet to answer the order to start.
    starting: BTreeSet<usize>,
    /// For each site that has any, how many ranks have not ended.
    running: BTreeMap<usize, u32>,
    /// The rank that waits to hear whether this job has started.
    spawner: Option<Peer>,
    /// Whether it is a spawned job that could not start, and whose ranks no longer matter.
    abandoned: bool,
    joined: bool,
    /// A rank that ended without ever joining, which is a failure if any other joins.
    absent: Option<u32>,
    pub stalls: Watch,
}

impl Job {
    fn new(server: Server, sites: Vec<usize>, spawner: Option<Peer>) -> Self {
        let mut running = BTreeMap::new();
        sites.iter().for_each(|&site| *running.entry(site).or_default() += 1);
        let starting = running.keys().copied().collect();
        Self {
            stalls: Watch::new(sites.len(), Instant::now()),
            server,
            sites,
            exited: BTreeSet::new(),
            starting,
            running,
            spawner,
            abandoned: false,
            joined: false,
            absent: None,
        }
    }

    fn count_ended(&mut self, site: usize, ranks: u32) {
        if let Some(running) = self.running.get_mut(&site) {
            *running = running.saturating_sub(ranks);
            if *running == 0 {
                self.running.remove(&site);
            }
        }
    }

    pub fn has_finalized(&self) -> bool {
        (0..self.sites.len() as u32).any(|rank| self.server.stage(rank) == Stage::Finalized)
    }

    pub fn is_over(&self) -> bool {
        self.running.is_empty() && self.starting.is_empty()
    }
}

/// "rank 3", or "ranks 0-3, 8".
pub(super) fn name_ranks(ranks: &[u32]) -> String {
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs: Vec<_> = ranks.chunk_by(|a, b| a + 1 == *b).map(run).collect();
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, runs.join(", "))
}

impl Supervisor {
    fn add_job(
        &mut self,
        programs: Vec<u32>,
        sites: Vec<usize>,
        spawn: Option<(Peer, Vec<(String, String)>)>,
    ) -> Result<u32> {
        let (spawner, preset) = spawn.unzip();
        let server = Server::new(mpi_pmi::Job {
            name: Client::new_job_name()?,
            mapping: Mapping::new(&sites),
            programs,
            universe_size: self.request.universe_size,
            preset,
        })?;
        let id = self.next_job;
        self.next_job += 1;
        self.family = None;
        self.jobs.insert(id, Job::new(server, sites, spawner));
        Ok(id)
    }

    /// Makes the rank that started this process the only one of job 0.
    pub(super) fn adopt_parent(&mut self) -> Result<()> {
        let id = self.add_job(vec![1], vec![HERE], None)?;
        self.job(id).starting.clear();
        Ok(())
    }

    pub(super) fn job(&mut self, id: u32) -> &mut Job {
        self.jobs.get_mut(&id).expect("a job is kept until it is over")
    }

    pub(super) fn start_job(
        &mut self,
        sections: &[Section],
        spawn: Option<(Peer, Vec<(String, String)>)>,
    ) -> Result<()> {
        let placed =
            place(sections, &mut self.dealer, self.request.spread, |host| self.sites.find(host))?;
        let (sites, first) = (placed.concat(), spawn.is_none());
        let size = sites.len() as u32;
        let mut input = None;
        if let Some(rank) = self.request.reader.filter(|_| first) {
            ensure!(rank < size, "-stdin: the job has no rank {rank}");
            let site = sites[rank as usize];
            // A checkpoint can hold a place in a file, and a pipe of ours can be replaced.
            let is_file = || std::fs::metadata("/dev/stdin").is_ok_and(|status| status.is_file());
            let forwarded =
                site != HERE || stdin().is_terminal() || self.checkpoints.is_some() && !is_file();
            self.input = forwarded.then(|| Forwarder::new(site)).transpose()?;
            input = Some((rank, if forwarded { Input::Forwarded } else { Input::Inherited }));
        }
        let job =
            self.add_job(placed.iter().map(|sites| sites.len() as u32).collect(), sites, spawn)?;
        self.record_job(job, sections);
        // The cores are the first job's; ranks that join later float.
        let binding = if first {
            self.request.binding
        } else {
            Binding { policy: Policy::None, ..Binding::default() }
        };
        let mut starts = BTreeMap::new();
        let mut ranks = 0..;
        for (appnum, (section, sites)) in (0..).zip(sections.iter().zip(placed)) {
            let description = self.job(job).server.job().description(appnum);
            let mut by_site = BTreeMap::<usize, Vec<u32>>::new();
            sites
                .into_iter()
                .for_each(|site| by_site.entry(site).or_default().extend(ranks.next()));
            for (site, ranks) in by_site {
                let start = starts.entry(site).or_insert(Start {
                    job,
                    size,
                    launches: Vec::new(),
                    binding,
                    input,
                    checkpoints: None,
                });
                start.launches.push(self.origin.launch(
                    section,
                    description.clone(),
                    ranks,
                    site != HERE,
                ));
            }
        }
        if let Some(checkpoints) = self.checkpoints.as_mut().filter(|_| first) {
            checkpoints.arrange(&self.request, &mut starts);
        }
        // This host last, since the others take longer.
        starts
            .into_iter()
            .rev()
            .for_each(|(site, start)| self.sites.send(site, Order::Start(start)));
        Ok(())
    }

    fn spawn(&mut self, spawner: Peer, spawn: Spawn) -> Result<()> {
        ensure!(!self.ending.has_begun(), "the job is ending");
        let sections =
            spawn.programs.into_iter().map(Section::try_from).collect::<Result<Vec<_>>>()?;
        self.start_job(&sections, Some((spawner, spawn.preset)))
    }

    pub(super) fn hear(&mut self, site: usize, report: Report) {
        match report {
            Report::Started { job, refusal, unstarted } => {
                self.job(job).count_ended(site, unstarted);
                self.started(job, site, refusal);
            }
            Report::Pmi(peer, bytes) => self.converse(peer, &bytes),
            Report::Output(peer, stream, bytes) => {
                if bytes.is_empty() {
                    self.open_streams.remove(&(peer, stream));
                }
                self.output.push(peer, stream, &bytes);
            }
            Report::Checkpoint(outcome) => self.hear_of_checkpoint(site, outcome),
            Report::Process(peer, pid, program) => self.enrol(site, peer, pid, &program),
            Report::Events(Peer { job, rank }, bytes) => {
                self.record(&mpi_trace::Block::Events { job, rank, bytes: &bytes })
            }
            Report::Clock(asked, shown) => self.take_reading(site, asked, shown),
            Report::Notice(text) => self.output.say(&text),
            Report::InputTaken => self.input.iter_mut().for_each(|input| input.wanted = true),
            Report::Exited { peer, exit, open } => {
                self.open_streams.extend(open.into_iter().map(|stream| (peer, stream)));
                self.exited(peer, exit);
            }
        }
    }

    fn started(&mut self, id: u32, site: usize, refusal: Option<Refusal>) {
        let job = self.job(id);
        job.starting.remove(&site);
        let Some(Refusal { mut why, status }) = refusal else {
            if let Some(spawner) = job.spawner.take_if(|_| job.starting.is_empty()) {
                self.reply(spawner, Server::spawn_reply(Ok(())));
            }
            return;
        };
        if site != HERE {
            why = format!("on {}: {why}", self.sites.name(site));
        }
        if id == 0 {
            return self.fail(Cause::Crash, status, &why);
        }
        self.job(id).abandoned = true;
        self.sites.broadcast(|| Order::Signal(Some(id), Signal::SIGKILL as i32));
        if let Some(spawner) = self.job(id).spawner.take() {
            self.reply(spawner, Server::spawn_reply(Err(&why)));
        }
    }

    fn reply(&mut self, peer: Peer, reply: String) {
        match (&self.parent, self.jobs.get(&peer.job)) {
            (Some(parent), _) if peer.job == 0 => parent.reply(&reply),
            (_, Some(job)) => {
                self.sites.send(job.sites[peer.rank as usize], Order::Pmi(peer, reply))
            }
            (_, None) => {}
        }
    }

    pub(super) fn converse(&mut self, from: Peer, bytes: &[u8]) {
        let job = self.job(from.job);
        if job.abandoned {
            return;
        }
        for (rank, event) in job.server.receive(from.rank, bytes) {
            let peer = Peer { rank, ..from };
            match event {
                Event::Reply(reply) => self.reply(peer, reply),
                Event::Abort(code) => {
                    self.blame(
                        peer,
                        Cause::Surrender,
                        Client::exit_status(code),
                        &format!("aborted the job with code {code}"),
                    );
                }
                Event::Spawn(spawn) => {
                    if let Err(error) = self.spawn(peer, spawn) {
                        self.reply(peer, Server::spawn_reply(Err(&format!("{error:#}"))));
                    }
                }
                Event::Name(request) => {
                    let outcome = self.names.serve(&request);
                    self.reply(peer, request.reply(&outcome));
                }
                Event::Stall(stall) => {
                    let reply = self.take_stall(peer, stall);
                    self.reply(peer, reply);
                }
                Event::View(view) => self.take_view(peer, view),
                Event::Status(view) => self.take_status(peer, view),
                Event::Violation(error) => {
                    self.blame(peer, Cause::Surrender, 1, &format!("made a {error}"))
                }
            }
        }
        let job = self.job(from.job);
        job.joined |= job.server.stage(from.rank) != Stage::Silent;
        self.check_attendance(from.job);
    }

    fn check_attendance(&mut self, id: u32) {
        if let &mut Job { joined: true, absent: Some(rank), .. } = self.job(id) {
            let what = "exited without calling MPI_Init, which other ranks have called";
            self.blame(Peer { job: id, rank }, Cause::Surrender, 1, what);
        }
    }

    pub(super) fn exited(&mut self, peer: Peer, exit: Exit) {
        let job = self.job(peer.job);
        job.count_ended(job.sites[peer.rank as usize], 1);
        job.exited.insert(peer.rank);
        match (exit, job.server.stage(peer.rank)) {
            _ if job.abandoned => {}
            (Exit::Status(status), Stage::Finalized) => self.ending.note(status),
            (Exit::Status(0), Stage::Silent) => {
                job.absent.get_or_insert(peer.rank);
                self.check_attendance(peer.job);
            }
            (Exit::Status(0), Stage::Joined) => {
                self.blame(peer, Cause::Surrender, 1, "exited without calling MPI_Finalize")
            }
            (Exit::Status(status), stage) => {
                let when = if stage == Stage::Joined { " before calling MPI_Finalize" } else { "" };
                self.blame(
                    peer,
                    Cause::Surrender,
                    status,
                    &format!("exited with status {status}{when}"),
                );
            }
            (Exit::Signal(number), stage) => {
                let name =
                    Signal::try_from(number).map_or(String::new(), |signal| format!(" ({signal})"));
                let (status, what) =
                    (128 + number as u8, format!("was killed by signal {number}{name}"));
                if stage != Stage::Finalized {
                    self.blame(peer, Cause::Crash, status, &what);
                } else if !self.ending.has_begun() {
                    // The others may be writing their results.
                    self.ending.note(status);
                    self.output.say(&format!("{} {what} after MPI_Finalize", self.describe(peer)));
                }
            }
        }
    }

    pub(super) fn lost(&mut self, site: usize, why: &str) {
        for id in self.jobs.keys().copied().collect::<Vec<_>>() {
            let job = self.job(id);
            let running = job.running.remove(&site).is_some();
            let starting = job.starting.contains(&site);
            if running || starting {
                self.sites.cut(site);
            }
            let job = self.job(id);
            if starting {
                self.started(id, site, Some(Refusal { why: why.to_owned(), status: 1 }));
            } else if running && !job.abandoned {
                let ranks: Vec<u32> = (0..)
                    .zip(&job.sites)
                    .filter(|entry| *entry.1 == site)
                    .map(|entry| entry.0)
                    .collect();
                let text = format!(
                    "lost host {} with {}{}: {why}",
                    self.sites.name(site),
                    name_ranks(&ranks),
                    of_job(id)
                );
                self.fail(Cause::Crash, 1, &text);
            }
        }
    }

    fn describe(&self, Peer { job, rank }: Peer) -> String {
        format!(
            "rank {rank}{} on {}",
            of_job(job),
            self.sites.name(self.jobs[&job].sites[rank as usize])
        )
    }

    fn blame(&mut self, peer: Peer, cause: Cause, status: u8, what: &str) {
        self.fail(cause, status, &format!("{} {what}", self.describe(peer)));
    }
}

pub(super) fn of_job(id: u32) -> String {
    if id == 0 { String::new() } else { format!(" of spawned job {id}") }
}
