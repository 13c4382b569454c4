//! Tells `mpiexec` when this rank has waited long, and for what.

use std::backtrace::Backtrace;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

use mpi_adi::{Device as _, Endpoint, Pattern, Result, Setting, Settings};
use mpi_core::ThreadLevel;
use mpi_device_ch3::{Stall, Waiting};
use mpi_pmi::{Item, Queue, View};

use super::{COMMS, Device, THREADCOMMS, pmi, uses_sessions, world};

pub(super) const DETECT_DEADLOCK: Setting<bool> = Setting::new(
    "FERRY_DETECT_DEADLOCK",
    "on",
    "Whether mpiexec ends the job, with a report, once all ranks are proven to wait for each other.",
);

/// How many entries of each queue a report shows.
const SHOWN: usize = 4;
/// Threads of ours that act only when a frame comes.
const REACTIVE: [&str; 2] = ["ferry-progress", "ferry-network"];

pub(super) fn watch(device: &Device, settings: &Settings) -> Result<()> {
    if DETECT_DEADLOCK.get(settings)? {
        device.observe_stalls(report);
    }
    Ok(())
}

fn report(device: &Device, stall: Stall) {
    let (Ok(launcher), Some(threads), false) = (pmi(), Threads::survey(), stall.knows_other_jobs)
    else {
        return;
    };
    let one_caller = world().is_some_and(|world| world.thread_level != ThreadLevel::Multiple)
        && !uses_sessions()
        && THREADCOMMS.handles().is_empty();
    let certain = threads.workers == 0 && (one_caller || threads.programs == stall.threads);
    // Where another thread could still send, its running counts as something happening.
    let epoch = if certain { stall.epoch } else { stall.epoch ^ threads.activity.finish() };
    let word = mpi_pmi::Stall { epoch, certain, balance: stall.balance };
    // A launcher that has gone ends the job in its own way.
    _ = launcher.report_stall(word, || view(device));
}

#[derive(Default)]
struct Threads {
    programs: usize,
    /// Ours, doing work for the program.
    workers: usize,
    /// The CPU time of the others, in units so coarse that a thread that only naps rarely shows.
    activity: DefaultHasher,
}

impl Threads {
    fn survey() -> Option<Self> {
        let mut threads = Self::default();
        for task in fs::read_dir("/proc/self/task").ok()? {
            let stat = fs::read(task.ok()?.path().join("stat")).ok()?;
            let stat = String::from_utf8_lossy(&stat);
            let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
            match name {
                _ if REACTIVE.contains(&name) => continue,
                _ if name.starts_with("ferry-")
                    && !stat.starts_with(&format!("{} ", std::process::id())) =>
                {
                    threads.workers += 1
                }
                _ => threads.programs += 1,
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

fn view(device: &Device) -> View {
    let mut entries = Vec::<(Queue, Option<Endpoint>, Pattern)>::new();
    let comms: Vec<_> = COMMS.iter().collect();
    // Other contexts carry the library's own messages, which the call's name explains better.
    let by_context: std::collections::HashMap<_, _> =
        comms.iter().map(|comm| (comm.context(), comm)).collect();
    device.inspect_queues(|waiting| {
        let entry = match waiting {
            Waiting::Receive(from, pattern) => (Queue::Posted, from, pattern),
            Waiting::Send(to, pattern) => (Queue::Sends, Some(to), pattern),
            Waiting::Unexpected(from, pattern) => (Queue::Unexpected, Some(from), pattern),
        };
        if by_context.contains_key(&entry.2.context())
            && entries.iter().filter(|known| known.0 == entry.0).count() < SHOWN
        {
            entries.push(entry);
        }
    });
    let item = |(queue, peer, pattern): (Queue, Option<Endpoint>, Pattern)| {
        let comm = by_context[&pattern.context()];
        let name = match String::from_utf8_lossy(comm.name().as_ref()).into_owned() {
            name if name.is_empty() => format!(
                "a communicator of {} ranks (context {:x})",
                comm.size(),
                pattern.context().number()
            ),
            name => name,
        };
        let peer = peer.map(|peer| peer.0).filter(|peer| *peer < device.job_size());
        Item { queue, peer, tag: pattern.tag().map(|tag| tag.0), comm: name }
    };
    let (call, place) = caller(&Backtrace::force_capture().to_string());
    View { call, place, items: entries.into_iter().map(item).collect() }
}

/// The innermost MPI function in a backtrace, and where the program called it. Unwinding costs the
/// calls themselves nothing, where noting their names would.
fn caller(backtrace: &str) -> (String, String) {
    let mut frames = Vec::<(&str, &str)>::new();
    for line in backtrace.lines().map(str::trim) {
        match (line.strip_prefix("at "), line.split_once(": "), frames.last_mut()) {
            (Some(place), _, Some(frame)) => frame.1 = place,
            (_, Some((_, function)), _) => frames.push((function, "")),
            _ => {}
        }
    }
    let mut outwards = frames.iter();
    let call = outwards.find_map(|frame| mpi_name(frame.0)).unwrap_or("an MPI call");
    let is_ours = |function: &str| mpi_name(function).is_some() || function.contains("mpifort::");
    let place = outwards.find(|frame| !is_ours(frame.0)).map_or("", |frame| frame.1);
    // Compilers differ in whether they give a column.
    let place = place.trim_start_matches("./").splitn(3, ':').take(2).collect::<Vec<_>>().join(":");
    (call.into(), place)
}

/// The MPI function that a symbol is, in C or Fortran, or that it is a part of.
fn mpi_name(symbol: &str) -> Option<&str> {
    let mut names = symbol.split("::").map(|name| name.strip_prefix(['P', 'p']).unwrap_or(name));
    let prefixes: &[_] =
        if symbol.contains("::") { &["MPI_", "MPIX_"] } else { &["MPI_", "MPIX_", "mpi_"] };
    names.find(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}
