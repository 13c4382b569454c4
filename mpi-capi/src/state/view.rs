//! Describes what this rank is waiting for, in the program's terms.

use std::cell::Cell;
use std::collections::HashMap;

use mpi_adi::{ContextId, Device as _, Endpoint, Pattern, Tag};
use mpi_coll::Team;
use mpi_core::request::Source;
use mpi_device_ch3 as ch3;
use mpi_pmi::{Item, Queue, View};

use super::{COMMS, Comm, Device, active_process, call_site};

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
    let comms: HashMap<_, _> = COMMS.iter().map(|comm| (comm.context().number(), comm)).collect();
    let (mut entries, mut totals) = (Vec::new(), [0u64; 3]);
    device.inspect_queues(|entry| {
        let queue = match entry.queue {
            ch3::Queue::Posted => Queue::Posted,
            ch3::Queue::Sends => Queue::Sends,
            ch3::Queue::Unexpected => Queue::Unexpected,
        };
        if comms.contains_key(&entry.pattern.context().number()) {
            totals[queue as usize] += 1;
            entries.extend((totals[queue as usize] <= SHOWN).then_some((queue, entry)));
        }
    });
    let items = entries.into_iter().map(|(queue, entry): (_, ch3::Waiting)| {
        let pattern: Pattern = entry.pattern;
        let plain = item(queue, &comms[&pattern.context().number()], entry.peer, pattern.tag());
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
