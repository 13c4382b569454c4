//! Starts the job on the command line, and those that its ranks spawn.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{IsTerminal, stdin};
use std::time::Instant;

use anyhow::{Result, ensure};
use mpi_pmi::{Client, Mapping, Server, Spawn, Stage};
use nix::sys::signal::Signal;

use super::Supervisor;
use super::ending::Cause;
use super::input::Forwarder;
use super::placement::place;
use super::sites::HERE;
use super::stalls::Watch;
use crate::host::{Binding, Policy};
use crate::message::{Input, Order, Peer, Refusal, Start};
use crate::request::Section;

pub struct Job {
    pub server: Server,
    /// The site of each rank.
    pub sites: Vec<usize>,
    pub exited: BTreeSet<u32>,
    /// The sites that have yet to answer the order to start.
    pub starting: BTreeSet<usize>,
    /// For each site that has any, how many ranks have not ended.
    pub running: BTreeMap<usize, u32>,
    /// The rank that waits to hear whether this job has started.
    spawner: Option<Peer>,
    /// Whether it is a spawned job that could not start, and whose ranks no longer matter.
    pub abandoned: bool,
    pub joined: bool,
    /// A rank that ended without ever joining, which is a failure if any other joins.
    pub absent: Option<u32>,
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

    pub fn count_ended(&mut self, site: usize, ranks: u32) {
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

pub(super) fn of_job(id: u32) -> String {
    if id == 0 { String::new() } else { format!(" of spawned job {id}") }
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

    pub(super) fn spawn(&mut self, spawner: Peer, spawn: Spawn) -> Result<()> {
        ensure!(!self.ending.has_begun(), "the job is ending");
        let sections =
            spawn.programs.into_iter().map(Section::try_from).collect::<Result<Vec<_>>>()?;
        self.start_job(&sections, Some((spawner, spawn.preset)))
    }

    pub(super) fn started(&mut self, id: u32, site: usize, refusal: Option<Refusal>) {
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
}
