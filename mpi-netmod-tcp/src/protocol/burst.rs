//! Decides which frames wait for company.
//!
//! A write costs microseconds however short it is, so frames in quick succession should share one.
//! The first frame of a burst to each peer leaves at once. Later ones are held until the next poll,
//! or until a timer finds them. A program that turns out to compute on top of held frames gets no
//! holding for a while, and for longer each time.

use std::time::{Duration, Instant};

/// Frames further apart than this gain little by sharing a write.
const GAP: Duration = Duration::from_micros(4);
/// A burst that goes on passes its frames on this often.
const LONGEST_HOLD: Duration = Duration::from_micros(100);
/// The bounds on the number of frames that leave at once after some were stranded.
const LEAST_PENALTY: u32 = 32;
const MOST_PENALTY: u32 = 1 << 16;

/// The last burst that had a frame for some peer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen(u64);

/// The sender's recent past.
#[derive(Debug, Default)]
pub struct Burst {
    number: u64,
    /// When the last frame was dealt with, if the burst can go on.
    last: Option<Instant>,
    held_since: Option<Instant>,
    /// How many more frames leave at once although they could be held.
    penalty: u32,
    last_penalty: u32,
}

impl Burst {
    /// Whether a frame for the peer with this record should be held.
    #[inline]
    pub fn holds(&mut self, seen: &mut Seen, now: Instant) -> bool {
        if self.last.replace(now).is_none_or(|last| now - last > GAP) {
            self.number += 1;
        }
        if std::mem::replace(&mut seen.0, self.number) != self.number {
            return false;
        }
        if self.penalty > 0 {
            self.penalty -= 1;
            return false;
        }
        self.held_since.get_or_insert(now);
        true
    }

    /// A write took until `now`, which is not the program's time.
    pub fn wrote(&mut self, now: Instant) {
        self.last = Some(now);
    }

    /// Whether the held frames have waited long enough. If so, the caller writes them.
    #[inline]
    pub fn is_overdue(&mut self, now: Instant) -> bool {
        self.held_since.take_if(|since| now - *since > LONGEST_HOLD).is_some()
    }

    /// The program polls, and all frames are written.
    #[inline]
    pub fn end(&mut self) {
        self.last = None;
        if self.held_since.take().is_some() {
            self.last_penalty -= self.last_penalty / 8;
        }
    }

    /// The timer writes all frames.
    pub fn rescue(&mut self, now: Instant) {
        if self.held_since.take().is_some_and(|since| now - since > 2 * LONGEST_HOLD) {
            self.last_penalty = (4 * self.last_penalty).clamp(LEAST_PENALTY, MOST_PENALTY);
            self.penalty = self.last_penalty;
        }
    }
}
