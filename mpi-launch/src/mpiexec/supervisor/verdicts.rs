//! Acts on what stalled ranks say, for each job and for all jobs together.

use std::collections::BTreeMap;
use std::time::Instant;

use mpi_pmi::{Stall, View};

use super::Supervisor;
use super::diagnosis::explain;
use super::ending::Cause;
use super::jobs::of_job;
use super::stalls::{Verdict, Watch};
use crate::message::Peer;

impl Supervisor {
    /// The watch over all jobs, and a rank's number in it. A job that has ended has taken its count
    /// of frames with it, and may have introduced the others to strangers: then there is none.
    fn family(&mut self, peer: Peer) -> Option<(&mut Watch, u32)> {
        (self.next_job > 1 && self.jobs.len() == self.next_job as usize).then_some(())?;
        let ranks_before =
            |id| self.jobs.range(..id).map(|(_, job)| job.sites.len()).sum::<usize>();
        let watch = self
            .family
            .get_or_insert_with(|| Watch::new(ranks_before(self.next_job), Instant::now()));
        Some((watch, ranks_before(peer.job) as u32 + peer.rank))
    }

    /// Returns the reply.
    pub(super) fn take_stall(&mut self, peer: Peer, stall: Stall) -> String {
        let now = Instant::now();
        let alone = !stall.has_relatives && self.job(peer.job).stalls.hear(peer.rank, stall, now);
        let together = self.family(peer).is_some_and(|(watch, rank)| watch.hear(rank, stall, now));
        Stall::reply(alone || together)
    }

    pub(super) fn take_view(&mut self, peer: Peer, view: View) {
        if let Some((verdict, views)) = self.job(peer.job).stalls.see(peer.rank, view.clone()) {
            self.pronounce(verdict, &of_job(peer.job), &explain(&views));
        } else if let Some((verdict, views)) =
            self.family(peer).and_then(|(watch, rank)| watch.see(rank, view))
        {
            let (mut views, mut lines) = (views.into_values(), String::new());
            for (&id, job) in &self.jobs {
                let own: BTreeMap<_, _> = (0..job.sites.len() as u32).zip(&mut views).collect();
                let heading =
                    if id == 0 { String::new() } else { format!("\nin spawned job {id}:") };
                lines += &(heading + &explain(&own));
            }
            self.pronounce(verdict, " of every job", &lines);
        }
    }

    fn pronounce(&mut self, verdict: Verdict, of_job: &str, lines: &str) {
        match verdict {
            Verdict::Deadlock => {
                let why =
                    format!("deadlock: every rank{of_job} waits, and no message is on its way");
                self.fail(Cause::Surrender, 1, &(why + lines));
            }
            Verdict::Standstill => self.output.say(&format!(
                "every rank{of_job} has stood still for a while; going on, since another thread \
                 may yet send{lines}"
            )),
        }
    }
}
