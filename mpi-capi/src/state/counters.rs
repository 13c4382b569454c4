//! The numbers that a tool can watch.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mpi_device_ch3::Queue;

use super::{COMMS, DATATYPES, GROUPS, process};

/// How many errors have gone to a handler.
pub static ERRORS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub struct Counter {
    pub name: &'static str,
    pub help: &'static str,
    /// It says how much there is now, rather than how much there has been.
    pub is_level: bool,
    read: fn() -> u64,
}

impl Counter {
    pub fn read(&self) -> u64 {
        (self.read)()
    }
}

pub fn all() -> impl Iterator<Item = Counter> {
    let level = |name, help, read| Counter { name, help, is_level: true, read };
    let total = |name, help, read| Counter { name, help, is_level: false, read };
    [
        level("communicators", "Communicators that have not been freed", || {
            COMMS.handles().len() as u64
        }),
        level("groups", "Groups that have not been freed", || GROUPS.handles().len() as u64),
        level("datatypes", "Derived datatypes that have not been freed", || {
            DATATYPES.handles().len() as u64
        }),
        level("posted_receives", "Receives that no message has matched", || queued(Queue::Posted)),
        level("unexpected_messages", "Messages that no receive has matched", || {
            queued(Queue::Unexpected)
        }),
        level("waiting_sends", "Sends that wait for their receivers", || queued(Queue::Sends)),
        total("errors", "Errors given to an error handler", || ERRORS.load(Relaxed)),
    ]
    .into_iter()
}

fn queued(queue: Queue) -> u64 {
    let mut total = 0;
    if let Ok(process) = process() {
        process.device().inspect_queues(|entry| total += u64::from(entry.queue == queue));
    }
    total
}
