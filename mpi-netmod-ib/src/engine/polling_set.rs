//! Which peers have a ring here, and the reading of those rings.
//!
//! A write into a ring makes no completion and so wakes nobody. A process therefore recalls its
//! rings before it sleeps, and each writer's answer wakes it for whatever was still on its way.

use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::Endpoint;

use super::Engine;
use super::arrivals::{Delivery, MALFORMED, Payload};
use super::frames::{SHORT_FRAME, lines_for};
use crate::buffers::{Pool, Vbuf};
use crate::fabric::Rights;
use crate::packet::{HEAD, Head, Sort};
use crate::ring::{self, Plain};

/// A peer is considered for a ring after each so many short frames.
const BUSY: u32 = 16;
/// Every peer's heat is halved after so many short frames from anybody.
const EPOCH: u32 = 1024;

struct Member {
    peer: Endpoint,
    ring: Vbuf,
    recalled: bool,
}

pub struct PollingSet {
    members: Vec<Member>,
    rings: Pool,
    /// The member that is looked at first.
    turn: usize,
    frames: u32,
    epoch: u32,
}

impl PollingSet {
    pub fn new(bound: usize) -> Self {
        let rings = Pool::new(ring::WORDS * 8, bound, Rights::Sink);
        Self { members: Vec::new(), rings, turn: 0, frames: 0, epoch: 0 }
    }

    fn position(&self, peer: Endpoint) -> Option<usize> {
        self.members.iter().position(|member| member.peer == peer)
    }

    /// Takes back the ring of a peer that can write it no more.
    pub fn release(&mut self, peer: Endpoint) {
        if let Some(Member { ring, .. }) = self.position(peer).map(|at| self.members.remove(at)) {
            ring.words().iter().for_each(|word| word.store(0, Relaxed));
            self.rings.give_back(ring);
        }
    }

    fn cooled(&self, (heat, epoch): (u32, u32)) -> u32 {
        heat.checked_shr(self.epoch.wrapping_sub(epoch)).unwrap_or(0)
    }

    /// Counts a short frame, and returns its sender's heat.
    #[inline]
    fn warm(&mut self, heat: &mut (u32, u32)) -> u32 {
        *heat = (self.cooled(*heat) + 1, self.epoch);
        self.frames = (self.frames + 1) % EPOCH;
        self.epoch = self.epoch.wrapping_add((self.frames == 0).into());
        heat.0
    }
}

impl Engine {
    /// Notes a frame that came through the receive queue.
    #[inline]
    pub(super) fn count_short_frame(&mut self, from: Endpoint, len: usize) {
        let line = self.peers.get_mut(&from).and_then(|peer| peer.line.as_mut());
        if let Some(line) = line.filter(|line| len <= SHORT_FRAME && line.parting.wanted.is_none())
        {
            let heat = self.polling_set.warm(&mut line.heat);
            if heat.is_multiple_of(BUSY) && self.polling_set.position(from).is_none() {
                self.consider(from, heat);
            }
        }
    }

    /// Offers a peer a ring, or recalls one for it from a peer that is less than half as busy.
    #[cold]
    fn consider(&mut self, peer: Endpoint, heat: u32) {
        let set = &mut self.polling_set;
        if let Some(ring) = set.rings.take(&mut *self.adapter.fabric) {
            let offer = Head::with_key(Sort::Offer, ring.remote().address, Some(ring.remote().key));
            set.members.push(Member { peer, ring, recalled: false });
            return self.tell(peer, offer);
        }
        let heats = set.members.iter().enumerate().filter_map(|(at, member)| {
            Some((set.cooled(self.peers.get(&member.peer)?.line.as_ref()?.heat), at))
        });
        if let Some((_, coldest)) = heats.min().filter(|(least, _)| 2 * least < heat) {
            self.recall(coldest);
        }
    }

    fn recall(&mut self, at: usize) {
        let Member { peer, recalled, .. } = &mut self.polling_set.members[at];
        if !std::mem::replace(recalled, true) {
            let peer = *peer;
            self.tell(peer, Head::new(Sort::Recall, 0, 0));
        }
    }

    fn tell(&mut self, peer: Endpoint, head: Head) {
        let line = self.peers.get_mut(&peer).and_then(|peer| peer.line.as_mut());
        if let Some(line) = line.filter(|line| line.parting.absorbed.is_none()) {
            line.control.push_back(head);
            self.list(peer);
        }
    }

    /// Makes sure that every frame from now on, or one behind it, has a completion.
    pub fn recall_rings(&mut self) {
        (0..self.polling_set.members.len()).for_each(|at| self.recall(at));
        // A peer that sends a few frames between naps is not worth a ring.
        self.polling_set.epoch = self.polling_set.epoch.wrapping_add(u32::BITS);
    }

    pub(super) fn read_ring_of(&mut self, peer: Endpoint) -> Option<Delivery> {
        self.read_ring(self.polling_set.position(peer)?)
    }

    #[inline]
    pub(super) fn read_any_ring(&mut self) -> Option<Delivery> {
        for _ in 0..self.polling_set.members.len() {
            let set = &mut self.polling_set;
            set.turn = if set.turn + 1 < set.members.len() { set.turn + 1 } else { 0 };
            if let Some(delivery) = self.read_ring(self.polling_set.turn) {
                return Some(delivery);
            }
        }
        None
    }

    /// The next record, if it is all there and no earlier frame is still in the receive queue.
    #[inline]
    fn read_ring(&mut self, at: usize) -> Option<Delivery> {
        let member = self.polling_set.members.get(at)?;
        let (from, ring) = (member.peer, member.ring.words());
        let line = self.peers.get_mut(&from)?.line.as_mut()?;
        let first = line.reader.line(ring, 0)?;
        let head: Head = bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&first)[..HEAD]);
        let len = usize::from(head.count);
        if len > SHORT_FRAME {
            self.end_line(from, Some(MALFORMED));
            return None;
        } else if head.serial != line.delivered {
            return None;
        }
        let (mut scratch, lines) = (self.spare.pop().unwrap_or_default(), lines_for(len));
        for (index, room) in scratch.bytes().chunks_mut(size_of::<Plain>()).enumerate().take(lines)
        {
            let plain = if index == 0 { Some(first) } else { line.reader.line(ring, index) };
            let Some(plain) = plain else {
                self.spare.push(scratch);
                return None;
            };
            room.copy_from_slice(bytemuck::bytes_of(&plain));
        }
        line.reader.free(ring, lines);
        line.writer.learn(head.freed);
        (line.delivered, line.lively) = (line.delivered.wrapping_add(1), true);
        self.polling_set.warm(&mut line.heat);
        if line.owes_credit() {
            self.list(from);
        }
        Some(Delivery { from, header: head.header(), payload: Payload::Copied(scratch, HEAD), len })
    }
}
