//! The words that the ranks of a host share about each one's part of a window.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::{hint, thread};

/// The type of a passive-target lock. The value is what it adds to a counter of locks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum Lock {
    /// No other lock is held on the target meanwhile.
    Exclusive = 1,
    /// Other shared locks may be held.
    Shared = 1 << 32,
}

/// All zeros is the initial state.
#[repr(C, align(128))]
pub(crate) struct Control {
    pub epoch_lock: EpochLock,
    /// Held during an atomic access, by whichever path it came.
    updating: AtomicBool,
    /// Some of a dynamic window's regions, as start and end. Guarded by `updating`.
    regions: [[AtomicUsize; 2]; 7],
}

static_assertions::assert_eq_size!(Control, [u8; 256]);

/// A reader-writer lock that is granted in the order of the requests, so that nobody starves. Each
/// word counts shared locks in its high half and exclusive ones in its low.
#[repr(C, align(128))]
pub(crate) struct EpochLock {
    requested: AtomicU64,
    released: AtomicU64,
}

/// A place in the queue of an [`EpochLock`].
#[derive(Clone, Copy)]
pub(crate) struct Ticket(Lock, u64);

impl EpochLock {
    pub fn request(&self, lock: Lock) -> Ticket {
        Ticket(lock, self.requested.fetch_add(lock as u64, SeqCst))
    }

    pub fn is_granted(&self, Ticket(lock, earlier): Ticket) -> bool {
        let released = self.released.load(SeqCst);
        match lock {
            Lock::Exclusive => released == earlier,
            Lock::Shared => released as u32 == earlier as u32,
        }
    }

    /// Says whether somebody may be waiting. Either it sees a request, or that sees this release.
    pub fn release(&self, lock: Lock) -> bool {
        let released = self.released.fetch_add(lock as u64, SeqCst).wrapping_add(lock as u64);
        let requested = self.requested.load(SeqCst);
        match lock {
            Lock::Exclusive => requested != released,
            Lock::Shared => requested as u32 != released as u32,
        }
    }
}

pub(crate) struct Updating<'a>(&'a AtomicBool);

impl Drop for Updating<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

impl Control {
    /// No holder waits for anything, so even a message handler may take it.
    #[inline(always)]
    pub fn update(&self) -> Updating<'_> {
        if self.updating.swap(true, Acquire) {
            self.contend();
        }
        Updating(&self.updating)
    }

    #[cold]
    fn contend(&self) {
        let mut spins = 200_u32;
        while self.updating.load(Relaxed) || self.updating.swap(true, Acquire) {
            spins = spins.saturating_sub(1);
            if spins == 0 { thread::yield_now() } else { hint::spin_loop() }
        }
    }

    /// Replaces one published region that equals `old`. An unused entry is `0..0`.
    pub fn republish(&self, old: Range<usize>, new: Range<usize>) {
        let _guard = self.update();
        if let Some([start, end]) = self.regions.iter().find(|entry| read(entry) == old) {
            start.store(new.start, Relaxed);
            end.store(new.end, Relaxed);
        }
    }

    /// Whether `bytes` lie in a published region.
    pub fn publishes(&self, bytes: &Range<usize>) -> bool {
        let _guard = self.update();
        self.regions
            .iter()
            .map(read)
            .any(|region| region.start <= bytes.start && bytes.end <= region.end)
    }
}

fn read([start, end]: &[AtomicUsize; 2]) -> Range<usize> {
    start.load(Relaxed)..end.load(Relaxed)
}
