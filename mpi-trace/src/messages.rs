//! Pairs sends with receives, as MPI's rule of order does.
//!
//! Of the messages with one envelope, the first to be sent went to the first receive to be posted.

use std::cell::Cell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::{Message, Moment, Step};

/// How many completed receives may wait for one that was posted before them.
const MOST_HELD: usize = 1 << 14;

/// A call in which a thread may have waited for another rank.
pub struct Stay {
    pub name: usize,
    pub start: Moment,
    pub end: u64,
    /// The end of the waiting that has been reported.
    waited: Cell<u64>,
}

impl Stay {
    pub fn new(name: usize, start: Moment, end: u64) -> Self {
        Self { name, start, end, waited: start.time.into() }
    }

    /// Reports that the call needed something that another rank did at `time`.
    pub fn wait_until(&self, time: u64, tell: &mut dyn FnMut(Step)) {
        let (from, end) = (self.waited.get(), time.min(self.end));
        if from < end {
            self.waited.set(end);
            tell(Step::Wait { name: self.name, start: Moment { time: from, ..self.start }, end });
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Envelope {
    pub to: usize,
    pub context: u64,
    pub source: u32,
    pub tag: u32,
}

pub struct Sent {
    pub call: Rc<Stay>,
    pub bytes: u64,
    pub communicator: Rc<str>,
}

pub struct Received {
    pub call: Rc<Stay>,
    pub posted: u64,
}

/// The ends that have no partner yet, which are all of one kind.
enum Lonely {
    Sent(VecDeque<Sent>),
    Received(VecDeque<Received>),
}

/// One process's receives, put back in the order of their posting.
#[derive(Default)]
struct Inbox {
    next: u64,
    held: BTreeMap<u64, (Envelope, Received)>,
}

#[derive(Default)]
pub struct Messages {
    lonely: FxHashMap<Envelope, Lonely>,
    inboxes: FxHashMap<usize, Inbox>,
}

impl Messages {
    pub fn send(&mut self, envelope: Envelope, sent: Sent, tell: &mut dyn FnMut(Step)) {
        match self.lonely.entry(envelope) {
            Entry::Vacant(entry) => _ = entry.insert(Lonely::Sent([sent].into())),
            Entry::Occupied(mut entry) => match entry.get_mut() {
                Lonely::Sent(queue) => queue.push_back(sent),
                Lonely::Received(queue) => {
                    report(envelope, sent, queue.pop_front(), tell);
                    queue.is_empty().then(|| entry.remove());
                }
            },
        }
    }

    /// `order` counts the receives that the process had posted before this one.
    pub fn receive(
        &mut self,
        envelope: Envelope,
        order: u64,
        received: Received,
        tell: &mut dyn FnMut(Step),
    ) {
        let Inbox { next, held } = self.inboxes.entry(envelope.to).or_default();
        if order <= *next {
            *next = order.saturating_add(1).max(*next);
            release(&mut self.lonely, envelope, received, tell);
        } else {
            held.insert(order, (envelope, received));
        }
        // A receive that was cancelled, or that stays open, leaves a gap.
        while let Some((&first, _)) = held.first_key_value()
            && (first <= *next || held.len() > MOST_HELD)
            && let Some((_, (envelope, received))) = held.pop_first()
        {
            *next = first.saturating_add(1);
            release(&mut self.lonely, envelope, received, tell);
        }
    }

    /// Reports all that is held, and the messages that nobody received.
    pub fn finish(mut self, tell: &mut dyn FnMut(Step)) {
        for (envelope, received) in
            self.inboxes.into_values().flat_map(|inbox| inbox.held.into_values())
        {
            release(&mut self.lonely, envelope, received, tell);
        }
        for (envelope, lonely) in self.lonely {
            if let Lonely::Sent(queue) = lonely {
                queue.into_iter().for_each(|sent| report(envelope, sent, None, tell));
            }
        }
    }
}

fn release(
    lonely: &mut FxHashMap<Envelope, Lonely>,
    envelope: Envelope,
    received: Received,
    tell: &mut dyn FnMut(Step),
) {
    let mut entry = match lonely.entry(envelope) {
        Entry::Vacant(entry) => {
            entry.insert(Lonely::Received([received].into()));
            return;
        }
        Entry::Occupied(entry) => entry,
    };
    match entry.get_mut() {
        Lonely::Received(queue) => queue.push_back(received),
        Lonely::Sent(queue) => {
            let sent = queue.pop_front().expect("an empty queue is removed");
            queue.is_empty().then(|| entry.remove());
            report(envelope, sent, Some(received), tell);
        }
    }
}

fn report(envelope: Envelope, sent: Sent, received: Option<Received>, tell: &mut dyn FnMut(Step)) {
    let Sent { call, bytes, communicator } = sent;
    if let Some(received) = &received {
        received.call.wait_until(call.start.time, tell);
        // A send that returned before its receive was posted did not need it.
        if received.posted <= call.end {
            call.wait_until(received.posted, tell);
        }
    }
    let received =
        received.map(|Received { call, .. }| Moment { time: call.end - 1, ..call.start });
    let Envelope { to, tag, .. } = envelope;
    tell(Step::Message(&Message { sent: call.start, received, to, tag, bytes, communicator }));
}
