//! Puts and gets, in which the target takes no part once it has given out its window's key.

use std::collections::VecDeque;

use mpi_adi::{Direction, Endpoint, RemoteAccess, Span, Ticket};

use super::line::{Held, Line, Then, load};
use super::{Adapter, CHUNK, Engine, Peer, part};
use crate::fabric::{Remote, Rights, Verb};
use crate::packet::{BODY, FRAME, Head, Sort};
use crate::registry::Registry;

/// So many keys are remembered for one peer, most of them by then of windows that are gone.
const MOST_WINDOWS: usize = 4096;

struct Access {
    direction: Direction,
    /// What is not posted yet.
    local: Span,
    remote: Remote,
    ticket: Ticket,
    /// Whether its ticket is of use to anybody. A put that was copied at once needs none.
    awaited: bool,
}

#[derive(Default)]
pub struct Accesses {
    waiting: VecDeque<Access>,
    issued: Ticket,
    pub done: Ticket,
    /// Where the last put began, unless a flush has followed it.
    unflushed: Option<Remote>,
}

impl Access {
    /// Says whether all of it has been posted.
    fn post(&mut self, line: &mut Line, adapter: &mut Adapter, registry: &mut Registry) -> bool {
        while self.local.len > 0 {
            let Some(len) = self.post_some(line, adapter, registry) else { return false };
            self.local = part(self.local, len, usize::MAX);
            self.remote.address += len as u64;
        }
        true
    }

    /// Posts one request, and returns its length.
    fn post_some(
        &mut self,
        line: &mut Line,
        adapter: &mut Adapter,
        registry: &mut Registry,
    ) -> Option<usize> {
        line.has_room(adapter, 1).then_some(())?;
        let (verb, rights) = match self.direction {
            Direction::Put => (Verb::Write(self.remote), Rights::Source),
            Direction::Get | Direction::Flush => (Verb::Read(self.remote), Rights::Local),
        };
        let chunk = part(self.local, 0, CHUNK.min(adapter.facts.longest));
        // SAFETY: the promise of `start_access`.
        let pin = || unsafe { registry.pin(&mut *adapter.fabric, chunk, rights) };
        let pinned = (chunk.len > FRAME).then(pin).flatten();
        let local = if pinned.is_some() { chunk } else { part(self.local, 0, BODY) };
        self.awaited |= pinned.is_some();
        let is_last = self.awaited && local == self.local;
        let then = if is_last { Then::Accessed(self.ticket) } else { Then::Nothing };
        if let Some(pinned) = pinned {
            let (key, held) = (pinned.region.local, Held::lending(pinned, local.len, then));
            // SAFETY: the promise of `start_access`; the ticket is done with the last completion.
            unsafe { line.post(adapter, verb, (local, Some(key)), held) };
        } else if self.direction == Direction::Put {
            line.can_copy(adapter, 1, local.len).then_some(())?;
            // SAFETY: as above.
            line.post_copy(adapter, verb, (local.len, then), |room| unsafe {
                load(local.address, room);
            });
        } else {
            let vbuf = adapter.vbufs.take(&mut *adapter.fabric)?;
            let into = (part(vbuf.memory, 0, local.len), Some(vbuf.key));
            let copy_to = if self.direction == Direction::Get { local } else { Span::default() };
            let held = Held { vbuf: Some(vbuf), copy_to, then, ..Held::default() };
            // SAFETY: the buffer is held.
            unsafe { line.post(adapter, verb, into, held) };
        }
        Some(local.len)
    }
}

impl Accesses {
    /// Says whether all have been posted.
    pub(super) fn post(
        &mut self,
        line: &mut Line,
        adapter: &mut Adapter,
        registry: &mut Registry,
    ) -> bool {
        while let Some(access) = self.waiting.front_mut() {
            if !access.post(line, adapter, registry) {
                return false;
            }
            self.waiting.pop_front();
        }
        true
    }

    /// For a line that has ended. If that was by agreement, all accesses were complete before.
    pub fn end(&mut self, agreed: bool) {
        let done = if agreed { self.issued } else { self.done };
        *self = Self { issued: self.issued, done, ..Self::default() };
    }
}

impl Line {
    /// The key of one of the peer's windows. The first call asks for it.
    fn window_key(&mut self, lease: u64) -> Option<u32> {
        if self.windows.len() > MOST_WINDOWS {
            self.windows.clear();
        }
        *self.windows.entry(lease).or_insert_with(|| {
            self.control.push_back(Head::new(Sort::Lookup, lease, 0));
            None
        })
    }
}

impl Engine {
    /// # Safety
    /// As for [`Rdma::start_access`](mpi_adi::Rdma::start_access).
    pub unsafe fn start_access(&mut self, to: Endpoint, access: RemoteAccess) -> Option<Ticket> {
        let RemoteAccess { direction, mut local, lease, address } = access;
        let Peer { line, accesses, .. } = self.peers.get_mut(&to)?;
        let line = line.as_mut()?;
        let remote = if direction == Direction::Flush {
            // A goodbye's arrival puts earlier writes in memory, as the answer to a read does.
            let unflushed = accesses.unflushed.take_if(|_| !line.has_said_goodbye());
            let Some(remote) = unflushed else { return Some(accesses.issued) };
            local = Span { address: 0, len: 1 };
            remote
        } else if line.parting.wanted.is_some() {
            return None;
        } else if let Some(key) = line.window_key(lease) {
            Remote { address: address as u64, key }
        } else {
            self.list(to);
            self.catch_up();
            return None;
        };
        accesses.issued.0 += 1;
        let (ticket, is_put) = (accesses.issued, direction == Direction::Put);
        accesses.unflushed = is_put.then_some(remote).or(accesses.unflushed);
        let mut access = Access { direction, local, remote, ticket, awaited: !is_put };
        let posted = accesses.waiting.is_empty()
            && access.post(line, &mut self.adapter, &mut self.identity.registry);
        let awaited = access.awaited || !posted;
        if !posted {
            accesses.waiting.push_back(Access { awaited, ..access });
        }
        if !posted || line.failure.is_some() {
            self.list(to);
        }
        Some(if awaited { ticket } else { Ticket::default() })
    }

    /// A ticket from before the fabric was opened is done. One for a lost peer never is.
    pub fn is_done(&self, peer: Endpoint, ticket: Ticket) -> bool {
        let is_pending =
            |Accesses { done, issued, .. }: &Accesses| *done < ticket && ticket <= *issued;
        !self.peers.get(&peer).is_some_and(|peer| is_pending(&peer.accesses))
    }
}
