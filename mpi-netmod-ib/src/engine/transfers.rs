//! Long messages, which the sender writes straight into the receiver's memory.
//!
//! Both sides register a chunk at a time. The grant has the key of the first, and the others follow
//! as earlier chunks land. A chunk that either side cannot register is copied through packets.

use std::collections::VecDeque;
use std::sync::Arc;

use mpi_adi::{Endpoint, Event, Grant, Span};
use rustc_hash::FxHashMap;

use super::line::{Held, Line, Then, load, store};
use super::{Adapter, CHUNK, Engine, part};
use crate::fabric::{Remote, Rights, Verb};
use crate::packet::{BODY, Head, Sort};
use crate::registry::{Pinned, Registry};

/// How many chunks of a message are registered at a time.
const AHEAD: usize = 4;

/// Memory that the peer is to fill.
struct Landing {
    memory: Span,
    token: u64,
    filled: usize,
    /// The chunks that the peer has been told of and has not filled.
    chunks: VecDeque<Option<Arc<Pinned>>>,
}

/// Memory that is going to the peer.
struct Departure {
    data: Span,
    token: u64,
    landing: u32,
    address: u64,
    posted: usize,
    /// The key of the present chunk, once that is settled: `None` inside if it must be copied.
    way: Option<Option<(u32, Arc<Pinned>)>>,
}

#[derive(Default)]
pub struct Transfers {
    landings: FxHashMap<u32, Landing>,
    last_landing: u32,
    /// The landings whose next chunks may be due for registering.
    hungry: Vec<u32>,
    departures: VecDeque<Departure>,
    /// The keys that the peer has sent, by its landings. They may come before the grant is used.
    keys: FxHashMap<u32, VecDeque<Option<u32>>>,
}

impl Transfers {
    pub fn is_idle(&self) -> bool {
        self.departures.is_empty()
    }

    pub fn learn_key(&mut self, landing: u32, key: Option<u32>) {
        self.keys.entry(landing).or_default().push_back(key);
    }

    /// Notes the next `piece` of a landing, or with `None` its next chunk. Returns the event if it is
    /// full, and `None` if the peer had no right to do this.
    pub fn land(&mut self, id: u32, piece: Option<&[u8]>) -> Option<Option<Event<'static>>> {
        let landing = self.landings.get_mut(&id).filter(|landing| !landing.chunks.is_empty())?;
        let rest = part(landing.memory, landing.filled, CHUNK - landing.filled % CHUNK);
        let len = piece.map_or(rest.len, <[u8]>::len);
        if len > rest.len {
            return None;
        } else if let Some(piece) = piece {
            // SAFETY: the promise of `expect`, and the piece lies within the landing.
            unsafe { store(piece, rest.address) };
        }
        landing.filled += len;
        if landing.filled == landing.memory.len {
            return Some(self.landings.remove(&id).map(|landing| Event::Received(landing.token)));
        } else if len == rest.len {
            landing.chunks.pop_front();
            self.hungry.push(id);
        }
        Some(None)
    }

    /// Registers further chunks, and sends the key of each before it starts on the next.
    pub(super) fn prepare_landings(
        &mut self,
        line: &mut Line,
        adapter: &mut Adapter,
        registry: &mut Registry,
    ) {
        for id in self.hungry.drain(..) {
            // After a goodbye, only a transfer that is under way holds the peer's back.
            let wanted = |landing: &&mut Landing| landing.filled > 0 || !line.has_said_goodbye();
            let Some(landing) = self.landings.get_mut(&id).filter(wanted) else { continue };
            let first = landing.filled / CHUNK;
            let end = (first + AHEAD).min(landing.memory.len.div_ceil(CHUNK));
            for index in first + landing.chunks.len()..end {
                let chunk = part(landing.memory, index * CHUNK, CHUNK);
                // SAFETY: the promise of `expect`.
                let pinned = unsafe { registry.pin(&mut *adapter.fabric, chunk, Rights::Sink) };
                let key = pinned.as_ref().map(|pinned| pinned.region.remote);
                landing.chunks.push_back(pinned);
                line.control.push_back(Head::with_key(Sort::Key, id.into(), key));
                line.post_control(adapter);
            }
        }
    }

    /// Says whether all has been posted.
    pub(super) fn post(
        &mut self,
        line: &mut Line,
        adapter: &mut Adapter,
        registry: &mut Registry,
    ) -> bool {
        while let Some(departure) = self.departures.front_mut() {
            let rest = part(departure.data, departure.posted, CHUNK - departure.posted % CHUNK);
            if departure.way.is_none() && line.has_room(adapter, 1) && line.lent() < AHEAD * CHUNK {
                let keys = self.keys.get_mut(&departure.landing);
                departure.way = keys.and_then(VecDeque::pop_front).map(|key| {
                    // SAFETY: the promise of `try_transfer`.
                    Some((key?, unsafe {
                        registry.pin(&mut *adapter.fabric, rest, Rights::Source)
                    }?))
                });
            }
            let Some(len) = departure.post_some(rest, line, adapter) else { return false };
            departure.posted += len;
            departure.way.take_if(|_| len == rest.len);
            if departure.posted == departure.data.len {
                self.keys.remove(&departure.landing);
                self.departures.pop_front();
            }
        }
        true
    }
}

impl Departure {
    /// Posts one request for the start of `rest`, which ends with its chunk. Returns its length.
    fn post_some(&self, rest: Span, line: &mut Line, adapter: &mut Adapter) -> Option<usize> {
        let way = self.way.as_ref()?;
        let local = part(rest, 0, if way.is_some() { adapter.facts.longest } else { BODY });
        let is_last = self.posted + local.len == self.data.len;
        let then = if is_last { Then::Sent(self.token) } else { Then::Nothing };
        match way {
            Some((key, pinned)) if line.has_room(adapter, 1) => {
                let to = Remote { address: self.address + self.posted as u64, key: *key };
                let verb =
                    if local == rest { Verb::Announce(to, self.landing) } else { Verb::Write(to) };
                let held = Held::lending(pinned.clone(), local.len, then);
                // SAFETY: the promise of `try_transfer`, whose event follows the last completion.
                unsafe { line.post(adapter, verb, (local, Some(pinned.region.local)), held) };
            }
            None if line.can_send(adapter, 1, local.len) => {
                let head = Head::new(Sort::Piece, self.landing.into(), 0);
                // SAFETY: as above.
                line.send(adapter, head, (local.len, then), |room| unsafe {
                    load(local.address, room);
                });
            }
            _ => return None,
        }
        Some(local.len)
    }
}

impl Engine {
    /// # Safety
    /// As for [`Netmod::expect`](mpi_adi::Netmod::expect).
    pub unsafe fn expect(&mut self, from: Endpoint, memory: Span, token: u64) -> Option<Grant> {
        let (fabric, first) = (&mut *self.adapter.fabric, part(memory, 0, CHUNK));
        // SAFETY: the caller's promise.
        let pinned = unsafe { self.identity.registry.pin(fabric, first, Rights::Sink) }?;
        let transfers = &mut self.peers.entry(from).or_default().transfers;
        transfers.last_landing = transfers.last_landing.wrapping_add(1);
        let (id, key) = (transfers.last_landing, pinned.region.remote);
        let landing = Landing { memory, token, filled: 0, chunks: [Some(pinned)].into() };
        transfers.landings.insert(id, landing);
        // Further chunks are registered once the grant has gone, and for few messages at a time.
        if memory.len > CHUNK && transfers.landings.len() <= 2 {
            transfers.hungry.push(id);
            self.list(from);
        }
        Some(Grant([memory.address as u64, u64::from(id) << 32 | u64::from(key)]))
    }

    /// # Safety
    /// As for [`Netmod::try_transfer`](mpi_adi::Netmod::try_transfer).
    pub unsafe fn transfer(&mut self, to: Endpoint, grant: Grant, data: Span, token: u64) -> bool {
        let peer = self.peers.entry(to).or_default();
        if peer.gone {
            return false;
        }
        let Grant([address, both]) = grant;
        let (landing, key) = ((both >> 32) as u32, both as u32);
        peer.transfers.keys.entry(landing).or_default().push_front(Some(key));
        let departure = Departure { data, token, landing, address, posted: 0, way: None };
        peer.transfers.departures.push_back(departure);
        self.list(to);
        self.catch_up();
        true
    }
}
