//! Tells whether a program marks its partitions ready one right after another.
//!
//! Short partitions then do better to leave together. Where the program computes between them, each
//! should leave at once, so that its receiver can work meanwhile. One round predicts the next.

use std::time::{Duration, Instant};

/// A mean time between partitions in which little but their sends can have happened.
const BRISK: Duration = Duration::from_nanos(500);

/// Reading the clock delays a brisk round, so this many go untimed after each that is timed.
const UNTIMED: u8 = 7;

#[derive(Default)]
pub(super) struct Pace {
    pub is_brisk: bool,
    pub untimed: u8,
    began: Option<Instant>,
}

impl Pace {
    /// A round's first partitions are ready, and others are not.
    #[inline]
    pub fn begin(&mut self) {
        match self.untimed.checked_sub(1) {
            Some(left) => self.untimed = left,
            None => self.began = Some(Instant::now()),
        }
    }

    /// All `partitions` of the round have left.
    #[inline]
    pub fn end(&mut self, partitions: u32) {
        if let Some(began) = self.began.take() {
            self.is_brisk = began.elapsed() < BRISK * partitions;
            self.untimed = if self.is_brisk { UNTIMED } else { 0 };
        }
    }
}
