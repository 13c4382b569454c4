//! Waits that watch one peer's ring, for the microsecond in which most answers come.

use mpi_adi::{Buffer, Completion, Endpoint, Pattern, Request, copy};
use mpi_shm::{Inbox, Receiver};

use crate::arrival::received;
use crate::lane::{Lane, Protocol};
use crate::packet;
use crate::receive::{ANYBODY, take_short};

/// The batches of frames after which a wait goes on in the general way.
const BATCHES: usize = 4;

/// The ring from `peer`, if a frame is in it within `looks` looks.
#[inline(always)]
fn expect<'a>(
    inbox: &'a mut Inbox,
    protocol: &mut Protocol,
    peer: Endpoint,
    looks: u32,
) -> Option<&'a mut Receiver> {
    let looks = if protocol.has_work() { 0 } else { looks };
    let sender = protocol.connections.existing(peer)?.link.shared()?;
    let ring = inbox.private(sender.peer())?;
    ring.expect(sender, looks).then_some(ring)
}

impl Lane {
    /// Shortcuts run out, so that other peers, lanes and handlers are never starved.
    #[inline(always)]
    fn may_take_shortcut(&mut self) -> bool {
        self.shortcuts.checked_sub(1).map(|left| self.shortcuts = left).is_some()
    }

    /// Says whether the shortcuts had run out, in which case the caller owes the rest a turn.
    #[inline(always)]
    pub fn renew_shortcuts(&mut self) -> bool {
        let spent = self.shortcuts == 0;
        if spent {
            self.shortcuts = u8::MAX;
        }
        spent
    }

    /// Receives without a request, if the message is a plain one that is at hand or next to come.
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
        let room = into.contiguous().filter(|_| self.may_take_shortcut())?;
        let Self { protocol, inbox, .. } = self;
        if protocol.matcher.has_unexpected()
            // SAFETY: the caller's promise.
            && let Some(found) = unsafe { take_short(&mut protocol.matcher, &mut protocol.connections, pattern, into) }
        {
            return found;
        }
        if protocol.matcher.has_posted() {
            return None;
        }
        let (key, note, length) = expect(inbox, protocol, from, looks)?.take(
            #[inline(always)]
            |frame| {
                let (envelope, length) = (packet::envelope_of(&frame.header), frame.payload.len());
                if frame.header.kind != packet::EAGER
                    || !pattern.accepts(&envelope)
                    || length > into.len()
                {
                    return None;
                }
                // SAFETY: the caller's promise, and the payload fits.
                unsafe { copy::cached(frame.payload.as_ptr(), room, length) };
                Some((Pattern::exactly(&envelope), envelope.note, length))
            },
        )?;
        protocol.connections.repay(from, length);
        Some(received(key.envelope(note), length, length))
    }

    /// The peer from which a message from anybody will come, if there has only been one.
    #[inline(never)]
    pub fn only_sender(&self) -> Option<Endpoint> {
        let peers = &self.protocol.peers;
        let peer = self.inbox.only_sender().filter(|_| peers.network.netmod().is_none())?;
        Some(peers.neighbours[usize::from(peer)])
    }

    /// Handles the frames that wait, if `peer` is prompt with one.
    #[inline(always)]
    pub fn take_next(&mut self, peer: Endpoint, looks: u32) -> bool {
        // The more peers there are, the likelier it is that another has something for us.
        let looks = looks >> (2 * self.inbox.busy_peers().saturating_sub(1)).min(8);
        let came = self.may_take_shortcut()
            && expect(&mut self.inbox, &mut self.protocol, peer, looks).is_some();
        if came {
            self.work();
        }
        came
    }

    /// Handles frames for as long as the request's peer is prompt with them. Returns that peer if
    /// the request is still in progress.
    #[inline(always)]
    pub fn attend(&mut self, request: Request, looks: u32) -> Option<Endpoint> {
        for _ in 0..BATCHES {
            let peer = self.protocol.operations.awaited(request)?;
            let sender = if peer == ANYBODY { self.only_sender() } else { Some(peer) };
            if !sender.is_some_and(|sender| self.take_next(sender, looks)) {
                return Some(peer);
            }
        }
        self.protocol.operations.awaited(request)
    }
}
