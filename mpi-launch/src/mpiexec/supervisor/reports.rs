//! Acts on what the hosts report, which includes what ranks say on PMI.

use mpi_pmi::{Client, Event, Server, Stage};

use super::Supervisor;
use super::ending::Cause;
use crate::message::{Order, Peer, Report};

impl Supervisor {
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

    pub(super) fn reply(&mut self, peer: Peer, reply: String) {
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
}
