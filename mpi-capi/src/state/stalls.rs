//! Tells `mpiexec` when this rank has waited long, and for what.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{Result, Setting, Settings};
use mpi_core::ThreadLevel;
use mpi_device_ch3::Stall;
use mpi_handles::locked;

use super::{Device, THREADCOMMS, pmi, uses_sessions, view, world};

pub(super) const DETECT_DEADLOCK: Setting<bool> = Setting::new(
    "FERRY_DETECT_DEADLOCK",
    "on",
    "Whether mpiexec ends the job, with a report, once all ranks are proven to wait for each other.",
);

/// Threads of ours that act only when a frame comes, or a word from `mpiexec`.
const REACTIVE: [&str; 4] = ["ferry-progress", "ferry-network", "ferry-status", "ferry-saver"];

static STRANGERS: AtomicBool = AtomicBool::new(false);
/// An epoch of the device, and the threads that have stalled in it.
static WAITERS: Mutex<(u64, Vec<libc::pid_t>)> = Mutex::new((0, Vec::new()));

/// From now on a job that `mpiexec` does not know could end a wait, so nothing can be proven.
pub fn expect_strangers() {
    STRANGERS.store(true, Relaxed);
}

pub(super) fn watch(device: &Device, settings: &Settings) -> Result<()> {
    if DETECT_DEADLOCK.get(settings)? {
        device.observe_stalls(report);
    }
    Ok(())
}

fn report(device: &Device, stall: Stall) {
    let collective = view::awaited_by_collective();
    let threads = Threads::survey(&join_waiters(stall.epoch));
    let (Ok(launcher), Some(threads), false) = (pmi(), threads, STRANGERS.load(Relaxed)) else {
        return;
    };
    let one_caller = world().is_some_and(|world| world.thread_level != ThreadLevel::Multiple)
        && !uses_sessions()
        && THREADCOMMS.handles().is_empty();
    let certain = threads.workers == 0 && (one_caller || threads.programs == stall.threads);
    // Where another thread could still send, its running counts as something happening.
    let epoch = if certain { stall.epoch } else { stall.epoch ^ threads.activity.finish() };
    let word = mpi_pmi::Stall {
        epoch,
        certain,
        has_relatives: stall.knows_other_jobs,
        balance: stall.balance,
    };
    // A launcher that has gone ends the job in its own way.
    _ = launcher.report_stall(word, || view::of_waiter(device, collective));
}

/// Notes that this thread has stalled, and returns all that have. The epoch ends when one wakes.
fn join_waiters(epoch: u64) -> Vec<libc::pid_t> {
    // SAFETY: `gettid` has no requirements.
    let this = unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t;
    let (known, waiters) = &mut *locked(&WAITERS);
    let is_same = std::mem::replace(known, epoch) == epoch;
    waiters.retain(|&waiter| is_same && waiter != this);
    waiters.push(this);
    waiters.clone()
}

#[derive(Default)]
struct Threads {
    programs: usize,
    /// Ours, doing work for the program.
    workers: usize,
    /// The CPU time of those that have not stalled, in units so coarse that one that only naps
    /// rarely shows. A stalled thread's time goes to its naps and reports, which are no work.
    activity: DefaultHasher,
}

impl Threads {
    fn survey(waiters: &[libc::pid_t]) -> Option<Self> {
        let mut threads = Self::default();
        for task in fs::read_dir("/proc/self/task").ok()? {
            let stat = fs::read(task.ok()?.path().join("stat")).ok()?;
            let stat = String::from_utf8_lossy(&stat);
            let (id, rest) = stat.split_once(" (")?;
            let (id, (name, fields)) = (id.parse::<libc::pid_t>().ok()?, rest.rsplit_once(')')?);
            match name {
                _ if REACTIVE.contains(&name) => continue,
                _ if name.starts_with("ferry-") && id as u32 != std::process::id() => {
                    threads.workers += 1
                }
                _ => threads.programs += 1,
            }
            if waiters.contains(&id) {
                continue;
            }
            let ticks = fields
                .split_whitespace()
                .skip(11)
                .take(2)
                .filter_map(|ticks| ticks.parse::<u64>().ok());
            (ticks.sum::<u64>() / 10).hash(&mut threads.activity);
        }
        Some(threads)
    }
}
