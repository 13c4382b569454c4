//! Tells an observer about waits that go on and on, so that a deadlock can be proven.
//!
//! Whatever could end a wait rings the rank's bell. So a thread that has slept since the bell last
//! rang, and whose every look since has found nothing, can be freed only by something still to come.

use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use mpi_handles::locked;

use crate::Ch3;
use crate::operation::Stage;

/// The time before and between reports. A large job stretches it, to spare its launcher.
const INTERVAL: Duration = Duration::from_millis(400);
const INTERVAL_PER_RANK: Duration = Duration::from_micros(500);

/// The state of a rank in which some thread has waited long with nothing happening.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    /// Changes whenever anything happens.
    pub epoch: u64,
    /// How many threads wait so.
    pub threads: usize,
    /// Whether the rank has dealt with other jobs, which could end the wait.
    pub knows_other_jobs: bool,
    /// The frames sent over networks less those received, wrapping. With nothing in flight, the
    /// sum over a job is zero.
    pub balance: u64,
}

type Question = fn(&Ch3);

#[derive(Default)]
pub struct Stalls {
    observer: OnceLock<fn(&Ch3, Stall)>,
    census: Mutex<Census>,
    question: Mutex<Option<Question>>,
    /// Whether the device has closed. It is held while a survey polls.
    pub closed: Mutex<bool>,
}

/// The threads that have stalled since the bell last rang.
#[derive(Default)]
struct Census {
    ticket: u32,
    threads: usize,
    epoch: u64,
}

impl Stalls {
    fn question(&self) -> MutexGuard<'_, Option<Question>> {
        locked(&self.question)
    }

    fn census(&self) -> MutexGuard<'_, Census> {
        locked(&self.census)
    }
}

/// One thread's unbroken sleep.
pub struct Vigil<'a> {
    device: &'a Ch3,
    ticket: u32,
    due: Instant,
    counted: bool,
}

impl<'a> Vigil<'a> {
    /// Call it before each nap, with the ticket of the sleep.
    #[cold]
    pub fn keep(vigil: &mut Option<Self>, device: &'a Ch3, ticket: u32) {
        let question = device.stalls.question().take();
        question.into_iter().for_each(|question| question(device));
        let Some(observer) = device.stalls.observer.get() else { return };
        let (now, interval) =
            (Instant::now(), INTERVAL.max(INTERVAL_PER_RANK * device.peers.hosts.len() as u32));
        vigil.take_if(|vigil| vigil.ticket != ticket);
        let vigil = vigil.get_or_insert_with(|| Self {
            device,
            ticket,
            due: now + interval,
            counted: false,
        });
        if now >= vigil.due {
            vigil.due = now + interval;
            vigil.count().into_iter().for_each(|stall| observer(device, stall));
        }
    }

    fn count(&mut self) -> Option<Stall> {
        let (Ch3 { lanes, peers, .. }, mut census) = (self.device, self.device.stalls.census());
        if !peers.bell().still_holds(self.ticket) {
            return None;
        }
        if census.ticket != self.ticket {
            (census.ticket, census.threads) = (self.ticket, 0);
        }
        if !std::mem::replace(&mut self.counted, true) {
            census.threads += 1;
            census.epoch += 1;
        }
        let (epoch, threads) = (census.epoch, census.threads);
        drop(census);
        // A handler that the helper is running shows no sign until it ends. Nor does a transfer
        // that a slow network is carrying, or has yet to make room for.
        if lanes.iter().any(|lane| lane.lock().protocol.services.is_running())
            || !peers.bell().still_holds(self.ticket)
        {
            return None;
        }
        let lane = lanes[0].lock();
        let in_transit =
            lane.protocol.operations.iter().any(|operation| operation.stage == Stage::Lent)
                || !lane.protocol.connections.backlogged().is_empty();
        let (balance, knows_other_jobs) =
            (lane.protocol.connections.network_balance(), peers.network.knows_other_jobs());
        (!in_transit).then_some(Stall { epoch, threads, knows_other_jobs, balance })
    }
}

impl Drop for Vigil<'_> {
    fn drop(&mut self) {
        if self.counted {
            let mut census = self.device.stalls.census();
            census.threads -= usize::from(census.ticket == self.ticket);
            census.epoch += 1;
        }
    }
}

impl Ch3 {
    /// Has `observer` called, a few times a second, by each thread that has stalled. The first
    /// observer stays.
    pub fn observe_stalls(&self, observer: fn(&Ch3, Stall)) {
        self.stalls.observer.get_or_init(|| observer);
    }

    /// Has `question` called by some thread that sleeps in a wait. `false` if none has taken it
    /// within a quarter of a second, in which every sleeper looks up twice.
    pub fn ask_a_waiter(&self, question: fn(&Ch3)) -> bool {
        *self.stalls.question() = Some(question);
        for _ in 0..25 {
            std::thread::sleep(Duration::from_millis(10));
            if self.stalls.question().is_none() {
                break;
            }
        }
        self.stalls.question().take().is_none()
    }
}
