//! Lists what waits in a rank's queues, for reports and tools.

use mpi_adi::{Endpoint, Pattern};
use mpi_handles::locked;

use crate::Ch3;
use crate::arrival::Arrival;
use crate::operation::{Operation, Stage};

/// The polls after which [`Ch3::take_in`] gives up on peers that keep sending.
const MOST_POLLS: usize = 1000;

/// One of a rank's three queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Receives that nothing has matched.
    Posted,
    /// Sends that wait for their receivers.
    Sends,
    /// Messages that no receive has matched.
    Unexpected,
}

/// An entry of a rank's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waiting {
    /// Where it waits.
    pub queue: Queue,
    /// The other side, unless any will do.
    pub peer: Option<Endpoint>,
    /// What a receive accepts, or exactly the envelope of a message.
    pub pattern: Pattern,
    /// The note in a message's envelope; zero for a receive.
    pub note: u32,
    /// The length of a message, or the room of a receive.
    pub bytes: usize,
    /// The address of the program's buffer; zero for an unexpected message.
    pub buffer: usize,
}

impl Waiting {
    fn of(queue: Queue, operation: &Operation, pattern: Pattern, note: u32) -> Self {
        let (peer, buffer) = (pattern.source().map(|_| operation.peer), operation.buffer.get());
        Self { queue, peer, pattern, note, bytes: buffer.len(), buffer: buffer.base().addr() }
    }
}

/// Shows one lane's entries. It follows no pointer, since they may be copies from another process.
pub(crate) fn list<'a>(
    posted: impl Iterator<Item = (Pattern, &'a Operation)>,
    operations: impl Iterator<Item = &'a Operation>,
    unexpected: impl Iterator<Item = (Pattern, &'a Arrival)>,
    each: &mut impl FnMut(Waiting),
) {
    for (pattern, receive) in posted {
        each(Waiting::of(Queue::Posted, receive, pattern, 0));
    }
    for send in operations {
        if matches!(send.stage, Stage::Queued(_) | Stage::Unanswered) {
            let envelope = &send.result.envelope;
            each(Waiting::of(Queue::Sends, send, Pattern::exactly(envelope), envelope.note));
        }
    }
    for (pattern, arrival) in unexpected {
        let (peer, note, bytes) = (Some(arrival.from), arrival.note, arrival.length);
        each(Waiting { queue: Queue::Unexpected, peer, pattern, note, bytes, buffer: 0 });
    }
}

impl Ch3 {
    /// Shows each entry of the queues to `each`, which must not call the device.
    pub fn inspect_queues(&self, mut each: impl FnMut(Waiting)) {
        for lane in &self.lanes {
            let lane = lane.lock();
            let (matcher, operations) = (&lane.protocol.matcher, &lane.protocol.operations);
            let posted = matcher.posted().map(|(pattern, slot)| (pattern, &operations[*slot]));
            list(posted, operations.iter(), matcher.unexpected(), &mut each);
        }
    }

    /// Takes what has arrived out of the transports, so that the queues of a rank that computes
    /// are up to date. It runs no task or handler, and so none of the program's code.
    pub fn take_in(&self) {
        let closed = locked(&self.stalls.closed);
        for _ in (0..MOST_POLLS).take_while(|_| !*closed) {
            let netmod = self.peers.network.netmod();
            let mut moved =
                netmod.is_some_and(|it| self.lanes[0].lock().protocol.poll_network(&**it));
            for lane in &self.lanes {
                moved |= lane.lock().poll();
            }
            if !moved {
                break;
            }
        }
    }

    /// Keeps [`take_in`](Self::take_in) away from transports that are about to close.
    pub(crate) fn end_surveys(&self) {
        *locked(&self.stalls.closed) = true;
    }
}
