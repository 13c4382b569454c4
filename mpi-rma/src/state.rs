//! What a window's calls share with its message handler.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use mpi_adi::{
    Buffer, ContextId, Device, Endpoint, Envelope, Error, KeptBuffer, Lease, Rank, Segment, Service,
};
use mpi_core::request::Promise;
use mpi_dataloop::Datatype;
use mpi_handles::BiasedLock;

use crate::Lock;
use crate::control::Control;
use crate::regions::{Regions, footprint};
use crate::wire::{Message, Serial, has_reached};

/// Why this rank may access a member now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permit {
    None,
    Fence,
    Started,
    /// A lock that the program promised nobody contends for, so that it was not taken.
    Unchecked,
    Shared,
    Exclusive,
}

impl Permit {
    #[inline(always)]
    pub fn is_passive(self) -> bool {
        self as u8 >= Self::Unchecked as u8
    }

    pub fn lock(self) -> Option<Lock> {
        match self {
            Self::Shared => Some(Lock::Shared),
            Self::Exclusive => Some(Lock::Exclusive),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct PermitCell(AtomicU8);

impl PermitCell {
    #[inline(always)]
    pub fn get(&self) -> Permit {
        match self.0.load(Relaxed) {
            0 => Permit::None,
            1 => Permit::Fence,
            2 => Permit::Started,
            3 => Permit::Unchecked,
            4 => Permit::Shared,
            _ => Permit::Exclusive,
        }
    }

    pub fn set(&self, permit: Permit) {
        self.0.store(permit as u8, Relaxed);
    }
}

/// One rank of the window, as this rank sees it.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Member {
    /// Its part in this process, if loads and stores reach it.
    pub mapped: Option<NonNull<u8>>,
    pub size: usize,
    pub unit: usize,
    /// Only members on this host have one.
    pub control: Option<NonNull<Control>>,
    pub permit: PermitCell,
    /// The last message sent to it, the last that it will answer, and the last that it has.
    pub sent: AtomicU32,
    pub asked: AtomicU32,
    pub done: AtomicU32,
    /// Spare the messages that would ask and tell how far each side has served the other. Only a
    /// member on this host has them, and none in a dynamic window, where they could overtake a refusal.
    pub receipts: Option<Receipts>,
    /// The address of its part in its own process.
    pub base: usize,
    pub endpoint: Endpoint,
    /// For how many more small accesses it counts as too busy to answer.
    pub busy: AtomicU32,
    /// How many of the latest waits for it were long, in a row.
    pub long_waits: AtomicU32,
    pub denies_single_copy: AtomicBool,
    pub granted: AtomicBool,
    /// Its exposure epochs that this rank has not started.
    pub posts: AtomicU32,
    pub link: BiasedLock<Link>,
    /// The number of the lease on its part, if the network can reach that by RDMA, or else zero.
    pub lease: u64,
    /// The last such get or flush.
    pub ticket: AtomicU64,
    /// How many such puts there have been, and how many of them a flush has followed.
    pub puts: AtomicU64,
    pub flushed_puts: AtomicU64,
}

/// Two shared words, each with the last message that one side has served.
#[derive(Clone, Copy)]
pub(crate) struct Receipts {
    pub theirs: NonNull<AtomicU32>,
    pub ours: NonNull<AtomicU32>,
}

/// The conversation with one member.
#[derive(Default)]
pub(crate) struct Link {
    pub awaited: VecDeque<Awaited>,
    pub awaited_bytes: usize,
    /// Whether the last answer refused a result.
    pub was_refused: bool,
    /// The datatype that each side last described to the other.
    pub layout_out: Option<Datatype>,
    pub layout_in: Option<Datatype>,
    pub partial_layout: Vec<u8>,
}

/// Where the answer to a message belongs.
pub(crate) struct Awaited {
    pub serial: Serial,
    pub result: KeptBuffer,
    pub skip: usize,
    pub len: usize,
    pub promise: Option<Promise>,
}

impl Member {
    #[inline(always)]
    pub fn control(&self) -> Option<&Control> {
        // SAFETY: the state that owns the member keeps the segment mapped; all fields are atomic.
        self.control.map(|control| unsafe { control.as_ref() })
    }

    /// Pairs with the release in the handler, which has stored every result by then.
    #[inline(always)]
    pub fn has_done(&self, serial: Serial) -> bool {
        has_reached(self.done.load(Acquire), serial)
    }

    /// The last message that it is known to have served.
    #[inline(always)]
    pub fn served(&self) -> Serial {
        // SAFETY: as for `control`.
        self.receipts
            .map_or(&self.done, |receipts| unsafe { receipts.theirs.as_ref() })
            .load(Acquire)
    }

    /// Tells it that its messages up to `serial` are served, if that needs no message.
    #[inline(always)]
    pub fn give_receipt(&self, device: &impl Device, serial: Serial) {
        if let Some(receipts) = self.receipts {
            // SAFETY: as for `control`.
            unsafe { receipts.ours.as_ref() }.store(serial, Release);
            device.wake(self.endpoint);
        }
    }

    /// Whether it has served every message, and every answer has come.
    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        self.served() == self.sent.load(Relaxed) && self.has_done(self.asked.load(Relaxed))
    }
}

pub(crate) struct State {
    pub members: Box<[Member]>,
    pub context: ContextId,
    pub rank: Rank,
    /// The members on this host.
    pub neighbours: Vec<Endpoint>,
    /// The memory attached to a dynamic window.
    pub regions: BiasedLock<Regions>,
    /// The origins that have ended their access to this rank's exposure epoch.
    pub completes: AtomicU32,
    /// The first refusal that the program has not heard of.
    pub refusal: BiasedLock<Option<Error>>,
    /// Ends before the memory does.
    pub _lease: Option<Lease>,
    pub _mappings: Vec<Segment>,
}

// SAFETY: the pointers lead to window memory, which MPI's epochs guard, and to atomics.
unsafe impl Send for State {}
// SAFETY: as for `Send`.
unsafe impl Sync for State {}

impl State {
    pub fn own_control(&self) -> &Control {
        self.members[self.rank.index()].control().expect("a rank is on its own host")
    }

    /// Whether all of `memory` is open to the others.
    #[inline]
    pub fn holds(&self, memory: Buffer<'_>) -> bool {
        let Member { base, size, .. } = self.members[self.rank.index()];
        let in_part =
            footprint(memory).is_some_and(|bytes| bytes.start >= base && bytes.end - base <= size);
        in_part || self.regions.lock().hold(memory)
    }

    /// Sends a message, and returns the bytes that wait for `to` to make room.
    #[inline]
    pub fn send(
        &self,
        device: &impl Device,
        to: &Member,
        (message, note): (Message, Serial),
        head: &[u8],
        body: &[u8],
    ) -> usize {
        let envelope =
            Envelope { note, ..Envelope::new(self.context, self.rank, message.encode()) };
        // SAFETY: a slice is readable.
        unsafe { device.send_active(to.endpoint, Service::RMA, envelope, head, Buffer::of(body)) }
    }

    /// Sends a message that has nothing but its meaning.
    pub fn signal(&self, device: &impl Device, to: &Member, message: Message) {
        self.send(device, to, (message, 0), &[], &[]);
    }

    /// Releases a lock on a member of this host.
    pub fn release(&self, device: &impl Device, control: &Control, lock: Lock) {
        if control.epoch_lock.release(lock) {
            self.neighbours.iter().for_each(|&neighbour| device.wake(neighbour));
        }
    }
}
