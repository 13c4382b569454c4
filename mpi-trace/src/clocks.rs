//! Turns each host's times into the trace's.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Of readings closer together than this many nanoseconds, only the best counts.
const SPACING: i64 = 1_000_000_000;
/// Later than any clock, and small enough to add to a few others.
const LAST: u64 = 1 << 60;

/// This host's monotonic clock, in nanoseconds.
#[inline]
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A host's answer when asked for the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// The host's number.
    pub host: u32,
    /// When the question left, by the trace's clock.
    pub asked: u64,
    /// What the host's clock showed.
    pub shown: u64,
    /// When the answer came, by the trace's clock.
    pub answered: u64,
}

/// At the host's time `shown`, the trace's clock is `offset` ahead, give or take `error`.
#[derive(Clone, Copy)]
struct Fix {
    shown: i64,
    offset: i64,
    error: i64,
}

impl Fix {
    /// Whether the other is no better, and shows no drift. Keeping it would only add its noise.
    fn replaces(&self, other: &Self) -> bool {
        let agrees = (self.offset - other.offset).abs() <= self.error + other.error;
        self.error <= other.error && (agrees || (self.shown - other.shown).abs() < SPACING)
    }
}

#[derive(Clone, Default)]
struct Clock {
    fixes: Vec<Fix>,
    shift: i64,
}

/// What is known of the hosts' clocks. One of which nothing is known counts as the trace's.
#[derive(Clone, Default)]
pub struct Clocks(FxHashMap<u32, Clock>);

fn signed(time: u64) -> i64 {
    time.min(LAST) as i64
}

impl Clocks {
    /// Takes a reading into account, unless a better or a later one is known.
    pub fn add(&mut self, reading: Reading) {
        let [asked, shown, answered] = [reading.asked, reading.shown, reading.answered].map(signed);
        let fix = Fix {
            shown,
            offset: asked.midpoint(answered) - shown,
            error: (answered - asked).abs() / 2,
        };
        let fixes = &mut self.0.entry(reading.host).or_default().fixes;
        if fixes.last().is_none_or(|last| last.shown < shown && !last.replaces(&fix)) {
            while fixes.pop_if(|last| fix.replaces(last)).is_some() {}
            fixes.push(fix);
        }
    }

    /// The trace's time at which a host's clock showed `time`, between the two nearest readings.
    pub fn translate(&self, host: u32, time: u64) -> u64 {
        let time = signed(time);
        let Some(Clock { fixes, shift }) = self.0.get(&host) else { return time as u64 };
        let (earlier, later) = fixes.split_at(fixes.partition_point(|fix| fix.shown <= time));
        let offset = match (earlier.last(), later.first()) {
            (Some(from), Some(to)) => {
                let part = (time - from.shown) as f64 / (to.shown - from.shown) as f64;
                from.offset + ((to.offset - from.offset) as f64 * part) as i64
            }
            (from, to) => from.or(to).map_or(0, |fix| fix.offset),
        };
        (time + offset + shift).clamp(0, LAST as i64) as u64
    }

    /// Sets clocks forward until no message arrives before it left, if that can be done. `fastest`
    /// has the shortest time that a message seemed to take, from one host to another.
    pub(crate) fn obey(&mut self, fastest: &FxHashMap<(u32, u32), i64>) {
        /// A chain of corrections that is longer than this is a contradiction.
        const ROUNDS: usize = 64;
        let mut shifts = FxHashMap::<u32, i64>::default();
        for _ in 0..ROUNDS {
            let mut settled = true;
            for (&(from, to), &flight) in fastest {
                let least = (shifts.get(&from).unwrap_or(&0) + 1 - flight).min(LAST as i64);
                let shift = shifts.entry(to).or_default();
                settled &= *shift >= least;
                *shift = least.max(*shift);
            }
            if settled {
                return shifts
                    .into_iter()
                    .for_each(|(host, shift)| self.0.entry(host).or_default().shift = shift);
            }
        }
    }
}
