//! The receiving end of all channels to one lane of a rank.

use std::sync::Arc;

use mpi_adi::Result;

use crate::file::Mapping;
use crate::layout::HostMemory;
use crate::ring::{Consumer, Frame};
use crate::sender::{MOVED, Sender};
use crate::tray::{IN_TRAY, Rack, Trays};

/// The most frames that one poll takes from a ring, so that no sender starves the others.
const BATCH: usize = 64;

/// What became of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// It has been dealt with.
    Taken,
    /// The same, and no other is expected soon. A look at the next slot would take its cache line
    /// from the sender.
    Last,
    /// It stays in its ring, and so do those behind it.
    Left,
}

/// Receives from every peer.
pub struct Inbox {
    shared: Consumer,
    /// By peer; empty until one has a private ring.
    private: Vec<Option<Box<Receiver>>>,
    /// The peers that have one.
    busy: Vec<u16>,
    lane: usize,
    rack: Arc<Rack>,
    memory: Arc<HostMemory>,
}

/// The receiving end of one peer's private ring.
pub struct Receiver {
    consumer: Consumer,
    peer: u16,
    memory: Arc<HostMemory>,
    trays: Arc<Trays>,
    _mapping: Arc<Mapping>,
}

impl Receiver {
    /// Shows the next frame, if there is one, to `take`, and passes it if that gives a value.
    #[inline(always)]
    pub fn take<T>(&mut self, take: impl FnOnce(Frame<'_>) -> Option<T>) -> Option<T> {
        let (mut frame, mut ticket) = (self.consumer.peek()?, None);
        let len = frame.payload.len();
        if frame.header.kind == IN_TRAY {
            std::hint::cold_path();
            let opened = self.trays.open(frame);
            (frame, ticket) = (opened.0, Some(opened.1));
        }
        let taken = take(frame)?;
        if let Some(ticket) = ticket {
            self.trays.pass(ticket);
        }
        if self.consumer.advance(len) {
            self.report();
        }
        Some(taken)
    }

    /// Shows waiting frames to `sink`, in order.
    #[inline(always)]
    pub fn poll(&mut self, mut sink: impl FnMut(Frame<'_>) -> Flow) {
        for _ in 0..BATCH {
            let flow = self.take(
                #[inline(always)]
                |frame| Some(sink(frame)).filter(|flow| *flow != Flow::Left),
            );
            if flow != Some(Flow::Taken) {
                break;
            }
        }
    }

    /// Like [`poll`](Self::poll) but quicker, for as long as the frames are of one `kind` and not
    /// in trays. Says whether it has stopped at another frame.
    #[inline(always)]
    pub fn poll_kind(&mut self, kind: u8, mut sink: impl FnMut(Frame<'_>) -> Flow) -> bool {
        for _ in 0..BATCH {
            let Some(frame) = self.consumer.peek() else { break };
            if frame.header.kind != kind || kind == IN_TRAY {
                return true;
            }
            let (len, flow) = (frame.payload.len(), sink(frame));
            if flow != Flow::Left && self.consumer.advance(len) {
                self.report();
            }
            if flow != Flow::Taken {
                break;
            }
        }
        false
    }

    /// The sender's index on the host.
    #[inline(always)]
    pub fn peer(&self) -> u16 {
        self.peer
    }

    /// Watches this ring alone, for about a nanosecond a look, and says whether a frame is there.
    /// `back` is the channel to the same peer: what went through it tells when it is worth looking.
    #[inline(always)]
    pub fn expect(&self, back: &mut Sender, looks: u32) -> bool {
        back.expect(&self.consumer, looks)
    }

    /// Whether a frame is waiting.
    #[inline(always)]
    pub fn has_frame(&self) -> bool {
        self.consumer.peek().is_some()
    }

    #[cold]
    fn report(&mut self) {
        self.consumer.report();
        self.memory.desk(self.peer).bell.ring();
    }
}

impl Inbox {
    pub(crate) fn new(memory: Arc<HostMemory>, rack: Arc<Rack>, lane: usize, rank: u16) -> Self {
        let shared = Consumer::new(memory.shared_queue(lane, rank));
        Self { shared, private: Vec::new(), busy: Vec::new(), lane, rack, memory }
    }

    /// The ring through which all further frames of `peer` come, if it has one.
    #[inline(always)]
    pub fn private(&mut self, peer: u16) -> Option<&mut Receiver> {
        self.private.get_mut(usize::from(peer))?.as_deref_mut()
    }

    /// How many peers have a private ring.
    #[inline(always)]
    pub fn busy_peers(&self) -> usize {
        self.busy.len()
    }

    /// The peer that has a private ring, if there is just one and no other has a frame waiting.
    #[inline(always)]
    pub fn only_sender(&self) -> Option<u16> {
        match self.busy[..] {
            [peer] if self.shared.peek().is_none() => Some(peer),
            _ => None,
        }
    }

    /// Whether every frame that `peer` has sent so far has been taken.
    pub fn is_drained(&mut self, peer: u16) -> bool {
        match self.private(peer) {
            Some(receiver) => !receiver.has_frame(),
            None => self.shared.has_caught_up(),
        }
    }

    /// Whether any frame is waiting.
    #[inline(always)]
    pub fn has_frame(&self) -> bool {
        let ring_of = |peer: &u16| self.private[usize::from(*peer)].as_deref();
        self.busy.iter().filter_map(ring_of).any(Receiver::has_frame)
            || self.shared.peek().is_some()
    }

    /// Shows waiting frames to `sink`, each sender's in order. Fails if a ring cannot be mapped.
    #[inline(always)]
    pub fn poll(&mut self, mut sink: impl FnMut(Frame<'_>) -> Flow) -> Result<()> {
        self.each_private(|receiver| receiver.poll(&mut sink));
        self.poll_shared(sink)
    }

    /// The first half of a [`poll`](Self::poll): shows each private ring that has a frame.
    #[inline(always)]
    pub fn each_private(&mut self, mut each: impl FnMut(&mut Receiver)) {
        for &peer in &self.busy {
            if let Some(receiver) = &mut self.private[usize::from(peer)]
                && receiver.has_frame()
            {
                each(receiver);
            }
        }
    }

    /// The second half: the frames of the senders that have no such ring.
    #[inline(always)]
    pub fn poll_shared(&mut self, sink: impl FnMut(Frame<'_>) -> Flow) -> Result<()> {
        if self.shared.peek().is_some() { self.take_shared(sink) } else { Ok(()) }
    }

    #[inline(never)]
    fn take_shared(&mut self, mut sink: impl FnMut(Frame<'_>) -> Flow) -> Result<()> {
        for _ in 0..4 * BATCH {
            let Some(frame) = self.shared.peek() else { break };
            let (len, peer, [offset, has_tray, _]) =
                (frame.payload.len(), frame.source, frame.header.words);
            match frame.header.kind {
                MOVED if offset == 0 => {}
                MOVED => self.adopt(peer, offset, has_tray != 0)?,
                _ if sink(frame) == Flow::Left => break,
                _ => {}
            }
            if self.shared.advance(len) {
                self.shared.report();
                self.wake_blocked();
            }
        }
        Ok(())
    }

    fn adopt(&mut self, peer: u16, offset: u64, has_tray: bool) -> Result<()> {
        let (ring, mapping) = self.memory.private_ring(offset)?;
        let (consumer, memory) = (Consumer::new(ring), self.memory.clone());
        let trays = self.rack.get(self.lane, peer);
        if has_tray {
            trays.add_other(&mapping);
        }
        self.private.resize_with(memory.ranks(), || None);
        self.private[usize::from(peer)] =
            Some(Box::new(Receiver { consumer, peer, memory, trays, _mapping: mapping }));
        self.busy.push(peer);
        Ok(())
    }

    fn wake_blocked(&self) {
        let blocked = self.shared.take_blocked();
        if blocked != 0 {
            let peers =
                (0..self.memory.ranks() as u16).filter(|peer| blocked >> (peer % 64) & 1 == 1);
            peers.for_each(|peer| self.memory.desk(peer).bell.ring());
        }
    }
}
