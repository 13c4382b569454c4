//! When a member may post its next step, and when it may read its last.
//!
//! A member that posts step `n` has finished reading every step before `n - 1`. That is all a
//! writer needs to know before it reuses a slot, so nothing is ever acknowledged.

use std::ops::Range;

use mpi_adi::Device;

use super::area::{Area, DEPTH, INLINE};
use crate::signature::Signature;

/// How often a crowded member looks before it gives up its processor: a few microseconds' worth.
const LINGER: usize = 200;

impl Area {
    /// The step that all must have posted before this member fills its next, unless they have.
    #[inline(always)]
    pub(super) fn blocker(&self) -> Option<u32> {
        let lead = self.last_step().wrapping_sub(self.reached.get());
        if lead < DEPTH - 2 { None } else { self.catch_up() }
    }

    #[inline(never)]
    fn catch_up(&self) -> Option<u32> {
        // Looking at a recent step spares the next few steps a look.
        let recent = self.last_step().wrapping_sub(1);
        let ours = self.seen(self.me, recent);
        if self.others().all(|member| self.seen(member, recent) == ours) {
            self.reached.set(recent);
            return None;
        }
        Some(self.last_step().wrapping_sub(DEPTH - 3))
    }

    /// Publishes the next step, whose payload has `len` bytes.
    #[inline(always)]
    pub(super) fn post(&self, signature: Signature, len: usize, device: &impl Device) {
        if self.crowded {
            self.seats.take_seat();
        }
        self.publish(self.last.get().next(signature), len);
        self.others().for_each(|member| device.wake(self.members[member].1));
    }

    /// Whether `members` have posted the last step, with `len` bytes, and agree. It waits for no
    /// longer than `looks` looks at each.
    #[inline(always)]
    pub(super) fn are_here(&self, members: Range<usize>, len: usize, looks: u32) -> bool {
        let (everyone, step) = (members.len() == self.size, self.last_step());
        if self.alone && everyone {
            self.linger(len);
        }
        for member in members.filter(|&member| member != self.me) {
            if len > INLINE {
                prefetch(self.payload(member, step, len).start);
            }
            if !self.agrees(member, len, looks) {
                return false;
            }
        }
        if everyone {
            self.reached.set(step);
        }
        true
    }

    /// Keeps the processor for a moment if all who share it have posted the last step. They could
    /// do nothing with it, and this member can then go on to its next collective in the same turn.
    #[inline(never)]
    fn linger(&self, len: usize) {
        let is_late = |&member: &usize| !self.agrees(member, len, 0);
        let mut sharers = self.others().filter(|&member| self.seats.shares_processor(member));
        if sharers.any(|member| is_late(&member)) {
            return;
        }
        let mut looks = 0..LINGER;
        self.others().filter(is_late).all(|member| {
            looks.any(|_| {
                std::hint::spin_loop();
                !is_late(&member)
            })
        });
    }
}

/// Lets a payload's first line travel together with its stamp.
#[inline(always)]
pub(super) fn prefetch(_line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_line.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
}
