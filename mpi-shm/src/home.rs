//! Keeps the ranks of a crowded host evenly spread over its CPUs.
//!
//! The kernel may leave five waiting ranks on one CPU and three on another, since they all look
//! busy and their caches are warm. Every round of turns then takes as long as five. So a rank that
//! is waiting anyway goes back to its share now and then, without staying bound to it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// The fewest and the most idle turns between two checks.
const INTERVALS: (u32, u32) = (64, 1 << 16);

/// One rank's record of its moves.
#[derive(Default)]
pub struct Home {
    turns: AtomicU32,
    /// Doubles with each move, so that a kernel with a good reason has its way.
    interval: AtomicU32,
}

impl Home {
    /// Counts an idle turn of the rank that is `index` among the host's `ranks`.
    #[inline]
    pub fn visit(&self, index: usize, ranks: usize) {
        let (turns, interval) = (self.turns.load(Relaxed) + 1, self.interval.load(Relaxed));
        let due = turns > interval.max(INTERVALS.0);
        self.turns.store(if due { 0 } else { turns }, Relaxed);
        if due {
            let next = if go_home(index, ranks) { interval * 2 } else { interval / 2 };
            self.interval.store(next.clamp(INTERVALS.0, INTERVALS.1), Relaxed);
        }
    }
}

/// Moves this thread to the rank's CPU if it is elsewhere, and says whether it was.
#[cold]
fn go_home(index: usize, ranks: usize) -> bool {
    const SIZE: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: the sets are plain bits of that size, and every CPU's number is within them.
    unsafe {
        let [mut allowed, mut home]: [libc::cpu_set_t; 2] = std::mem::zeroed();
        libc::sched_getaffinity(0, SIZE, &mut allowed);
        let count = libc::CPU_COUNT(&allowed) as usize;
        // Under a quota there may be CPUs for all, and other jobs on the first of them.
        if !(2..ranks).contains(&count) {
            return false;
        }
        // Neighbours exchange the most, so they share a cache.
        let share = index * count / ranks;
        let cpu = (0..8 * SIZE).filter(|&cpu| libc::CPU_ISSET(cpu, &allowed)).nth(share);
        let Some(cpu) = cpu.filter(|&cpu| libc::sched_getcpu() != cpu as i32) else { return false };
        libc::CPU_SET(cpu, &mut home);
        libc::sched_setaffinity(0, SIZE, &home);
        libc::sched_setaffinity(0, SIZE, &allowed);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_visit_leaves_the_thread_unbound() {
        let allowed = || {
            let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
            status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap().to_owned()
        };
        let before = allowed();
        for index in [0, 9_999] {
            go_home(index, 10_000);
            assert_eq!(allowed(), before);
        }
    }
}
