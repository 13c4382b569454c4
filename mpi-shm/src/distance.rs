//! Finds out whether a ring's reader shares a cache with its writer.
//!
//! A virtual machine misreports its topology and moves its cores, so this keeps measuring. The
//! yardstick is a load that a producer must make anyway, of a line that the consumer has written.

use std::time::{Duration, Instant};

/// Fetching a line takes some 30 ns through a shared cache, and over 100 ns without one.
const FAR: Duration = Duration::from_nanos(85);

#[derive(Default)]
pub struct Distance {
    /// The latest samples, newest in the low bit, set where the load was slow.
    samples: u8,
    far: bool,
}

impl Distance {
    #[inline(always)]
    pub fn is_far(&self) -> bool {
        self.far
    }

    /// Times `load`, which says whether it found a new value and so had to fetch the line.
    pub fn sample(&mut self, load: impl FnOnce() -> bool) {
        let (before, start) = (Instant::now(), Instant::now());
        let fetched = load();
        let taken = start.elapsed().saturating_sub(start - before);
        if fetched {
            self.samples = self.samples << 1 | u8::from(taken > FAR);
            // Noise only ever makes a load slower, so a few quick ones prove that it is near.
            self.far = self.samples.count_zeros() < 3;
        }
    }
}
