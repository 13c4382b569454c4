//! Room for a message that changes hands with it, so that the reply goes into the same cache lines.
//!
//! A line of a ring's stage moves twice for each use: the writer takes it back before the reader
//! fetches it. A reader that keeps the lines for its own next message saves the first move. Two
//! ranks have a tray from each of their private rings; one that holds neither uses its stage.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::{Pod, Zeroable};
use mpi_adi::Header;
use mpi_handles::locked;

use crate::file::Mapping;
use crate::layout::TRAY_OFFSET;
use crate::ring::Frame;

/// The longest message that fits a tray.
pub const TRAY: usize = 128 << 10;
/// The kind of a frame whose payload is a [`Ticket`].
pub const IN_TRAY: u8 = 254;

/// Says what a frame really is, and where its payload lies.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Ticket {
    pub offset: u32,
    pub len: u32,
    pub kind: u8,
    /// The tray's number, as the sender counts them.
    pub tray: u8,
    /// Not zero if the receiver then holds the tray.
    pub is_last: u16,
}

#[derive(Default)]
struct Tray {
    /// Of the ring that it lies behind.
    mapping: OnceLock<Arc<Mapping>>,
    /// Set by the receiver and cleared by the sender, which may be different threads.
    held: AtomicBool,
}

/// One rank's view of the two trays that it shares with a peer: its own is the first.
#[derive(Default)]
pub struct Trays {
    both: [Tray; 2],
    /// Whether the peer's came last, and so is the warmer.
    prefers_second: AtomicBool,
}

/// A rank's trays, by lane and peer. Its senders and inboxes find each other here.
#[derive(Default)]
pub struct Rack(Mutex<BTreeMap<(usize, u16), Arc<Trays>>>);

impl Rack {
    pub fn get(&self, lane: usize, peer: u16) -> Arc<Trays> {
        locked(&self.0).entry((lane, peer)).or_default().clone()
    }
}

impl Trays {
    /// Adds the tray of this rank's ring. Only the sender that succeeds may [`pick`](Self::pick).
    pub fn add_own(&self, ring: &Arc<Mapping>) -> bool {
        let is_first = self.both[0].mapping.set(ring.clone()).is_ok();
        if is_first {
            self.both[0].held.store(true, Release);
        }
        is_first
    }

    /// Adds the tray of the peer's ring.
    pub fn add_other(&self, ring: &Arc<Mapping>) {
        self.both[1].mapping.get_or_init(|| ring.clone());
    }

    #[inline(always)]
    fn start(&self, tray: u8) -> *mut u8 {
        let mapping = self.both[usize::from(tray)].mapping.get();
        mapping.expect("a tray is added before it is used").at(TRAY_OFFSET)
    }

    /// Gives up a tray that this rank holds, with its number, for the caller to fill and send.
    #[inline(always)]
    pub fn pick(&self) -> Option<(u8, *mut u8)> {
        let preferred = u8::from(self.prefers_second.load(Relaxed));
        let is_held = |&tray: &u8| self.both[usize::from(tray)].held.load(Acquire);
        let tray = [preferred, preferred ^ 1].into_iter().find(is_held)?;
        self.both[usize::from(tray)].held.store(false, Relaxed);
        Some((tray, self.start(tray)))
    }

    /// The frame that one of kind [`IN_TRAY`] stands for, and the ticket to [`pass`](Self::pass).
    #[inline(always)]
    pub fn open<'a>(&self, frame: Frame<'a>) -> (Frame<'a>, Ticket) {
        let ticket: Ticket = bytemuck::pod_read_unaligned(frame.payload);
        let (offset, len) = (ticket.offset as usize, ticket.len as usize);
        assert!(offset + len <= TRAY);
        // SAFETY: it is within the tray, which nobody writes until this frame has been passed.
        let payload =
            unsafe { std::slice::from_raw_parts(self.start(ticket.tray ^ 1).add(offset), len) };
        (Frame { header: Header { kind: ticket.kind, ..frame.header }, payload, ..frame }, ticket)
    }

    /// Notes that a frame's payload has been read.
    #[inline(always)]
    pub fn pass(&self, ticket: Ticket) {
        if ticket.is_last != 0 {
            self.prefers_second.store(ticket.tray == 0, Relaxed);
            self.both[usize::from(ticket.tray ^ 1)].held.store(true, Release);
        }
    }
}
