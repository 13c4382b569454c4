//! A rank's record of its recent collectives, against which other ranks' probes are checked.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use mpi_adi::{
    ActiveMessage, Buffer, ContextId, Declaration, Device, Endpoint, Envelope, Pattern, Rank,
    Result, Service, Setting, Settings, Tag,
};
use mpi_handles::BiasedLock;

use crate::circle::Peer;
use crate::signature::{Mismatch, Side, Signature};

const PATIENCE: Setting<usize> = Setting::new(
    "FERRY_COLLECTIVE_PATIENCE",
    "500",
    "Milliseconds that a collective waits for a rank before asking whether it made the same call; \
     0 never asks.",
);
const WARM_UP: Setting<usize> = Setting::new(
    "FERRY_COLLECTIVE_WARM_UP",
    "64",
    "Collectives on a communicator before it gets shared memory and levels. A call counts once \
     for every 16 ranks, up to 8 times, and once more for each 8 KiB of data. All ranks need the same value.",
);
const AREAS: Setting<usize> = Setting::new(
    "FERRY_COLLECTIVE_AREAS",
    "64",
    "The most shared-memory areas that a rank keeps for collectives. Further communicators use \
     messages.",
);

/// The settings that this crate reads.
pub const SETTINGS: &[Declaration] =
    &[PATIENCE.declaration, WARM_UP.declaration, AREAS.declaration];

/// The calls that each lane remembers.
const MEMORY: usize = 256;

/// What one rank's teams share.
pub struct Ledger {
    lanes: [Lane; ContextId::LANES],
    /// Counts the mismatches that other ranks have reported.
    reports: AtomicU32,
    /// Each shared-memory area holds a clone.
    areas: Arc<()>,
    most_areas: usize,
    /// What a collective that has waited long was last seen to wait for, and when.
    pub(crate) awaited: BiasedLock<Option<(ContextId, Endpoint, u64)>>,
    pub(crate) patience_ms: u64,
    pub(crate) warm_up: u32,
}

#[derive(Default)]
#[repr(align(128))]
struct Lane(BiasedLock<History>);

#[derive(Default)]
pub(crate) struct History {
    calls: Vec<Record>,
    oldest: usize,
    failures: Vec<(ContextId, Tag, Mismatch)>,
}

/// This rank's version of one call.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub context: ContextId,
    pub tag: Tag,
    pub ours: Side,
    /// As given to [`Signature::new`].
    pub ranks: u32,
}

impl Record {
    /// The mismatch, if `rank` has another signature for this call.
    #[inline(always)]
    pub fn compare(&self, rank: u32, signature: Signature) -> Option<Mismatch> {
        let theirs = Side { rank, signature };
        (signature != self.ours.signature).then_some(Mismatch {
            theirs,
            ours: self.ours,
            ranks: self.ranks,
        })
    }

    /// Looks for a message that another version of this call has left unreceived, and drops it.
    pub fn find_stray(&self, device: &impl Device) -> Option<Mismatch> {
        let stray = device.probe(Pattern::new(self.context, None, Some(self.tag)))?.envelope;
        let mismatch = self.compare(Peer(stray.source.0).rank().0, Signature(stray.note))?;
        if let Some((claim, _)) = device.claim(Pattern::exactly(&stray)) {
            // SAFETY: the buffer is empty.
            device.release(unsafe { device.start_receive_claimed(claim, Buffer::EMPTY) });
        }
        Some(mismatch)
    }

    /// Asks `peer` to answer if its version of this call is another.
    pub fn ask(&self, device: &impl Device, peer: Endpoint) {
        self.tell(device, peer, &[]);
    }

    fn tell(&self, device: &impl Device, peer: Endpoint, head: &[u8]) {
        let Self { context, tag, ours, .. } = *self;
        let envelope = Envelope { context, source: Rank(ours.rank), tag, note: ours.signature.0 };
        // SAFETY: the body is empty.
        unsafe { device.send_active(peer, Service::COLLECTIVE, envelope, head, Buffer::EMPTY) };
    }
}

impl History {
    #[inline(always)]
    pub fn push(&mut self, record: Record) {
        if self.calls.len() < MEMORY {
            return self.calls.push(record);
        }
        self.calls[self.oldest % MEMORY] = record;
        self.oldest = self.oldest.wrapping_add(1);
    }

    fn failure(&self, context: ContextId, tag: Tag) -> Option<Mismatch> {
        self.failures.iter().find(|known| (known.0, known.1) == (context, tag)).map(|known| known.2)
    }
}

impl Ledger {
    /// Makes the ledger of the rank that `device` serves, and starts to answer probes.
    pub fn new<D: Device>(device: &D, settings: &Settings) -> Result<Arc<Self>> {
        let ledger = Arc::new(Self {
            lanes: Default::default(),
            reports: AtomicU32::new(0),
            areas: Arc::new(()),
            awaited: BiasedLock::new(None),
            most_areas: AREAS.get(settings)?,
            patience_ms: PATIENCE.get(settings)?.min(u32::MAX as usize) as u64,
            warm_up: WARM_UP.get(settings)?.try_into().unwrap_or(u32::MAX),
        });
        let served = ledger.clone();
        device
            .serve(Service::COLLECTIVE, Arc::new(move |device, probe| served.hear(device, probe)));
        Ok(ledger)
    }

    /// The context of a collective that has waited long, and the rank that it waits for. Only a
    /// thread that has just made progress is sure to be told.
    pub fn awaited(&self) -> Option<(ContextId, Endpoint)> {
        let (context, peer, seen_ms) = (*self.awaited.lock())?;
        (crate::call::coarse_ms() <= seen_ms + 50).then_some((context, peer))
    }

    /// Reports a mismatch that no recent call could see. Call it after the last barrier.
    pub fn audit(&self, device: &impl Device) -> Result<()> {
        for lane in &self.lanes {
            let calls = lane.0.lock().calls.clone();
            calls.iter().try_for_each(|record| self.audit_call(device, record))?;
        }
        Ok(())
    }

    /// Reports a mismatch in one call, unless that call has reported it.
    pub(crate) fn audit_call(&self, device: &impl Device, record: &Record) -> Result<()> {
        match record.find_stray(device) {
            Some(mismatch) if self.failure(record).is_none() => {
                self.note_failure(record.context, record.tag, mismatch);
                Err(mismatch.into())
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(crate) fn history(&self, context: ContextId) -> &BiasedLock<History> {
        &self.lanes[context.lane()].0
    }

    /// The mismatch that a call is known to have.
    pub(crate) fn failure(&self, record: &Record) -> Option<Mismatch> {
        let any = self.reports.load(Acquire) > 0;
        any.then(|| self.history(record.context).lock().failure(record.context, record.tag))?
    }

    /// Keeps a mismatch, for this rank's call and for any rank that waits for it.
    pub(crate) fn note_failure(&self, context: ContextId, tag: Tag, mismatch: Mismatch) {
        let failures = &mut self.history(context).lock().failures;
        if failures.len() == MEMORY {
            failures.remove(0);
        }
        failures.push((context, tag, mismatch));
        self.reports.fetch_add(1, Release);
    }

    /// A token to hold with a shared-memory area, unless there are enough of those.
    pub(crate) fn permit_area(&self) -> Option<Arc<()>> {
        (Arc::strong_count(&self.areas) <= self.most_areas).then(|| self.areas.clone())
    }

    /// A probe has no bytes. Its answer, which only a mismatch gets, has that mismatch.
    fn hear(&self, device: &impl Device, message: ActiveMessage<'_>) {
        let Envelope { context, source, tag, note } = message.envelope;
        if let Ok(mismatch) = bytemuck::try_pod_read_unaligned(message.bytes) {
            self.note_failure(context, tag, mismatch);
            return device.wake(device.endpoint());
        }
        let history = self.history(context).lock();
        let found = history.calls.iter().find(|call| (call.context, call.tag) == (context, tag));
        let (Some(record), failure) = (found.copied(), history.failure(context, tag)) else {
            return;
        };
        drop(history);
        let for_asker = |seen: Mismatch| Mismatch { theirs: seen.ours, ours: seen.theirs, ..seen };
        if let Some(answer) = record.compare(source.0, Signature(note)).map(for_asker).or(failure) {
            record.tell(device, message.from, bytemuck::bytes_of(&answer));
        }
    }
}
