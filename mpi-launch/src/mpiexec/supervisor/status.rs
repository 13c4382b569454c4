//! Asks all ranks what they are doing, for `--status` and at the time limit.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mpi_pmi::{Stage, View};

use super::diagnosis::{Detail, explain_with};
use super::ending::Cause;
use super::jobs::{Job, of_job};
use super::{Supervisor, TIMED_OUT};
use crate::control::Caller;
use crate::message::{Order, Peer};

/// How long after the last answer the other ranks count as silent.
const PATIENCE: Duration = Duration::from_secs(3);

/// A round of questions, and those who wait for its outcome.
pub struct Inquiry {
    views: BTreeMap<u32, BTreeMap<u32, View>>,
    callers: Vec<Caller>,
    ends_the_job: bool,
    pub deadline: Instant,
}

impl Supervisor {
    fn inquire(&mut self) -> &mut Inquiry {
        self.inquiry.get_or_insert_with(|| {
            self.sites.broadcast(|| Order::Inquire);
            let deadline = Instant::now() + PATIENCE;
            Inquiry { views: BTreeMap::new(), callers: Vec::new(), ends_the_job: false, deadline }
        })
    }

    pub(super) fn show_status(&mut self, caller: Caller) {
        self.inquire().callers.push(caller);
    }

    pub(super) fn time_out(&mut self) {
        self.inquire().ends_the_job = true;
    }

    pub(super) fn take_status(&mut self, peer: Peer, view: View) {
        if let Some(inquiry) = &mut self.inquiry
            && inquiry.views.entry(peer.job).or_default().insert(peer.rank, view).is_none()
        {
            inquiry.deadline = Instant::now() + PATIENCE;
        }
    }

    /// Reports, once every rank that can answer has done so.
    pub(super) fn conclude_inquiry(&mut self, now: Instant) {
        let is_complete = |inquiry: &mut Inquiry| {
            let has_answered =
                |id, rank| inquiry.views.get(id).is_some_and(|it| it.contains_key(&rank));
            now >= inquiry.deadline
                || self.jobs.iter().all(|(id, job)| {
                    (0..job.sites.len() as u32)
                        .all(|rank| has_answered(id, rank) || excuse(job, rank).is_some())
                })
        };
        let Some(mut inquiry) = self.inquiry.take_if(is_complete) else { return };
        let mut text = String::new();
        for (&id, job) in &self.jobs {
            let views = inquiry.views.remove(&id).unwrap_or_default();
            let others = (0..).zip(&job.sites).filter(|(rank, _)| !views.contains_key(rank));
            let others = others.map(|(rank, &site)| {
                let silent = || {
                    format!("no answer from {}: stopped, or in a debugger?", self.sites.name(site))
                };
                (rank, excuse(job, rank).map_or_else(silent, str::to_owned))
            });
            let (size, lines) =
                (job.sites.len(), explain_with(&views, others.collect(), Detail::Queues));
            let ranks = if size == 1 { "rank" } else { "ranks" };
            text += &format!("status of the {size} {ranks}{}{lines}\n", of_job(id));
        }
        inquiry.callers.into_iter().for_each(|caller| self.control.answer(caller, Ok(&text)));
        if inquiry.ends_the_job {
            let seconds = self.request.timeout.unwrap_or_default().as_secs_f64();
            let why = format!("the job has reached its time limit of {seconds} s\n{text}");
            self.fail(Cause::Outside, TIMED_OUT, why.trim_end());
        }
    }
}

/// Why a rank has nothing to say.
fn excuse(job: &Job, rank: u32) -> Option<&'static str> {
    match job.server.stage(rank) {
        _ if job.exited.contains(&rank) => Some("has exited"),
        Stage::Silent => Some("has not called MPI_Init"),
        Stage::Finalized => Some("has finished MPI_Finalize"),
        Stage::Joined => None,
    }
}
