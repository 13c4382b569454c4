//! What the completion queue brings, up to the frames in their order.

use std::io;

use mpi_adi::{Endpoint, Event, Header};
use slab::Slab;

use super::line::Then;
use super::{Engine, Peer};
use crate::buffers::{Pool, Vbuf};
use crate::fabric::{Completion, Fabric, Outcome, Remote, Rights};
use crate::packet::{BODY, FRAME, HEAD, Head, Sort};

/// Marks the id of a receive.
const RECEIVE: u64 = 1 << 62;
/// The receives that are posted for each line beyond its credits, for packets that need none.
const UNCREDITED: usize = 4;
pub const MALFORMED: &str = "it sent a malformed packet";

/// The shared receive queue.
pub struct Receives {
    posted: Slab<Vbuf>,
    pool: Pool,
}

impl Receives {
    pub fn new(fabric: &mut dyn Fabric, bound: usize) -> io::Result<Self> {
        let mut pool = Pool::new(HEAD + BODY, bound, Rights::Local);
        pool.grow(fabric).map(|()| Self { posted: Slab::new(), pool })
    }

    #[inline]
    pub fn post(&mut self, fabric: &mut dyn Fabric, vbuf: Vbuf) -> bool {
        let (memory, key) = (vbuf.memory, vbuf.key);
        let index = self.posted.insert(vbuf);
        // SAFETY: the buffer stays in `posted` until its completion.
        let posted = unsafe { fabric.post_receive(RECEIVE | index as u64, memory, key) }.is_ok();
        if !posted {
            self.pool.give_back(self.posted.remove(index));
        }
        posted
    }

    /// Grows to what so many lines can fill. Past the bound, adapters retry until there is room.
    pub fn provide(&mut self, fabric: &mut dyn Fabric, lines: usize, credits: u16) {
        while self.pool.in_use() < lines * (usize::from(credits) + UNCREDITED)
            && self.pool.take(fabric).is_some_and(|vbuf| self.post(fabric, vbuf))
        {}
    }
}

/// Room for a whole frame, aligned as payloads must be.
pub struct Scratch(Box<[u128]>);

impl Default for Scratch {
    fn default() -> Self {
        Self(vec![0; FRAME / 16].into())
    }
}

impl Scratch {
    pub fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// An ordered packet that waits to be delivered.
pub struct Arrival {
    pub from: Endpoint,
    head: Head,
    pub vbuf: Vbuf,
    len: usize,
}

pub enum Payload {
    Received(Vbuf),
    /// It starts at this offset.
    Copied(Scratch, usize),
}

/// A frame that has left the engine, so that its sink can run without the lock.
pub struct Delivery {
    pub from: Endpoint,
    pub header: Header,
    pub payload: Payload,
    pub len: usize,
}

impl Delivery {
    #[inline]
    pub fn event(&mut self) -> Event<'_> {
        let payload = match &mut self.payload {
            Payload::Received(vbuf) => &vbuf.bytes(HEAD + self.len)[HEAD..],
            Payload::Copied(scratch, start) => &scratch.bytes()[*start..][..self.len],
        };
        Event::Frame { from: self.from, header: self.header, payload }
    }
}

impl Engine {
    /// Takes the completions, and posts what they have made room for.
    #[inline]
    pub fn absorb(&mut self) {
        // A stream of completions must not keep the caller here.
        for _ in 0..64 {
            let more = self.adapter.fabric.poll(&mut self.completions);
            if !self.completions.is_empty() {
                let mut completions = std::mem::take(&mut self.completions);
                completions.drain(..).for_each(|completion| self.absorb_one(completion));
                self.completions = completions;
            }
            if !more {
                return self.catch_up();
            }
        }
        self.eased = true;
        self.catch_up();
    }

    fn absorb_one(&mut self, completion: Completion) {
        let (pair, id, outcome) = match completion {
            Completion::Datagram(bytes) => return self.on_datagram(&bytes),
            Completion::Request { pair, id, outcome } => (pair, id, outcome),
        };
        let index = (id & RECEIVE != 0).then_some((id & !RECEIVE) as usize);
        let mut vbuf = index.and_then(|index| self.receives.posted.try_remove(index));
        if let Some(&from) = self.pairs.get(&pair) {
            match self.on_outcome(from, id, outcome, &mut vbuf) {
                Ok(false) => {}
                Ok(true) => self.list(from),
                Err(cause) => self.fail(from, cause),
            }
        }
        if let Some(vbuf) = vbuf {
            self.receives.post(&mut *self.adapter.fabric, vbuf);
        }
    }

    /// Says whether the peer now needs serving.
    fn on_outcome(
        &mut self,
        from: Endpoint,
        id: u64,
        outcome: Outcome,
        vbuf: &mut Option<Vbuf>,
    ) -> Result<bool, String> {
        let Some(Peer { line: Some(line), transfers, accesses, .. }) = self.peers.get_mut(&from)
        else {
            return Ok(false);
        };
        line.lively = true;
        let len = match outcome {
            Outcome::Failed(status) => return Err(format!("a work request failed with {status}")),
            Outcome::Done => {
                match line.complete(&mut self.adapter, id) {
                    Some(Then::Sent(token)) => self.events.push_back(Event::Sent(token)),
                    Some(Then::Accessed(ticket)) => (accesses.done, self.eased) = (ticket, true),
                    Some(Then::Parted(word)) => line.parting.acknowledged = Some(word),
                    Some(Then::Alive) => line.lively = false,
                    Some(Then::Nothing) | None => {}
                }
                return Ok(line.parting.acknowledged.is_some());
            }
            Outcome::Announced(landing) => {
                line.call.take_as_answered();
                self.events.extend(transfers.land(landing, None).ok_or(MALFORMED)?);
                return Ok(true);
            }
            Outcome::Received(len) => len,
        };
        let bytes = vbuf.as_ref().filter(|_| len <= HEAD + BODY).ok_or(MALFORMED)?.bytes(len);
        let (head, body) = bytes.split_at_checked(HEAD).ok_or(MALFORMED)?;
        let head: Head = bytemuck::pod_read_unaligned(head);
        let (sort, subject) = (head.sort().ok_or(MALFORMED)?, head.words[0]);
        let opened = line.call.take_as_answered();
        line.credits += usize::from(head.count);
        line.writer.learn(head.freed);
        match sort {
            Sort::Frame | Sort::Part | Sort::Returned | Sort::Credit => {}
            Sort::Goodbye | Sort::Farewell => line.parting.absorbed = Some(sort),
            Sort::Piece => {
                line.owed += 1;
                self.events.extend(transfers.land(subject as u32, Some(body)).ok_or(MALFORMED)?);
            }
            Sort::Offer => line.ring = head.key().map(|key| Remote { address: subject, key }),
            Sort::Recall => {
                if line.ring.take().is_some() && !line.has_said_goodbye() {
                    line.control.push_back(Head::new(Sort::Returned, 0, 0));
                }
            }
            Sort::Key => transfers.learn_key(subject as u32, head.key()),
            Sort::Lookup => {
                let key = self.identity.registry.window_key(&mut *self.adapter.fabric, subject);
                line.control.push_back(Head::with_key(Sort::Found, subject, key));
            }
            Sort::Found => _ = line.windows.insert(subject, head.key()),
        }
        if let Some(vbuf) = vbuf.take_if(|_| sort.is_ordered()) {
            self.inbox.push_back(Arrival { from, head, vbuf, len: len - HEAD });
        }
        Ok(opened || sort == Sort::Piece || !line.control.is_empty())
    }

    /// The next transfer that has ended.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event<'static>> {
        self.events.pop_front()
    }

    /// The next frame. Each peer's come in the order of their serial numbers, by either way.
    #[inline]
    pub fn next_frame(&mut self) -> Option<Delivery> {
        while let Some(&Arrival { from, head, .. }) = self.inbox.front() {
            let line = self.peers.get(&from)?.line.as_ref()?;
            if head.serial != line.delivered {
                // A write is in memory before a later send completes, so the ring has the gap.
                let earlier = self.read_ring_of(from);
                if earlier.is_none() {
                    self.end_line(from, Some("its packets are out of order"));
                }
                return earlier;
            }
            let arrival = self.inbox.pop_front()?;
            if let Some(delivery) = self.deliver(arrival) {
                return Some(delivery);
            }
        }
        self.read_any_ring()
    }

    #[inline]
    fn deliver(&mut self, Arrival { from, head, vbuf, len }: Arrival) -> Option<Delivery> {
        let (line, sort) = (self.peers.get_mut(&from)?.line.as_mut()?, head.sort()?);
        line.delivered = line.delivered.wrapping_add(1);
        line.owed += u16::from(sort.has_body());
        let (header, due) = (head.header(), line.owes_credit() || !sort.has_body());
        let mut whole = None;
        match sort {
            Sort::Frame if line.assembly.is_none() => {
                self.count_short_frame(from, len);
                if due {
                    self.list(from);
                }
                return Some(Delivery { from, header, payload: Payload::Received(vbuf), len });
            }
            Sort::Frame | Sort::Part => {
                let fresh = || (self.spare.pop().unwrap_or_default(), 0);
                let (scratch, filled) = line.assembly.get_or_insert_with(fresh);
                if let Some(room) = scratch.bytes().get_mut(*filled..*filled + len) {
                    room.copy_from_slice(&vbuf.bytes(HEAD + len)[HEAD..]);
                    *filled += len;
                    whole = line.assembly.take_if(|_| sort == Sort::Frame);
                } else {
                    self.end_line(from, Some(MALFORMED));
                }
            }
            Sort::Returned => self.polling_set.release(from),
            word => {
                line.parting.heard = Some(word);
                line.parting.wanted.get_or_insert(Sort::Goodbye);
            }
        }
        self.receives.post(&mut *self.adapter.fabric, vbuf);
        if due {
            self.list(from);
        }
        whole.map(|(all, len)| Delivery { from, header, payload: Payload::Copied(all, 0), len })
    }

    /// Takes back the memory of a frame that has been delivered.
    #[inline]
    pub fn recycle(&mut self, delivery: Delivery) {
        match delivery.payload {
            Payload::Received(vbuf) => _ = self.receives.post(&mut *self.adapter.fabric, vbuf),
            Payload::Copied(scratch, _) => self.spare.push(scratch),
        }
    }
}
