//! The receiver's side: where a message and its receive meet.

use mpi_adi::{Buffer, Claim, Completion, ContextId, Endpoint, Envelope, Pattern, Request};
use mpi_shm::Flow;

use crate::arrival::{Arrival, Body, Waiter, received};
use crate::connection::Assembly;
use crate::lane::{Lane, Protocol};
use crate::operation::{Slot, Stage};
use crate::packet::{self, Packet};

/// One direct receive in this many is declined, so that other peers' traffic is never starved.
const DIRECT_RUN: u32 = 256;

/// Stores a whole message.
///
/// # Safety
/// `into` must be writable.
#[inline(always)]
unsafe fn store(envelope: Envelope, payload: &[u8], into: Buffer<'_>) -> Completion {
    let result = received(envelope, payload.len(), into.len());
    // SAFETY: the caller's promise; no more is stored than fits.
    unsafe { into.unpack(0, &payload[..result.stored]) };
    result
}

impl Lane {
    /// The fast path: takes the next frame of `from`'s ring straight into `into`, if that is the
    /// message that the receive would match. Looks at an empty ring up to `looks` times.
    ///
    /// # Safety
    /// `into` must be writable.
    #[inline(always)]
    pub unsafe fn receive_directly(
        &mut self,
        from: Endpoint,
        pattern: Pattern,
        into: Buffer<'_>,
        looks: u32,
    ) -> Option<Completion> {
        let protocol = &mut self.protocol;
        self.turns = self.turns.wrapping_add(1);
        if self.turns.is_multiple_of(DIRECT_RUN)
            || protocol.matcher.has_posted()
            || protocol.matcher.find_unexpected(pattern).is_some()
        {
            return None;
        }
        let ring =
            self.inbox.private(protocol.connections.existing(from)?.link.shared()?.peer())?;
        if !ring.has_frame() && (protocol.has_work() || !(0..looks).any(|_| ring.has_frame())) {
            return None;
        }
        let result = ring.take(|frame| {
            let envelope = packet::envelope_of(&frame.header);
            if !pattern.accepts(&envelope) {
                return None;
            }
            if frame.header.kind != packet::EAGER {
                std::hint::cold_path();
                let Packet::Synchronous(_, send) = Packet::decode(frame.header)? else {
                    return None;
                };
                protocol.connections.tell(from, Packet::Matched { send });
            }
            // SAFETY: the caller's promise.
            Some(unsafe { store(envelope, frame.payload, into) })
        })?;
        protocol.connections.repay(from, result.length);
        Some(result)
    }
}

impl Protocol {
    /// # Safety
    /// `into` must stay writable until the receive is complete.
    #[inline(always)]
    pub unsafe fn start_receive(&mut self, pattern: Pattern, into: Buffer<'_>) -> Request {
        let (slot, receive) = self.start(Stage::Posted, into);
        receive.result.envelope.context = pattern.context();
        let request = self.request(slot);
        if !(self.matcher.has_unexpected() && self.receive_unexpected(slot, pattern)) {
            self.matcher.post(pattern, slot);
        }
        request
    }

    #[inline(never)]
    fn receive_unexpected(&mut self, slot: Slot, pattern: Pattern) -> bool {
        let found = self.matcher.take_unexpected(pattern);
        found.map(|(key, arrival)| self.deliver(slot, key, arrival)).is_some()
    }

    pub fn claim(&mut self, pattern: Pattern) -> Option<(Claim, Completion)> {
        let (key, arrival) = self.matcher.take_unexpected(pattern)?;
        let found = arrival.describe(key);
        let number = self.claimed.insert((key, arrival)) * ContextId::LANES + self.lane;
        Some((Claim(number as u64), found))
    }

    /// # Safety
    /// `into` must stay writable until the receive is complete.
    pub unsafe fn start_receive_claimed(&mut self, claim: Claim, into: Buffer<'_>) -> Request {
        let (key, arrival) = self.claimed.remove(claim.0 as usize / ContextId::LANES);
        let (slot, _) = self.start(Stage::Posted, into);
        self.deliver(slot, key, arrival);
        self.request(slot)
    }

    /// Gives a message to the receive that has matched it.
    #[inline(always)]
    fn deliver(&mut self, slot: Slot, key: Pattern, arrival: Arrival) {
        let (envelope, Arrival { from, length, body, .. }) = (arrival.envelope(key), arrival);
        match body {
            Body::Inline(bytes, waiter) => {
                self.deliver_eager(slot, from, envelope, &bytes[..length], waiter)
            }
            Body::Pooled(bytes, waiter) => {
                self.deliver_eager(slot, from, envelope, bytes.bytes(), waiter);
                self.pool.give_back(bytes);
            }
            Body::Offered { send, address } => {
                self.expect(slot, from, envelope, length);
                self.accept(slot, send, address);
            }
            Body::Own(send) => {
                let (data, into) =
                    (self.operations[send].buffer.get(), self.operations[slot].buffer.get());
                // SAFETY: both operations hold their buffers until they are complete.
                self.operations[slot].result =
                    received(envelope, length, unsafe { data.copy_to(into) });
                self.finish(send);
                self.finish(slot);
                self.peers.bell().ring();
            }
        }
    }

    #[inline(always)]
    fn deliver_eager(
        &mut self,
        slot: Slot,
        from: Endpoint,
        envelope: Envelope,
        payload: &[u8],
        waiter: Waiter,
    ) {
        if let Some(send) = waiter.slot() {
            self.connections.tell(from, Packet::Matched { send });
        }
        let receive = &mut self.operations[slot];
        // SAFETY: a receive's buffer is writable until it is complete.
        receive.result = unsafe { store(envelope, payload, receive.buffer.get()) };
        self.finish(slot);
        self.connections.repay(from, payload.len());
    }

    /// Readies a receive for a message whose data comes in parts.
    fn expect(&mut self, slot: Slot, from: Endpoint, envelope: Envelope, length: usize) {
        let receive = &mut self.operations[slot];
        (receive.stage, receive.peer, receive.moved) = (Stage::Filling, from, 0);
        receive.result = received(envelope, length, receive.buffer.get().len());
    }

    /// Stores the next part of a message, or as much as fits. Returns how many bytes have come.
    pub fn store_part(&mut self, slot: Slot, part: &[u8]) -> usize {
        let receive = &mut self.operations[slot];
        let fits = part.len().min(receive.result.stored.saturating_sub(receive.moved));
        if fits > 0 {
            // SAFETY: a receive's buffer is writable until it is complete, and this part fits.
            unsafe { receive.buffer.get().unpack(receive.moved, &part[..fits]) };
        }
        receive.moved += part.len();
        receive.moved
    }

    pub fn match_or_keep(&mut self, from: Endpoint, envelope: Envelope, length: usize, body: Body) {
        let (key, arrival) =
            (Pattern::exactly(&envelope), Arrival { from, note: envelope.note, length, body });
        match self.matcher.take_posted(key) {
            Some(slot) => self.deliver(slot, key, arrival),
            None => self.matcher.keep(key, arrival),
        }
    }

    #[inline(always)]
    pub fn on_eager(
        &mut self,
        from: Endpoint,
        envelope: Envelope,
        payload: &[u8],
        waiter: Waiter,
    ) -> Flow {
        match self.matcher.take_posted(Pattern::exactly(&envelope)) {
            Some(slot) => self.deliver_eager(slot, from, envelope, payload, waiter),
            None if self.completed => return Flow::Left,
            None => self.keep_eager(from, envelope, payload, waiter),
        }
        Flow::Taken
    }

    #[inline(never)]
    fn keep_eager(&mut self, from: Endpoint, envelope: Envelope, payload: &[u8], waiter: Waiter) {
        // SAFETY: it is a slice.
        let body = unsafe { Body::copied(Buffer::of(payload), waiter, &mut self.pool) };
        let arrival = Arrival { from, note: envelope.note, length: payload.len(), body };
        self.matcher.keep(Pattern::exactly(&envelope), arrival);
    }

    pub fn on_first(
        &mut self,
        from: Endpoint,
        envelope: Envelope,
        length: usize,
        part: &[u8],
    ) -> Flow {
        let assembly = match self.matcher.take_posted(Pattern::exactly(&envelope)) {
            Some(slot) => {
                self.expect(slot, from, envelope, length);
                Assembly::Matched(slot)
            }
            None if self.completed => return Flow::Left,
            None => Assembly::Unexpected { envelope, length, bytes: self.pool.take(length) },
        };
        self.connections.to(from).assembly = Some(assembly);
        self.on_more(from, part);
        Flow::Taken
    }

    pub fn on_more(&mut self, from: Endpoint, part: &[u8]) {
        let unfinished = match self.connections.to(from).assembly.take() {
            Some(Assembly::Matched(slot)) => {
                let length = self.operations[slot].result.length;
                if self.store_part(slot, part) >= length {
                    self.finish(slot);
                    return self.connections.repay(from, length);
                }
                Assembly::Matched(slot)
            }
            // Nothing else of this sender's comes between the parts, so matching it late keeps order.
            Some(Assembly::Unexpected { envelope, length, mut bytes })
                if bytes.bytes().len() + part.len() <= length =>
            {
                bytes.append_bytes(part);
                if bytes.bytes().len() == length {
                    return self.match_or_keep(
                        from,
                        envelope,
                        length,
                        Body::Pooled(bytes, Waiter::NONE),
                    );
                }
                Assembly::Unexpected { envelope, length, bytes }
            }
            _ => self.reject(from),
        };
        self.connections.to(from).assembly = Some(unfinished);
    }

    pub fn on_retract(&mut self, from: Endpoint, send: Slot) {
        // If it has been matched, the answer to that is already on its way.
        if self.withdraw(from, send) {
            self.connections.tell(from, Packet::Retracted { send });
        }
    }

    /// Drops the unexpected message of a peer's send, if it is still there.
    pub fn withdraw(&mut self, from: Endpoint, send: Slot) -> bool {
        let sent = |arrival: &Arrival| arrival.from == from && arrival.body.send() == Some(send);
        let Some(arrival) = self.matcher.withdraw_unexpected(sent) else { return false };
        if let Body::Inline(..) | Body::Pooled(..) = arrival.body {
            self.connections.repay(from, arrival.length);
        }
        true
    }
}
