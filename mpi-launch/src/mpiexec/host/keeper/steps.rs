//! Carries out on this host the steps that the supervisor orders.

use anyhow::Result;
use mpi_pmi::{Answer, Cue};
use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::{Errand, Keeper, criu, tree};
use crate::checkpoint::tails::{self, Tail};
use crate::checkpoint::{Outcome, Step, Terms, store};
use crate::host::Host;
use crate::message::{Exit, Peer, Refusal, Report, Start};

impl Host {
    /// Starts ranks that can be saved, or checks the images of those that have been.
    pub(in crate::host) fn start_kept(&mut self, mut start: Start, terms: Terms) {
        let made =
            self.raise_file_limit().map_err(Into::into).and_then(|_| Keeper::new(terms, &start));
        let keeper = match made {
            Ok(keeper) => self.keeper.insert(keeper),
            Err(error) => return self.refuse(&start, format!("{error:#}")),
        };
        let Some((folder, saved)) = keeper.source.clone() else { return self.start(&start) };
        for launch in &mut start.launches {
            launch.candidates = vec![keeper.criu.0.clone()];
            (launch.redirect, launch.layer) = (false, None);
        }
        keeper.deferred = Some(start);
        let errand = Errand::start(|| keeper.verify(&folder, &saved).map(|()| Outcome::Ready));
        let sent = errand.map(|errand| self.errand = Some(errand));
        self.report_failure(sent);
    }

    fn refuse(&mut self, start: &Start, why: String) {
        let unstarted = start.launches.iter().map(|launch| launch.ranks.len() as u32).sum();
        let refusal = Some(Refusal { why, status: 1 });
        self.reports.push(Report::Started { job: start.job, refusal, unstarted });
    }

    fn report_failure(&mut self, result: Result<()>) {
        let failure = result.err().map(|error| Outcome::Failed(format!("{error:#}")));
        self.reports.extend(failure.map(Report::Checkpoint));
    }

    pub(in crate::host) fn take_step(&mut self, step: Step) {
        let result = self.try_step(step);
        self.report_failure(result);
    }

    fn try_step(&mut self, step: Step) -> Result<()> {
        let done = |result: Result<()>| result.map(|()| Outcome::Done);
        let mut send = |work: &dyn Fn() -> Result<Outcome>| {
            Errand::start(work).map(|errand| self.errand = Some(errand))
        };
        match (step, &mut self.keeper) {
            (Step::Commit(directory, manifest), _) => {
                send(&|| done(store::commit(&directory, &manifest)))?
            }
            (_, None) => {}
            (Step::Cue(line), Some(keeper)) => keeper.cue(|_| line.clone()),
            (Step::Freeze, Some(keeper)) => send(&|| done(keeper.freeze()))?,
            (Step::Dump(folder), Some(keeper)) => {
                send(&|| keeper.dump(&folder).map(Outcome::Saved))?
            }
            (Step::Prune(directory, kept), _) => send(&|| {
                store::prune(&directory, &kept);
                Ok(Outcome::Done)
            })?,
            (Step::Resume, Some(keeper)) => {
                self.reports.extend(keeper.tails.drain(..).map(Tail::discard).map(Report::Notice));
                keeper.pids().for_each(tree::thaw);
                match keeper.source.take() {
                    Some(_) => {
                        keeper.cue(|ward| Cue::Restart(ward.announcement.clone()).to_string())
                    }
                    None => keeper.cue(|_| Cue::Resume.to_string()),
                }
            }
            (Step::Cut(mark), Some(keeper)) => {
                let Some((_, saved)) = &keeper.source else { return Ok(()) };
                send(&|| tails::set_aside(&saved.outputs, mark).map(Outcome::SetAside))?
            }
            (Step::Restore, Some(keeper)) => {
                keeper.deferred.take().into_iter().for_each(|start| self.start(&start));
            }
            (Step::Cancel, Some(keeper)) => {
                let start = keeper.deferred.take();
                start.into_iter().for_each(|start| self.refuse(&start, "the job is ending".into()));
            }
        }
        Ok(())
    }

    /// Notes that a child has ended. Says whether that is all, since it was no rank.
    pub(in crate::host) fn bury_kept(&mut self, pid: Pid, exit: Exit) -> bool {
        if let Some(errand) = self.errand.take_if(|errand| errand.pid == pid) {
            let outcome = match (errand.outcome(exit), &mut self.keeper) {
                (Outcome::SetAside(tails), Some(keeper)) => keeper.cut(tails),
                (outcome, _) => outcome,
            };
            self.reports.push(Report::Checkpoint(outcome));
            return true;
        }
        let Some(keeper) = &mut self.keeper else { return false };
        let Some(index) = keeper.wards.iter().position(|ward| ward.pid == Some(pid)) else {
            return false;
        };
        let (ward, saved) = (&mut keeper.wards[index], keeper.source.as_ref());
        let (rank, log) = (ward.rank, ward.log.take());
        let restored = saved.map(|(_, saved)| Pid::from_raw(saved.ranks[index].pid));
        ward.pid = restored
            .filter(|&pid| log.is_some() && exit == Exit::Status(0) && kill(pid, None).is_ok());
        let Some(restored) = ward.pid else {
            let why = log
                .map(|log| format!("CRIU could not restore rank {rank}{}", criu::complaint(log)));
            self.reports.extend(why.map(Outcome::Failed).map(Report::Checkpoint));
            return false;
        };
        self.ranks.entry(Peer { job: 0, rank }).and_modify(|rank| rank.pid = Some(restored));
        self.reports.extend(keeper.count(rank, Some(Answer::Done)).map(Report::Checkpoint));
        true
    }
}
