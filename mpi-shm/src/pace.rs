//! Times a receiver's first look at a ring whose writer is far away.
//!
//! A producer owns its next slots in advance, so a frame normally costs one trip between the cores:
//! the reader's. A reader that looks too early takes the line away, and the frame then costs two
//! more. A reply cannot come before the request has made its trip, so the reader holds back for
//! that long. Frames say how much their sender had seen, which tells replies from frames that cross.

use std::hint::spin_loop;
use std::time::{Duration, Instant};

use crate::ring::INLINE;

#[derive(Default)]
pub struct Pace {
    /// The next frame that is sent starts the clock.
    armed: bool,
    /// The peer's last frame was a reply to all that we had sent.
    replies: bool,
    due: Option<Instant>,
}

impl Pace {
    #[inline(always)]
    pub fn is_armed(&self) -> bool {
        self.armed
    }

    /// Notes that a frame of `len` bytes has just gone to a peer that is `trip` away.
    #[inline(never)]
    pub fn sent(&mut self, len: usize, trip: Duration) {
        // A reply needs our trip, the peer's work, and more trips for a staged payload. For a frame
        // that crosses ours, reading the clock is delay enough.
        let quarters = match self.replies {
            false => 0,
            true if len <= INLINE => 8,
            true => 11,
        };
        (self.armed, self.due) = (false, Some(Instant::now() + trip * quarters / 4));
    }

    pub fn received(&mut self, is_reply: bool) {
        (self.armed, self.replies) = (true, is_reply);
    }

    /// Returns when it is worth looking.
    pub fn hold_back(&mut self) {
        if let Some(due) = self.due.take() {
            while Instant::now() < due {}
        }
    }
}

/// Passes the time between two looks. Fewer looks give the writer time to finish with the line.
pub fn between_looks() {
    spin_loop();
    spin_loop();
}
