//! The protocol, for as long as a fabric is open.
//!
//! Arrivals are taken in two steps. Any thread *absorbs* completions, which settles credits, keys
//! and transfers and puts frames in the inbox; the thread that polls then *delivers* them.

mod accesses;
mod arrivals;
mod calls;
mod frames;
mod line;
mod polling_set;
mod transfers;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mpi_adi::{Directory, Endpoint, Event, ProcessName, Secret, Span};
use rustc_hash::FxHashMap;

use self::accesses::Accesses;
use self::arrivals::{Arrival, Receives, Scratch};
use self::frames::Backlog;
use self::line::Line;
use self::polling_set::PollingSet;
use self::transfers::Transfers;
use crate::buffers::Pool;
use crate::fabric::{Completion, Fabric, Facts, Needs, Rights};
use crate::hello::Address;
use crate::packet::{BODY, HEAD};
use crate::registry::Registry;
use crate::ring;

/// What is registered at a time, so that the next part can be while this one is on the wire.
const CHUNK: usize = 1 << 20;

/// How much of everything a process may have.
#[derive(Clone, Copy)]
pub struct Limits {
    pub send_buffers: usize,
    pub rings: usize,
    pub credits: u16,
    /// The bytes of the program's own memory that may be pinned.
    pub pinned: usize,
    pub needs: Needs,
}

impl Limits {
    /// What the settings ask for, cut to leave some of the `lockable` bytes for queue pairs.
    pub fn new(
        lockable: usize,
        (buffers, rings, credits): (usize, usize, u16),
        timeout: Duration,
    ) -> Self {
        let vbufs = |share: usize| (buffers.min(lockable / share) / (HEAD + BODY)).clamp(4, 8192);
        let (receives, send_buffers) = (vbufs(4), vbufs(8));
        let completions = receives + (2 * send_buffers).max(512);
        Self {
            send_buffers,
            rings: rings.min(lockable / 16 / (ring::WORDS * 8)),
            credits,
            pinned: lockable / 8 * 3,
            needs: Needs { receives, completions, timeout },
        }
    }
}

/// What outlasts a fabric.
pub struct Identity {
    pub me: ProcessName,
    pub secret: Secret,
    /// The secrets that other jobs may prove.
    pub guests: Vec<Secret>,
    pub directory: Arc<dyn Directory>,
    /// How many queue pairs this process has made.
    pub attempts: u64,
    pub registry: Registry,
}

/// What all lines post with.
struct Adapter {
    fabric: Box<dyn Fabric>,
    facts: Facts,
    vbufs: Pool,
    /// The id of the last work request.
    last_id: u64,
    /// How many more completions of work requests the queue is sure to hold.
    signals: usize,
}

#[derive(Default)]
struct Peer {
    line: Option<Line>,
    /// It is lost or has said farewell, so that frames for it are discarded.
    gone: bool,
    /// The last of its attempts that a line was connected to.
    answered: u64,
    /// Whether it is among the engine's `due`.
    listed: bool,
    backlog: Backlog,
    transfers: Transfers,
    accesses: Accesses,
}

pub struct Engine {
    /// Comes first, so that the fabric has stopped when any memory is given up.
    adapter: Adapter,
    pub identity: Identity,
    pub address: Address,
    limits: Limits,
    peers: FxHashMap<Endpoint, Peer>,
    /// The peer behind each queue pair.
    pairs: FxHashMap<u32, Endpoint>,
    /// The peers that have had a line.
    names: FxHashMap<ProcessName, Endpoint>,
    receives: Receives,
    polling_set: PollingSet,
    completions: Vec<Completion>,
    inbox: VecDeque<Arrival>,
    /// The transfers that have ended.
    events: VecDeque<Event<'static>>,
    spare: Vec<Scratch>,
    /// The peers for which something waits to be posted.
    due: Vec<Endpoint>,
    /// Whether something has happened that a caller may be waiting for, besides an event.
    pub eased: bool,
    /// When the lines next need [`check_lines`](Self::check_lines).
    pub next_check: Option<Instant>,
    closing: bool,
}

/// At most `most` bytes of `memory`, from `skip` on.
fn part(memory: Span, skip: usize, most: usize) -> Span {
    Span { address: memory.address + skip, len: most.min(memory.len - skip) }
}

impl Engine {
    /// Fails if not even the first buffers can be registered. `identity` is taken only otherwise.
    pub fn new(
        mut fabric: Box<dyn Fabric>,
        limits: Limits,
        identity: impl FnOnce() -> Identity,
    ) -> std::io::Result<Self> {
        let facts = fabric.facts();
        let mut address = Address { port: facts.port, ..Address::default() };
        rustix::rand::getrandom(&mut address.nonce, rustix::rand::GetRandomFlags::empty())?;
        let mut vbufs = Pool::new(HEAD + BODY, limits.send_buffers, Rights::Local);
        vbufs.grow(&mut *fabric)?;
        let receives = Receives::new(&mut *fabric, facts.granted.receives)?;
        // The other half is for the requests that a failed queue pair flushes.
        let signals = (facts.granted.completions - facts.granted.receives) / 2;
        let mut identity = identity();
        identity.registry.reset(limits.pinned);
        Ok(Self {
            adapter: Adapter { fabric, facts, vbufs, last_id: 0, signals },
            identity,
            address,
            limits,
            peers: FxHashMap::default(),
            pairs: FxHashMap::default(),
            names: FxHashMap::default(),
            receives,
            polling_set: PollingSet::new(limits.rings),
            completions: Vec::new(),
            inbox: VecDeque::new(),
            events: VecDeque::new(),
            spare: Vec::new(),
            due: Vec::new(),
            eased: false,
            next_check: None,
            closing: false,
        })
    }

    /// Closes the fabric.
    pub fn into_identity(mut self) -> Identity {
        drop(self.adapter);
        self.identity.registry.reset(0);
        self.identity
    }

    pub fn fabric(&mut self) -> &mut dyn Fabric {
        &mut *self.adapter.fabric
    }

    /// Whether a poll would find something.
    pub fn has_news(&self) -> bool {
        self.eased || !self.inbox.is_empty() || !self.events.is_empty()
    }

    /// Whether something waits to be posted.
    #[inline]
    pub fn is_behind(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn is_drained(&self) -> bool {
        self.pairs.is_empty() && self.due.is_empty()
    }

    /// Notes that [`catch_up`](Self::catch_up) has work for a peer.
    fn list(&mut self, peer: Endpoint) {
        if !std::mem::replace(&mut self.peers.entry(peer).or_default().listed, true) {
            self.due.push(peer);
        }
    }

    /// Posts what waits, as far as there is room and credit.
    #[inline]
    pub fn catch_up(&mut self) {
        let mut index = 0;
        while let Some(&to) = self.due.get(index) {
            if self.serve(to) {
                self.peers.entry(to).or_default().listed = false;
                self.due.remove(index);
            } else {
                index += 1;
            }
        }
    }

    /// Says whether nothing is left to post.
    fn serve(&mut self, to: Endpoint) -> bool {
        let Self { adapter, identity: Identity { registry, .. }, peers, eased, .. } = self;
        let Peer { line, backlog, transfers, accesses, .. } = peers.entry(to).or_default();
        let Some(line) = line else {
            let idle = backlog.is_empty() && transfers.is_idle();
            return idle || !self.dial(to);
        };
        // A line that is not open yet is listed again when it is.
        let mut done = true;
        if line.is_open() {
            if !line.has_said_goodbye() {
                let was_blocked = !backlog.is_empty();
                line.post_control(adapter);
                done = backlog.post(line, adapter)
                    & accesses.post(line, adapter, registry)
                    & transfers.post(line, adapter, registry);
                *eased |= was_blocked && backlog.is_empty();
            }
            transfers.prepare_landings(line, adapter, registry);
            // What was accepted after a goodbye needs another line, which a farewell would forbid.
            if done && backlog.is_empty() && transfers.is_idle() {
                line.say_last_word();
            }
            done &= line.post_control(adapter);
        }
        if self.end_if_over(to) { self.serve(to) } else { done }
    }
}
