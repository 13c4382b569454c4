//! Describes what this rank is waiting for, in the program's terms.

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::collections::HashMap;

use mpi_adi::{ContextId, Device as _, Endpoint, Pattern, Tag};
use mpi_coll::Team;
use mpi_core::request::Source;
use mpi_device_ch3 as ch3;
use mpi_pmi::{Item, Queue, View};

use super::{COMMS, Comm, Device, active_process};

/// How many entries of each queue a view has.
const SHOWN: u64 = 8;

thread_local! {
    /// The arguments of this thread's last blocking probe, which is in no queue.
    static PROBE: Cell<Option<(ContextId, Source, Option<Tag>)>> = const { Cell::new(None) };
}

#[inline]
pub fn note_probe(comm: &Comm, source: Source, tag: Option<Tag>) {
    PROBE.set(Some((comm.context(), source, tag)));
}

/// A waiting thread must ask this before it does anything slow.
pub(super) fn awaited_by_collective() -> Option<(ContextId, Endpoint)> {
    active_process()?.world().ledger().awaited()
}

fn item(queue: Queue, comm: &Comm, peer: Option<Endpoint>, tag: Option<Tag>) -> Item {
    let mut name = String::from_utf8_lossy(comm.name().as_ref()).into_owned();
    if name.is_empty() {
        let (size, context) = (comm.size(), comm.context().number());
        name = format!("a communicator of {size} ranks with context {context:x}");
    }
    let ours = |peer: Endpoint| peer.0 < comm.device().job_size();
    let peer = peer.map(|peer| if ours(peer) { peer.0 } else { Item::STRANGER });
    Item { queue, peer, tag: tag.map(|tag| tag.0), comm: name, bytes: 0, unbuffered: false }
}

/// The view of a rank in which no thread waits.
pub(super) fn of_queues(device: &Device) -> View {
    // Other contexts carry the library's own messages, which the call's name explains better.
    let comms: HashMap<_, _> = COMMS.iter().map(|comm| (comm.context(), comm)).collect();
    let (mut entries, mut totals) = (Vec::new(), [0u64; 3]);
    device.inspect_queues(|entry| {
        let queue = match entry.queue {
            ch3::Queue::Posted => Queue::Posted,
            ch3::Queue::Sends => Queue::Sends,
            ch3::Queue::Unexpected => Queue::Unexpected,
        };
        if comms.contains_key(&entry.pattern.context()) {
            totals[queue as usize] += 1;
            entries.extend((totals[queue as usize] <= SHOWN).then_some((queue, entry)));
        }
    });
    let items = entries.into_iter().map(|(queue, entry): (_, ch3::Waiting)| {
        let pattern: Pattern = entry.pattern;
        let plain = item(queue, &comms[&pattern.context()], entry.peer, pattern.tag());
        let unbuffered = queue == Queue::Sends && mpi_core::p2p::is_unbuffered(entry.note);
        Item { bytes: entry.bytes as u64, unbuffered, ..plain }
    });
    let left_out = totals.map(|total| total.saturating_sub(SHOWN));
    View { items: items.collect(), left_out, ..View::default() }
}

/// The view of a rank, for the thread that waits in it.
pub(super) fn of_waiter(device: &Device, collective: Option<(ContextId, Endpoint)>) -> View {
    let (call, place) = call_site();
    let is_probe = call.to_lowercase().contains("probe");
    let probe = PROBE.get().filter(|_| is_probe).and_then(|(context, source, tag)| {
        let comm = COMMS.iter().find(|comm| comm.context() == context)?;
        let peer = if let Source::Rank(rank) = source { comm.peer(rank).ok() } else { None };
        Some(item(Queue::Probe, &comm, peer, tag))
    });
    let collective = collective.and_then(|(context, peer)| {
        let comm = COMMS.iter().find(|comm| comm.collective_context() == context)?;
        Some(item(Queue::Collective, &comm, Some(peer), None))
    });
    let mut view = View { call, place, ..of_queues(device) };
    view.items.splice(..0, probe.into_iter().chain(collective));
    view
}

/// The innermost MPI function that this thread is in, and where the program called it. Unwinding costs the
/// calls themselves nothing, where noting their names would.
pub fn call_site() -> (String, String) {
    let backtrace = Backtrace::force_capture().to_string();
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
    let is_ours = |function: &str| {
        mpi_name(function).is_some()
            || ["mpifort::", "ferry_trace::"].iter().any(|name| function.contains(name))
    };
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
