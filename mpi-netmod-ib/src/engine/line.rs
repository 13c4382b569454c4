//! One reliable connection, and what goes into its send queue.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::Arc;

use mpi_adi::{Span, Ticket};
use rustc_hash::FxHashMap;

use super::Adapter;
use super::arrivals::Scratch;
use super::calls::Call;
use crate::buffers::Vbuf;
use crate::fabric::{DEPTH, Pair, Remote, SHORT, Verb, Work};
use crate::packet::{HEAD, Head, Sort};
use crate::registry::Pinned;
use crate::ring;

/// Of requests that hold nothing, one in so many is signaled, which frees their places.
const SIGNAL_EVERY: usize = 32;

/// What the completion of a work request means.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Then {
    #[default]
    Nothing,
    /// The peer's adapter is alive.
    Alive,
    Sent(u64),
    Accessed(Ticket),
    Parted(Sort),
}

/// What a work request keeps until it is complete.
#[derive(Default)]
pub struct Held {
    pub vbuf: Option<Vbuf>,
    /// Where the buffer's bytes then belong, after a read.
    pub copy_to: Span,
    pub _pinned: Option<Arc<Pinned>>,
    /// How many pinned bytes it moves.
    pub lent: usize,
    pub then: Then,
}

impl Held {
    pub fn lending(pinned: Arc<Pinned>, lent: usize, then: Then) -> Self {
        Self { _pinned: Some(pinned), lent, then, ..Self::default() }
    }
}

/// How far the two sides are in closing the line. Each word is `Goodbye` or `Farewell`.
#[derive(Default)]
pub struct Parting {
    pub wanted: Option<Sort>,
    pub said: Option<Sort>,
    pub acknowledged: Option<Sort>,
    pub absorbed: Option<Sort>,
    /// Set once all frames before the word are delivered.
    pub heard: Option<Sort>,
}

pub struct Line {
    pub pair: Pair,
    pub call: Call,
    pub parting: Parting,
    pub failure: Option<String>,
    /// The signaled requests: each one's id, and the places in the queue that it frees.
    posted: VecDeque<(u64, usize, Held)>,
    used: usize,
    unsignaled: usize,
    /// Packets without a body. They need no credit, and go before all else.
    pub control: VecDeque<Head>,
    /// How many more of the peer's receives may be filled.
    pub credits: usize,
    /// The credits that the peer has yet to get back, and how many are worth a packet.
    pub owed: u16,
    instalment: u16,
    /// The ordered packets that have been sent, and those delivered.
    pub sent: u16,
    pub delivered: u16,
    /// The parts of a frame that have come, and their length.
    pub assembly: Option<(Scratch, usize)>,
    /// The peer's ring, while this process may write it.
    pub ring: Option<Remote>,
    pub writer: ring::Writer,
    pub reader: ring::Reader,
    /// The peer's recent short frames, and the epoch in which they were last counted.
    pub heat: (u32, u32),
    /// The keys of the peer's windows, by lease. `None` if it has none, or has not said yet.
    pub windows: FxHashMap<u64, Option<u32>>,
    /// Whether the peer has given a sign of life since the last check.
    pub lively: bool,
}

impl Line {
    /// `credits` are those that the peer starts with.
    pub fn new(pair: Pair, call: Call, credits: u16) -> Self {
        Self {
            pair,
            call,
            parting: Parting::default(),
            failure: None,
            posted: VecDeque::new(),
            used: 0,
            unsignaled: 0,
            control: VecDeque::new(),
            credits: 0,
            owed: 0,
            instalment: credits.div_ceil(2),
            sent: 0,
            delivered: 0,
            assembly: None,
            ring: None,
            writer: ring::Writer::default(),
            reader: ring::Reader::default(),
            heat: (0, 0),
            windows: FxHashMap::default(),
            lively: true,
        }
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.call.is_answered() && self.failure.is_none()
    }

    pub fn has_said_goodbye(&self) -> bool {
        self.parting.said.is_some()
    }

    /// Whether the peer may have destroyed its queue pair with every right.
    pub fn may_be_dead(&self) -> bool {
        self.parting.absorbed.is_some_and(|word| word == Sort::Farewell || self.has_said_goodbye())
    }

    /// Whether a failure would show without any further request.
    pub fn awaits_completion(&self) -> bool {
        !self.posted.is_empty()
    }

    /// The bytes of the program's memory that the requests in the queue move.
    pub fn lent(&self) -> usize {
        self.posted.iter().map(|(.., held)| held.lent).sum()
    }

    #[inline]
    pub fn owes_credit(&self) -> bool {
        self.owed >= self.instalment || self.reader.owes_report()
    }

    /// Whether so many requests can be posted now.
    #[inline]
    pub fn has_room(&self, adapter: &Adapter, requests: usize) -> bool {
        self.is_open() && self.used + requests <= DEPTH && requests <= adapter.signals
    }

    /// As [`has_room`](Self::has_room), for requests that each copy `len` bytes.
    #[inline]
    pub fn can_copy(&self, adapter: &mut Adapter, requests: usize, len: usize) -> bool {
        self.has_room(adapter, requests)
            && (len <= adapter.facts.inline || adapter.vbufs.has(requests, &mut *adapter.fabric))
    }

    /// As [`can_copy`](Self::can_copy), for packets with bodies of `len` bytes.
    #[inline]
    pub fn can_send(&self, adapter: &mut Adapter, packets: usize, len: usize) -> bool {
        packets <= self.credits && self.can_copy(adapter, packets, HEAD + len)
    }

    /// Posts a request, for which there must be room.
    ///
    /// # Safety
    /// `local` must be valid: now if it has no key, and otherwise for as long as `held` is kept.
    #[inline]
    pub unsafe fn post(
        &mut self,
        adapter: &mut Adapter,
        verb: Verb,
        (local, key): (Span, Option<u32>),
        held: Held,
    ) {
        adapter.last_id += 1;
        (self.used, self.unsignaled) = (self.used + 1, self.unsignaled + 1);
        let signaled =
            key.is_some() || held.then != Then::Nothing || self.unsignaled == SIGNAL_EVERY;
        if signaled {
            self.posted.push_back((adapter.last_id, std::mem::take(&mut self.unsignaled), held));
            adapter.signals -= 1;
        }
        let work = Work { verb, local, key, id: adapter.last_id, signaled };
        // SAFETY: the caller's promise, and `held` is kept until the completion.
        if let Err(error) = unsafe { adapter.fabric.post(&self.pair, work) } {
            self.failure = Some(format!("cannot post a work request: {error}"));
        }
    }

    /// Posts the `len` bytes that `fill` writes, after [`can_copy`](Self::can_copy).
    #[inline]
    pub fn post_copy(
        &mut self,
        adapter: &mut Adapter,
        verb: Verb,
        (len, then): (usize, Then),
        fill: impl FnOnce(&mut [MaybeUninit<u8>]),
    ) {
        let mut inline = [MaybeUninit::uninit(); SHORT];
        let mut vbuf = (len > adapter.facts.inline)
            .then(|| adapter.vbufs.take(&mut *adapter.fabric).expect("the caller has checked"));
        let key = vbuf.as_ref().map(|vbuf| vbuf.key);
        let room = match &mut vbuf {
            Some(vbuf) => vbuf.room(len),
            None => &mut inline[..len],
        };
        fill(room);
        let local = Span { address: room.as_ptr().expose_provenance(), len };
        // SAFETY: the bytes are on the stack and go inline, or are in the buffer that is held.
        unsafe { self.post(adapter, verb, (local, key), Held { vbuf, then, ..Held::default() }) }
    }

    /// Gives a head its place in the order and the news of the ring.
    #[inline]
    pub fn stamp(&mut self, head: &mut Head) {
        (head.serial, head.freed) = (self.sent, self.reader.tell());
        self.sent = self.sent.wrapping_add(head.sort().is_some_and(Sort::is_ordered).into());
    }

    /// Sends a packet with the `len` bytes that `fill` writes, after [`can_send`](Self::can_send).
    #[inline]
    pub fn send(
        &mut self,
        adapter: &mut Adapter,
        mut head: Head,
        (len, then): (usize, Then),
        fill: impl FnOnce(&mut [MaybeUninit<u8>]),
    ) {
        let sort = head.sort().expect("it is our own");
        self.stamp(&mut head);
        head.count = std::mem::take(&mut self.owed);
        self.credits -= usize::from(sort.has_body());
        // These need an answer even from a process that is computing.
        let verb =
            if matches!(sort, Sort::Recall | Sort::Lookup) { Verb::Solicit } else { Verb::Send };
        self.post_copy(adapter, verb, (HEAD + len, then), |room| {
            let (front, body) = room.split_at_mut(HEAD);
            front.write_copy_of_slice(bytemuck::bytes_of(&head));
            if len > 0 {
                fill(body);
            }
        });
    }

    /// Queues the word that closes the line, if that is wanted. Nothing else may be waiting.
    pub fn say_last_word(&mut self) {
        if let Some(word) = self.parting.wanted.filter(|word| self.parting.said != Some(*word)) {
            self.parting.said = Some(word);
            self.control.push_back(Head::new(word, 0, 0));
        }
    }

    /// Sends the control packets and the credit that are due. Says whether all went.
    pub fn post_control(&mut self, adapter: &mut Adapter) -> bool {
        while !self.control.is_empty() || self.owes_credit() && !self.may_be_dead() {
            if !self.can_copy(adapter, 1, HEAD) {
                return false;
            }
            let head = self.control.pop_front().unwrap_or(Head::new(Sort::Credit, 0, 0));
            let then = match head.sort() {
                Some(word @ (Sort::Goodbye | Sort::Farewell)) => Then::Parted(word),
                _ => Then::Nothing,
            };
            self.send(adapter, head, (0, then), |_| {});
        }
        true
    }

    /// Frees what the request with this id has held, and says what its completion means.
    #[inline]
    pub fn complete(&mut self, adapter: &mut Adapter, id: u64) -> Option<Then> {
        let (_, places, held) = self.posted.pop_front_if(|posted| posted.0 == id)?;
        (self.used, adapter.signals) = (self.used - places, adapter.signals + 1);
        if let Some(vbuf) = held.vbuf {
            if held.copy_to.len > 0 {
                // SAFETY: the promise of `start_access`, whose ticket is not done yet.
                unsafe { store(vbuf.bytes(held.copy_to.len), held.copy_to.address) };
            }
            adapter.vbufs.give_back(vbuf);
        }
        Some(held.then)
    }

    pub fn destroy(self, adapter: &mut Adapter) {
        adapter.fabric.destroy_pair(self.pair);
        adapter.signals += self.posted.len();
        let vbufs = self.posted.into_iter().filter_map(|(.., held)| held.vbuf);
        vbufs.for_each(|vbuf| adapter.vbufs.give_back(vbuf));
    }
}

/// Copies into the program's memory.
///
/// # Safety
/// So many bytes at `address` must be writable.
pub unsafe fn store(bytes: &[u8], address: usize) {
    // SAFETY: the caller's promise.
    unsafe { bytes.as_ptr().copy_to(std::ptr::with_exposed_provenance_mut(address), bytes.len()) }
}

/// Fills `room` from the program's memory.
///
/// # Safety
/// So many bytes at `address` must be readable.
pub unsafe fn load(address: usize, room: &mut [MaybeUninit<u8>]) {
    // SAFETY: the caller's promise.
    unsafe { room.as_mut_ptr().copy_from(std::ptr::with_exposed_provenance(address), room.len()) }
}
