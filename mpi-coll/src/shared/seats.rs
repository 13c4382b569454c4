//! Where the members of an area run: how far apart, and on a crowded host on which processors.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::Distance;
use std::time::Instant;

/// The words that each member has to itself, of which it uses the first. Others time a load of it,
/// so it has a whole page, within which nothing leads the processor to prefetch it.
const BEACON: usize = 1024;
/// The bytes of payload between two such measurements.
const SURVEY_EVERY: usize = 256 << 10;

/// One member's knowledge. It only guides speed, so it may be out of date.
pub struct Seats {
    /// A beacon for each member, and then a word for each with its processor plus one.
    words: *const AtomicU32,
    size: usize,
    me: usize,
    /// What this member has put in its word, or zero.
    processor: Cell<u32>,
    distance: RefCell<Distance>,
    /// Bytes of payload since the last measurement.
    moved: Cell<usize>,
    /// The sum of the beacons at that time.
    seen: Cell<u32>,
    /// The earliest that an answer to this member's last post can be there.
    due: Cell<Option<Instant>>,
}

impl Seats {
    /// The shared bytes that `size` members need.
    pub const fn bytes(size: usize) -> usize {
        size * (BEACON + 1) * size_of::<AtomicU32>()
    }

    /// # Safety
    /// `memory` starts a page, has that many [`bytes`](Self::bytes), and outlives the value.
    pub unsafe fn new(memory: *mut u8, size: usize, me: usize) -> Self {
        let (processor, distance, moved, seen, due) = Default::default();
        Self { words: memory.cast(), size, me, processor, distance, moved, seen, due }
    }

    #[inline(always)]
    fn word(&self, index: usize) -> &AtomicU32 {
        assert!(index < self.size * (BEACON + 1));
        // SAFETY: the promise made to `new`.
        unsafe { &*self.words.add(index) }
    }

    /// Tells the others which processor this member is on.
    pub fn take_seat(&self) {
        // SAFETY: the call has no preconditions.
        let processor = (unsafe { libc::sched_getcpu() } + 1) as u32;
        if self.processor.replace(processor) != processor {
            self.word(self.size * BEACON + self.me).store(processor, Relaxed);
        }
    }

    /// Whether `member` is known to take turns with this one.
    #[inline(always)]
    pub fn shares_processor(&self, member: usize) -> bool {
        let mine = self.processor.get();
        mine != 0 && self.word(self.size * BEACON + member).load(Relaxed) == mine
    }

    /// Whether `reader`, or else some member, shares no cache with this one.
    #[inline(always)]
    pub fn is_far(&self, reader: Option<usize>) -> bool {
        self.distance.borrow().is_far()
            && !reader.is_some_and(|reader| self.shares_processor(reader))
    }

    /// Follows a short post to distant members, and returns when it is worth looking if it `reads`.
    ///
    /// A look that comes before a member's post takes the line from it, and costs two more trips.
    /// Members that keep in step post within the time that a clock takes to read. After a step in
    /// which this one only wrote, they are a trip behind.
    #[inline(never)]
    pub fn pace(&self, reads: bool) {
        let mut now = Instant::now();
        if !reads {
            return self.due.set(Some(now + self.distance.borrow().trip()));
        }
        let due = self.due.take().unwrap_or(now);
        while now < due {
            now = Instant::now();
        }
    }

    /// Counts the payload of `step`, and measures the distance to a few members when that is due.
    #[inline(always)]
    pub fn count(&self, step: u32, bytes: usize) {
        self.moved.set(self.moved.get() + bytes);
        if self.moved.get() >= SURVEY_EVERY {
            self.survey(step);
        }
    }

    #[cold]
    fn survey(&self, step: u32) {
        self.moved.set(0);
        let beacon = |ahead: usize| self.word((self.me + ahead) % self.size * BEACON);
        // The loads overlap, so together they take as long as the furthest.
        let gap = (self.size / 5).max(1);
        let beacons = [1, 2, 3, 4].map(|nth| beacon((nth * gap).min(self.size - 1)));
        self.distance.borrow_mut().sample(|| {
            let sum = beacons.iter().fold(0, |sum, beacon| beacon.load(Relaxed).wrapping_add(sum));
            self.seen.replace(sum) != sum
        });
        beacon(0).store(step, Relaxed);
    }
}
