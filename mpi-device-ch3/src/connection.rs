//! A lane's virtual connections: credit, and whatever waits for room in a link.

use std::collections::VecDeque;
use std::sync::Arc;

use mpi_adi::{Endpoint, Envelope, Grant, Header};

use crate::link::Link;
use crate::operation::{Slot, Token};
use crate::packet::Packet;
use crate::peers::Peers;
use crate::pool::Pooled;

/// The credit that an eager message takes: its payload, and its entry in the unexpected queue.
#[inline(always)]
pub const fn cost(len: usize) -> usize {
    len + 80
}

pub struct Connection {
    pub link: Link,
    /// What the peer will still hold for us in eager messages that it has not received.
    pub credit: usize,
    /// How much more we may receive before we return credit.
    until_repayment: isize,
    /// Packets without a payload, which go before everything else.
    pub control: VecDeque<Header>,
    /// Envelopes and active messages, which must go in this order.
    pub queued: VecDeque<Queued>,
    /// Accepted offers, whose data goes when nothing else waits.
    pub streams: VecDeque<Token>,
    /// Offers that may go straight into the receiver's memory, once the network takes them.
    pub grants: VecDeque<(Token, Grant)>,
    /// The bytes of the active messages in `queued`.
    pub active_backlog: usize,
    /// Where the peer's next `More` packet belongs.
    pub assembly: Option<Assembly>,
    /// Whether it is among the lane's backlogged connections.
    listed: bool,
}

pub enum Queued {
    Send(Slot),
    Active(Header, Pooled),
}

/// An eager message of several frames, on its way in.
pub enum Assembly {
    Matched(Slot),
    Unexpected { envelope: Envelope, length: usize, bytes: Pooled },
}

impl Connection {
    /// Whether an envelope that names an operation may go now. It must not overtake a `Retract`,
    /// which may name the last user of the same slot.
    #[inline(always)]
    pub fn is_clear(&self) -> bool {
        self.control.is_empty() && self.queued.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.is_clear() && self.streams.is_empty() && self.grants.is_empty()
    }
}

pub struct Connections {
    /// By endpoint; each appears on first use.
    table: Vec<Option<Box<Connection>>>,
    /// The peers for which something waits.
    backlogged: Vec<Endpoint>,
    lane: usize,
    peers: Arc<Peers>,
}

impl Connections {
    pub fn new(peers: Arc<Peers>, lane: usize) -> Self {
        Self { table: Vec::new(), backlogged: Vec::new(), lane, peers }
    }

    #[inline(always)]
    pub fn existing(&mut self, peer: Endpoint) -> Option<&mut Connection> {
        self.table.get_mut(peer.index())?.as_deref_mut()
    }

    #[inline(always)]
    pub fn to(&mut self, peer: Endpoint) -> &mut Connection {
        if self.existing(peer).is_none() {
            self.open(peer);
        }
        self.existing(peer).expect("it is open")
    }

    #[cold]
    fn open(&mut self, peer: Endpoint) {
        let connection = Connection {
            link: Link::open(&self.peers, self.lane, peer),
            credit: self.peers.window(peer),
            until_repayment: self.instalment(peer),
            control: VecDeque::new(),
            queued: VecDeque::new(),
            streams: VecDeque::new(),
            grants: VecDeque::new(),
            active_backlog: 0,
            assembly: None,
            listed: false,
        };
        self.table.resize_with(self.table.len().max(peer.index() + 1), || None);
        self.table[peer.index()] = Some(Box::new(connection));
    }

    /// The connection to `peer`, noting that something is about to wait on it.
    pub fn backlog_to(&mut self, peer: Endpoint) -> &mut Connection {
        if !std::mem::replace(&mut self.to(peer).listed, true) {
            self.backlogged.push(peer);
        }
        self.to(peer)
    }

    #[inline(always)]
    pub fn backlogged(&self) -> &[Endpoint] {
        &self.backlogged
    }

    /// The frames sent over networks less those received, wrapping.
    pub fn network_balance(&self) -> u64 {
        self.table.iter().flatten().fold(0, |sum, connection| match connection.link {
            Link::Network { balance, .. } => sum.wrapping_add(balance),
            Link::Shared(_) => sum,
        })
    }

    /// Forgets the backlogged connections on which nothing waits any more.
    pub fn prune(&mut self) {
        self.backlogged.retain(|peer| {
            let connection = self.table[peer.index()].as_mut().expect("it is open");
            connection.listed = !connection.is_idle();
            connection.listed
        });
    }

    /// Sends a packet without a payload, now or ahead of all else.
    #[inline]
    pub fn tell(&mut self, peer: Endpoint, packet: Packet) {
        let (connection, header) = (self.to(peer), packet.encode());
        if !(connection.control.is_empty() && connection.link.try_send_bytes(header, &[])) {
            self.backlog_to(peer).control.push_back(header);
        }
    }

    /// Notes that an eager message of `len` bytes from `peer` takes no more room here.
    #[inline(always)]
    pub fn repay(&mut self, peer: Endpoint, len: usize) {
        self.release(peer, cost(len));
    }

    /// The same for messages that took this much credit.
    #[inline(always)]
    pub fn release(&mut self, peer: Endpoint, credit: usize) {
        let connection = self.to(peer);
        connection.until_repayment -= credit.cast_signed();
        if connection.until_repayment < 0 {
            self.return_credit(peer);
        }
    }

    /// The credit that is returned at a time.
    fn instalment(&self, peer: Endpoint) -> isize {
        (self.peers.window(peer) / 4).cast_signed()
    }

    #[cold]
    fn return_credit(&mut self, peer: Endpoint) {
        let instalment = self.instalment(peer);
        let owed = instalment - std::mem::replace(&mut self.to(peer).until_repayment, instalment);
        if peer == self.peers.me {
            self.to(peer).credit += owed.cast_unsigned();
        } else {
            self.tell(peer, Packet::Credit(owed as u64));
        }
    }
}
