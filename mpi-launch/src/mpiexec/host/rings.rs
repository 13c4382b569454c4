//! Takes the events that this host's ranks log.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use mpi_trace::Drain;

use crate::message::{Launch, Peer, Report};
use crate::poller::Poller;

/// The layer that logs a rank's calls.
pub const TRACER: &str = "trace";
/// Tells the tracer which descriptor is its ring.
pub const VARIABLE: &str = "FERRY_HOST_TRACE_FD";

/// A rank would have to log 200 MB a second to fill its ring meanwhile.
const INTERVAL: Duration = Duration::from_millis(10);
/// After this much, the other work of the loop gets a turn.
const ROUND: usize = 1 << 20;

#[derive(Default)]
pub struct Rings {
    /// The one that has waited longest comes first.
    drains: VecDeque<(Peer, Drain)>,
    due: Option<Instant>,
    has_room: Cell<bool>,
}

fn take(peer: Peer, drain: &mut Drain, reports: &mut Vec<Report>) -> usize {
    let bytes = drain.take();
    let length = bytes.len();
    reports.extend((length > 0).then_some(Report::Events(peer, bytes)));
    length
}

impl Rings {
    /// The descriptor for a rank to inherit, if it is traced.
    pub fn open(&mut self, peer: Peer, launch: &Launch) -> io::Result<Option<OwnedFd>> {
        let Some(TRACER) = launch.layer.as_deref() else { return Ok(None) };
        let (drain, descriptor) = Drain::new()?;
        self.drains.push_back((peer, drain));
        self.due = Some(Instant::now() + INTERVAL);
        Ok(Some(descriptor))
    }

    /// Without room for more reports the rings fill, and the ranks wait.
    pub fn watch(&self, poller: &mut Poller, has_room: bool) {
        self.has_room.set(has_room);
        poller.wake_at(self.due.filter(|_| has_room));
    }

    pub fn collect(&mut self, reports: &mut Vec<Report>) {
        if !self.has_room.get() || self.due.is_none_or(|due| Instant::now() < due) {
            return;
        }
        let mut taken = 0;
        for _ in 0..self.drains.len() {
            let (peer, drain) = &mut self.drains[0];
            taken += take(*peer, drain, reports);
            self.drains.rotate_left(1);
            if taken >= ROUND {
                return;
            }
        }
        self.due = (!self.drains.is_empty()).then(|| Instant::now() + INTERVAL);
    }

    /// Takes what a rank has left behind.
    pub fn close(&mut self, peer: Peer, reports: &mut Vec<Report>) {
        let position = self.drains.iter().position(|(owner, _)| *owner == peer);
        if let Some((_, mut drain)) = position.and_then(|position| self.drains.remove(position)) {
            take(peer, &mut drain, reports);
        }
    }
}
