//! Messages in flight and the clocks that they advance, under the LogGP model.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Weak};

use mpi_adi::{
    Buffer, Completion, Endpoint, Envelope, Handler, HostId, KeptBuffer, Outcome, Pattern, Request,
    Service, Task,
};
use rustc_hash::FxHashMap;

use super::SimDevice;
use super::device::Pages;

/// What messages cost, in nanoseconds. Computing and copying within a rank are free.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// From host to host.
    pub latency: u64,
    /// Within a host, for a message or a store to shared memory.
    pub local_latency: u64,
    /// A rank's time to send a message, and again to receive one.
    pub overhead: u64,
    /// Bytes per nanosecond, into and out of a host or, within one, a rank.
    pub bandwidth: u64,
    /// Each arrival is late by up to this, which reorders those from different senders.
    pub jitter: u64,
    /// Chooses the jitter.
    pub seed: u64,
    /// A send of this many bytes or more completes only once it is matched.
    pub rendezvous: usize,
    /// Whether hosts claim to have more ranks than processors.
    pub crowded: bool,
}

/// A 100 Gbit/s fabric with a microsecond of latency.
impl Default for Model {
    fn default() -> Self {
        Self {
            latency: 1000,
            local_latency: 150,
            overhead: 100,
            bandwidth: 12,
            jitter: 0,
            seed: 0,
            rendezvous: 8 << 10,
            crowded: false,
        }
    }
}

pub enum Body {
    Eager(Vec<u8>),
    Rendezvous(Request, KeptBuffer),
    Active(Service, Vec<u8>),
}

pub struct Message {
    pub from: Endpoint,
    pub envelope: Envelope,
    pub body: Body,
}

impl Message {
    fn data(&self) -> Buffer<'_> {
        match &self.body {
            Body::Eager(bytes) | Body::Active(_, bytes) => Buffer::of(bytes),
            Body::Rendezvous(_, data) => data.get(),
        }
    }

    pub fn describe(&self, stored: usize) -> Completion {
        Completion {
            envelope: self.envelope,
            length: self.data().len(),
            stored,
            outcome: Outcome::Received,
        }
    }

    fn is_for(&self, request: Request) -> bool {
        matches!(self.body, Body::Rendezvous(send, _) if send == request)
    }
}

#[derive(Default)]
pub struct Node {
    clock: u64,
    /// The time of the last turn that a wake-up has put among the events, until it is taken.
    woken: Option<u64>,
    pub posted: Vec<(Pattern, Request, KeptBuffer)>,
    pub unexpected: Vec<Message>,
    pub tasks: Vec<Task<SimDevice>>,
    pub handlers: FxHashMap<Service, Handler<SimDevice>>,
    pub unserved: Vec<Message>,
}

/// A host's link to the others, or a rank's to its host.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Link {
    Host(HostId),
    Rank(Endpoint),
}

pub struct Network {
    pub model: Model,
    pub nodes: Vec<Node>,
    /// `None` while in progress.
    pub requests: FxHashMap<Request, Option<Completion>>,
    pub claimed: FxHashMap<u64, Message>,
    pub segments: Vec<Weak<Pages>>,
    hosts: Arc<[HostId]>,
    /// By time and then by age: a rank's turn, with what arrives for it.
    events: BTreeMap<(u64, u64), (Endpoint, Option<Message>)>,
    /// When each link is next free, outwards and inwards.
    links: FxHashMap<Link, [u64; 2]>,
    /// Keeps the messages between two ranks in order.
    last_arrival: FxHashMap<(Endpoint, Endpoint), u64>,
    serial: u64,
}

impl Network {
    pub fn new(hosts: Arc<[HostId]>, model: Model) -> Self {
        Self {
            model,
            nodes: hosts.iter().map(|_| Node::default()).collect(),
            requests: FxHashMap::default(),
            claimed: FxHashMap::default(),
            segments: Vec::new(),
            hosts,
            events: BTreeMap::new(),
            links: FxHashMap::default(),
            last_arrival: FxHashMap::default(),
            serial: 0,
        }
    }

    /// A number that has not been given before.
    pub fn fresh(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn request(&mut self) -> Request {
        let request = Request(NonZeroU32::new(self.fresh() as u32).unwrap_or(NonZeroU32::MIN));
        self.requests.insert(request, None);
        request
    }

    fn jitter(&mut self) -> u64 {
        let mixed =
            (self.fresh() ^ self.model.seed.rotate_left(32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) % (self.model.jitter + 1)
    }

    /// Passes `len` bytes over `rank`'s link to `peer`, not before `ready`, and says when they end.
    fn occupy(
        &mut self,
        rank: Endpoint,
        peer: Endpoint,
        inwards: bool,
        ready: u64,
        len: usize,
    ) -> u64 {
        let host = self.hosts[rank.index()];
        let link =
            if host == self.hosts[peer.index()] { Link::Rank(rank) } else { Link::Host(host) };
        let free = &mut self.links.entry(link).or_default()[usize::from(inwards)];
        let duration = len as u64 / self.model.bandwidth;
        if duration > 0 {
            *free = ready.max(*free) + duration;
        }
        if duration > 0 { *free } else { ready }
    }

    pub fn transmit(&mut self, to: Endpoint, message: Message) {
        let (from, len) = (message.from, message.data().len());
        self.nodes[from.index()].clock += self.model.overhead;
        let sent = self.occupy(from, to, false, self.nodes[from.index()].clock, len);
        let local = self.hosts[from.index()] == self.hosts[to.index()];
        let latency = if local { self.model.local_latency } else { self.model.latency };
        let first_byte = sent - len as u64 / self.model.bandwidth + latency + self.jitter();
        let last = self.last_arrival.entry((from, to)).or_default();
        *last = first_byte.max(*last);
        let key = (*last, self.fresh());
        self.events.insert(key, (to, Some(message)));
    }

    /// Gives `rank` a turn once it can have noticed what `waker` has done. An earlier turn that
    /// it has for another reason sees the same, so shared memory is modelled a little too kindly.
    pub fn wake(&mut self, waker: Endpoint, rank: Endpoint) {
        let delay = if waker == rank { 0 } else { self.model.local_latency + self.jitter() };
        let time = self.nodes[waker.index()].clock + delay;
        if self.nodes[rank.index()].woken.replace(time) != Some(time) {
            let key = (time, self.fresh());
            self.events.insert(key, (rank, None));
        }
    }

    /// Handles the next event, and says whose turn it is.
    pub fn advance(&mut self) -> Option<Endpoint> {
        let ((time, _), (rank, message)) = self.events.pop_first()?;
        let Some(message) = message else {
            let node = &mut self.nodes[rank.index()];
            (node.woken, node.clock) = (None, node.clock.max(time));
            return Some(rank);
        };
        let arrived = self.occupy(rank, message.from, true, time, message.data().len());
        let node = &mut self.nodes[rank.index()];
        node.clock = node.clock.max(arrived) + self.model.overhead;
        if matches!(message.body, Body::Active(..)) {
            node.unserved.push(message);
        } else if let Some(at) =
            node.posted.iter().position(|posted| posted.0.accepts(&message.envelope))
        {
            let (_, request, into) = node.posted.remove(at);
            self.deliver(message, request, into.get());
        } else {
            node.unexpected.push(message);
        }
        Some(rank)
    }

    pub fn deliver(&mut self, message: Message, request: Request, into: Buffer<'_>) {
        // SAFETY: both buffers were lent to the device until their requests complete.
        let stored = unsafe { message.data().copy_to(into) };
        self.complete(request, message.describe(stored));
        if let Body::Rendezvous(send, _) = message.body {
            self.complete(send, Completion::default());
            self.wake(message.from, message.from);
        }
    }

    fn complete(&mut self, request: Request, completion: Completion) {
        self.requests.entry(request).and_modify(|state| *state = Some(completion));
    }

    pub fn cancel(&mut self, request: Request) {
        if self.requests.get(&request) == Some(&None) {
            for node in &mut self.nodes {
                node.posted.retain(|posted| posted.1 != request);
                node.unexpected.retain(|message| !message.is_for(request));
            }
            self.events.retain(|_, event| {
                !event.1.as_ref().is_some_and(|message| message.is_for(request))
            });
            self.complete(
                request,
                Completion { outcome: Outcome::Cancelled, ..Completion::default() },
            );
        }
    }

    pub fn is_finished(&self) -> bool {
        self.nodes.iter().all(|node| node.tasks.is_empty())
    }

    pub fn synchronise(&mut self) -> u64 {
        let latest = self.nodes.iter().map(|node| node.clock).max().unwrap_or(0);
        self.nodes.iter_mut().for_each(|node| node.clock = latest);
        self.last_arrival.clear();
        latest
    }
}
