//! Takes all hosts through the phases of a checkpoint or a restart, together.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{PathBuf, absolute};
use std::time::{Instant, UNIX_EPOCH};

use anyhow::Result;
use mpi_pmi::Cue;
use nix::sys::signal::Signal;

use super::Supervisor;
use super::ending::Cause;
use super::restart::{self, Source};
use super::sites::HERE;
use crate::checkpoint::manifest::{Manifest, SavedHost};
use crate::checkpoint::{Outcome, Step, Terms, store};
use crate::message::{Order, Start};
use crate::request::{Request, Section};

/// The exit status of a job that was saved and stopped: `EX_TEMPFAIL`.
const STOPPED: u8 = 75;

/// What the hosts are doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Verifying,
    Cutting,
    Restoring,
    Starting,
    Idle,
    Holding,
    Draining,
    Closing,
    Freezing,
    Dumping,
    Committing,
    Pruning,
    Resuming,
    /// The job is ending.
    Over,
}

pub struct Checkpoints {
    directory: PathBuf,
    /// With their locks: that directory, and the one that the job comes from if it is another.
    claimed: Vec<(PathBuf, File)>,
    source: Option<Source>,
    commands: Vec<Vec<String>>,
    /// The checkpoints whose images the directory's manifest may name, and the next to be taken.
    kept: Vec<u64>,
    number: u64,
    /// The job's sites, in the order of their first ranks.
    sites: Vec<usize>,
    phase: Phase,
    /// The sites that have yet to end the phase.
    awaited: BTreeSet<usize>,
    saved: BTreeMap<usize, SavedHost>,
    failure: Option<String>,
    began: Instant,
    due: Option<Instant>,
    /// Whether a signal has asked to stop after this checkpoint.
    stopping: bool,
}

impl Checkpoints {
    /// Claims the directory, if the user wants checkpoints. For a restart, replaces the sections.
    pub fn open(request: &mut Request, sections: &mut Vec<Section>) -> Result<Option<Self>> {
        let wish = &request.checkpoints;
        let Some(directory) = wish.directory.as_ref().or(wish.restart.as_ref()) else {
            return Ok(None);
        };
        let directory = absolute(directory)?;
        let from = wish.restart.as_deref().map(absolute).transpose()?;
        // A mistyped name must not leave a directory behind.
        from.iter().try_for_each(|from| store::read(from).map(drop))?;
        let in_place = from.as_ref().is_some_and(|from| store::is_same(from, &directory));
        let mut claimed = Vec::new();
        for directory in from.iter().filter(|_| !in_place).chain([&directory]) {
            store::make_private(directory)?;
            claimed.push((directory.clone(), store::lock(directory)?));
        }
        if !in_place {
            store::check_unused(&directory)?;
        }
        let source = from.map(|from| restart::plan(&from, request, sections)).transpose()?;
        let last = source.as_ref().map(|source| &source.manifest);
        Ok(Some(Self {
            directory,
            claimed,
            commands: last
                .map_or_else(|| restart::commands(sections), |last| last.commands.clone()),
            kept: last.filter(|_| in_place).map(|last| last.number).into_iter().collect(),
            number: last.map_or(1, |last| last.number.saturating_add(1)),
            sites: Vec::new(),
            phase: if source.is_some() { Phase::Verifying } else { Phase::Starting },
            awaited: BTreeSet::new(),
            saved: BTreeMap::new(),
            failure: None,
            began: Instant::now(),
            due: None,
            stopping: false,
            source,
        }))
    }

    /// Adds the terms to the first job's orders.
    pub fn arrange(&mut self, request: &Request, starts: &mut BTreeMap<usize, Start>) {
        let mut starts: Vec<_> = starts.iter_mut().collect();
        starts.sort_by_key(|(_, start)| start.launches[0].ranks[0]);
        for (index, (&site, start)) in starts.into_iter().enumerate() {
            let source = self.source.as_ref();
            let source =
                source.map(|from| (from.folder.clone(), from.manifest.hosts[index].clone()));
            let (criu, directory) = (request.checkpoints.criu(), self.directory.clone());
            start.checkpoints = Some(Terms { criu, directory, source }.into());
            self.sites.push(site);
            self.awaited.insert(site);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.due.filter(|_| self.phase == Phase::Idle)
    }

    fn manifest(&self) -> Manifest {
        let hosts = self.sites.iter().map(|site| self.saved[site].clone()).collect();
        Manifest::new(self.number, self.commands.clone(), hosts)
    }
}

impl Supervisor {
    fn checkpoints(&mut self) -> &mut Checkpoints {
        self.checkpoints.as_mut().expect("the job has checkpoints")
    }

    /// Takes a signal as a request for a checkpoint, if it is one.
    pub(super) fn asks_for_checkpoint(&mut self, signal: Signal) -> bool {
        let (Some(state), Signal::SIGUSR1 | Signal::SIGUSR2) = (&mut self.checkpoints, signal)
        else {
            return false;
        };
        state.stopping |= signal == Signal::SIGUSR2;
        if !(Phase::Holding..=Phase::Pruning).contains(&state.phase) {
            state.due = Some(Instant::now());
        }
        if state.phase == Phase::Starting {
            self.output.say("the checkpoint will be saved once every rank has called MPI_Init");
        }
        true
    }

    /// Begins a checkpoint that is due, or gives up when the job ends.
    pub(super) fn keep_checkpoints(&mut self) {
        let Some(state) = &mut self.checkpoints else { return };
        let is_due = state.deadline().is_some_and(|due| due <= Instant::now());
        let is_ending = self.ending.has_begun()
            || (is_due || state.phase == Phase::Holding)
                && self.jobs.get(&0).is_none_or(|job| job.has_finalized());
        match state.phase {
            Phase::Over => {}
            Phase::Verifying | Phase::Cutting if is_ending => self.enter(Phase::Over, Step::Cancel),
            Phase::Holding if is_ending => self.enter(Phase::Over, Cue::Release.into()),
            _ if is_ending => state.phase = Phase::Over,
            _ if is_due => {
                (state.began, state.due) = (Instant::now(), None);
                self.enter(Phase::Holding, Cue::Hold.into());
            }
            _ => {}
        }
    }

    /// Once the ranks are gone: guards the results of a job that has run to its end from a restart.
    pub(super) fn close_checkpoints(&mut self) {
        let has_finished = !self.ending.has_begun() || self.ending.status() == 0;
        let Some(state) = self.checkpoints.as_ref().filter(|_| has_finished) else { return };
        for (directory, _) in &state.claimed {
            if let Err(error) = store::mark_finished(directory) {
                self.output.say(&format!(
                    "cannot note that the job has finished, so remove {} before a restart cuts \
                     its results back: {error:#}",
                    directory.display()
                ));
            }
        }
    }

    fn enter(&mut self, phase: Phase, step: Step) {
        let state = self.checkpoints();
        // The manifest goes where the next `mpiexec` will look for it, even if no rank is here.
        let sites = if phase == Phase::Committing { &[HERE] } else { &state.sites[..] };
        state.awaited = sites.iter().copied().collect();
        state.phase = phase;
        for site in state.awaited.clone() {
            self.sites.send(site, Order::Checkpoint(step.clone()));
        }
    }

    pub(super) fn hear_of_checkpoint(&mut self, site: usize, outcome: Outcome) {
        let name = self.sites.name(site).to_owned();
        let is_ending = self.ending.has_begun();
        let state = self.checkpoints();
        match outcome {
            Outcome::Ready | Outcome::Done | Outcome::SetAside(_) => {}
            Outcome::Saved(saved) => drop(state.saved.insert(site, SavedHost { name, ..saved })),
            Outcome::Failed(why) => {
                let why = if site == HERE { why } else { format!("on {name}: {why}") };
                if state.phase <= Phase::Restoring {
                    return self.fail(Cause::Crash, 1, &format!("cannot restart: {why}"));
                }
                state.failure.get_or_insert(why);
            }
        }
        if state.awaited.remove(&site) && state.awaited.is_empty() && !is_ending {
            self.advance();
        }
    }

    fn advance(&mut self) {
        let interval = self.request.checkpoints.interval;
        let state = self.checkpoints();
        let (directory, number) = (state.directory.clone(), state.number);
        let (phase, step) = match (state.phase, state.failure.is_some()) {
            (Phase::Verifying, _) => {
                let mark = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
                (Phase::Cutting, Step::Cut(mark as u64))
            }
            (Phase::Cutting, _) => (Phase::Restoring, Step::Restore),
            (Phase::Restoring, _) => (Phase::Resuming, Step::Resume),
            (Phase::Holding, true) => return self.conclude(Cue::Release.into()),
            (Phase::Holding, false) => (Phase::Draining, Cue::Drain.into()),
            (Phase::Draining, _) => (Phase::Closing, Cue::Close.into()),
            (Phase::Closing, _) => (Phase::Freezing, Step::Freeze),
            (Phase::Freezing, false) => {
                (Phase::Dumping, Step::Dump(store::folder(&directory, number)))
            }
            (Phase::Dumping, false) => {
                (Phase::Committing, Step::Commit(directory, state.manifest()))
            }
            (Phase::Freezing | Phase::Dumping, true) => {
                (Phase::Pruning, Step::Prune(directory, state.kept.clone()))
            }
            (Phase::Committing, failed) => {
                // A failure may have come before the renaming or after it.
                state.kept.retain(|_| failed);
                state.kept.push(number);
                state.number += 1;
                (Phase::Pruning, Step::Prune(directory, state.kept.clone()))
            }
            (Phase::Pruning, _) => return self.conclude(Step::Resume),
            (Phase::Starting | Phase::Resuming, _) => {
                state.due = state.due.or(interval.map(|interval| Instant::now() + interval));
                state.phase = Phase::Idle;
                return;
            }
            (Phase::Idle | Phase::Over, _) => return,
        };
        self.enter(phase, step);
    }

    /// Says how the checkpoint has turned out, and stops the job or lets it go on with `step`.
    fn conclude(&mut self, step: Step) {
        let always_stops = self.request.checkpoints.stop;
        let state = self.checkpoints();
        let stops = std::mem::take(&mut state.stopping) || always_stops;
        let hosts = std::mem::take(&mut state.saved);
        let bytes: u64 = hosts.values().flat_map(|host| &host.ranks).map(|rank| rank.bytes).sum();
        let saved = format!(
            "saved checkpoint {} in {} ({:.1} MB, {:.2} s)",
            state.number - 1,
            state.directory.display(),
            bytes as f64 / 1e6,
            state.began.elapsed().as_secs_f64()
        );
        match state.failure.take() {
            Some(why) => {
                self.output.say(&format!("the job goes on without a new checkpoint: {why}"))
            }
            None if stops => {
                self.fail(Cause::Outside, STOPPED, &format!("{saved}, and stopped the job"));
                return self.pass_on(Signal::SIGKILL);
            }
            None => self.output.say(&saved),
        }
        self.enter(Phase::Resuming, step);
    }
}
