//! Gathers the ranks' events into a trace and a profile.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mpi_trace::{Block, Cast, Profile, Reading, Replay, Step, Writer, now};

use super::Supervisor;
use super::sites::HERE;
use crate::message::Order;
use crate::request::{Section, Tracing};
use crate::traces::{Kind, Page, export, export_path};

/// How often the other hosts' clocks are read.
const READING_INTERVAL: Duration = Duration::from_millis(250);
/// A host's first readings follow each other at once, so that a short job has a good one.
const FIRST_READINGS: u32 = 16;
/// A longer trace would keep the job's allocation waiting for its export.
const MOST_EXPORTED: u64 = 64 << 20;

#[derive(Default)]
pub struct Collector {
    log: Option<(Writer<File>, PathBuf)>,
    profile: Option<(Replay, Profile)>,
    page: Option<Page>,
    /// How many sites the trace names.
    sites: usize,
    readings: BTreeMap<usize, u32>,
    pub next_reading: Option<Instant>,
}

impl Collector {
    pub fn new(tracing: &Tracing) -> Result<Self> {
        tracing.page.iter().try_for_each(|path| Kind::Page.check(path))?;
        let log = tracing.log.clone().map(|path| {
            Kind::Export.check(&export_path(&path))?;
            let file = Kind::Trace.create(&path)?;
            anyhow::Ok((
                Writer::new(file).with_context(|| format!("cannot write {}", path.display()))?,
                path,
            ))
        });
        Ok(Self {
            log: log.transpose()?,
            profile: (tracing.profile || tracing.page.is_some()).then(Default::default),
            page: tracing.page.as_deref().map(Page::create).transpose()?,
            ..Self::default()
        })
    }
}

impl Supervisor {
    /// The job goes on without what has failed, and its status will say so.
    fn complain(&mut self, error: anyhow::Error) {
        self.output.say(&format!("{error:#}"));
        self.ending.note(1);
    }

    pub(super) fn record(&mut self, block: &Block) {
        if let Some((writer, path)) = &mut self.collector.log
            && let Err(error) = writer
                .write(block)
                .with_context(|| format!("the trace stops here: cannot write {}", path.display()))
        {
            self.collector.log = None;
            self.complain(error);
        }
        if let Some((replay, profile)) = &mut self.collector.profile
            && let Err(error) =
                replay.feed(block, profile).context("no profile: cannot follow a rank's log")
        {
            self.collector.profile = None;
            self.complain(error);
        }
    }

    pub(super) fn record_job(&mut self, job: u32, sections: &[Section]) {
        if self.collector.log.is_none() && self.collector.profile.is_none() {
            return;
        }
        let hosts: Vec<_> = self.jobs[&job].sites.iter().map(|site| *site as u32).collect();
        while hosts.iter().any(|site| *site as usize >= self.collector.sites) {
            let name = self.sites.name(self.collector.sites).to_owned();
            self.record(&Block::Host(&name));
            self.collector.sites += 1;
        }
        let commands: Vec<_> =
            sections.iter().map(|section| section.command.join(" ".as_ref())).collect();
        let command = commands.join(" : ".as_ref());
        self.record(&Block::Job { time: now(), command: &command.to_string_lossy(), hosts });
        self.collector.next_reading = (self.collector.sites > 1).then(Instant::now);
    }

    pub(super) fn read_clocks(&mut self) {
        if self.collector.next_reading.is_some_and(|due| due <= Instant::now()) {
            self.collector.next_reading = Some(Instant::now() + READING_INTERVAL);
            (HERE + 1..self.collector.sites)
                .for_each(|site| self.sites.send(site, Order::Clock(now())));
        }
    }

    pub(super) fn take_reading(&mut self, site: usize, asked: u64, shown: u64) {
        self.record(&Block::Clock(Reading { host: site as u32, asked, shown, answered: now() }));
        let count = self.collector.readings.entry(site).or_default();
        if *count < FIRST_READINGS {
            *count += 1;
            self.sites.send(site, Order::Clock(now()));
        }
    }

    pub(super) fn finish_tracing(&mut self) {
        self.record(&Block::End);
        let Collector { log, profile, page, .. } = std::mem::take(&mut self.collector);
        let mut outcomes = Vec::new();
        if let Some((replay, mut profile)) = profile {
            let cast = replay.finish(&mut profile);
            self.output.say(profile.table(&cast).trim_end());
            outcomes.extend(page.map(|page| page.write(&profile, &cast)));
        }
        if let Some((_, path)) = log {
            outcomes.extend(path.metadata().ok().filter(|file| file.is_file()).map(|file| match file.len() {
                ..=MOST_EXPORTED => export(&path, |_: &Cast, _: &Step| {}).map(|(_, line)| line),
                _ => Ok(format!("the trace is over 64 MiB; `mpiexec --read-trace {}` converts it for Perfetto", path.display())),
            }));
        }
        for outcome in outcomes {
            match outcome {
                Ok(line) => self.output.say(&line),
                Err(error) => self.complain(error),
            }
        }
    }
}
