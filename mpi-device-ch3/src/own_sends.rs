//! Lets a thread wait for another of its own rank without taking their lane's lock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;
use std::{hint, thread};

/// A few microseconds' worth.
const SPINS: u32 = 200;
const TRIES: u32 = 4;
/// Threads that keep yielding to each other stay on one CPU, while one that wakes is given an idle
/// one. So they nap once in this many sends.
const NAP_EVERY: u32 = 509;

/// Only a hint, so an update may be lost.
#[derive(Default)]
#[repr(align(128))]
pub struct OwnSends {
    count: AtomicU32,
    /// Spinning has been in vain, as it is when the threads share a CPU.
    yields: AtomicBool,
}

impl OwnSends {
    /// Changes when the rank sends to itself.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.count.load(Relaxed)
    }

    #[inline(always)]
    pub fn note(&self) {
        self.count.store(self.count().wrapping_add(1), Relaxed);
    }

    /// Waits briefly for the count to differ from `seen`, in the way that worked last.
    pub fn await_another(&self, seen: u32) {
        for _ in 0..TRIES {
            let yields = self.yields.load(Relaxed);
            if yields && seen % NAP_EVERY < 2 {
                self.yields.store(false, Relaxed);
                thread::sleep(Duration::from_micros(1));
            } else if yields {
                thread::yield_now();
            } else {
                (0..SPINS).take_while(|_| self.count() == seen).for_each(|_| hint::spin_loop());
            }
            if self.count() != seen {
                return;
            }
            self.yields.store(!yields, Relaxed);
        }
    }
}
