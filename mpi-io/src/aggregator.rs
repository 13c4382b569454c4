//! One round of two-phase access: the exchange between the ranks and the aggregators' windows.

use std::ops::Range;
use std::slice;

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Buffer, Device, Rank, Result, Tag};
use mpi_core::Comm;
use mpi_core::p2p::SendMode;
use mpi_core::request::Request;

use crate::Direction;
use crate::access::Access;
use crate::coverage::Coverage;
use crate::places::{Places, gather, scatter};
use crate::stage::{LINE, lined_up};

const PLACES: Tag = Tag(0);
const DATA: Tag = Tag(1);

/// What one rank tells another at the start of a round.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Share {
    /// Its bytes in the other's window, the progressions that place them, and their span.
    len: u64,
    progressions: u64,
    low: u64,
    high: u64,
    /// Every bit that is set in a bound of one of the runs.
    bounds: u64,
    /// Its lowest offset after this round, or `u64::MAX`.
    pub next: u64,
    pub failed: u64,
}

/// This rank's bytes in one aggregator's window.
pub(crate) struct Part {
    pub aggregator: Rank,
    pub indices: Range<usize>,
    pub places: Vec<Places>,
}

impl Share {
    /// For a rank in whose window this one has no bytes.
    pub fn empty(next: u64, failed: bool) -> Self {
        Self { next, failed: failed.into(), ..Self::default() }
    }
}

impl Part {
    pub fn describe(&self, share: &mut Share) {
        let (first, last) = (self.places[0], self.places[self.places.len() - 1]);
        (share.len, share.progressions) = (self.indices.len() as u64, self.places.len() as u64);
        (share.low, share.high) = (first.start() as u64, last.end() as u64);
        share.bounds = self.places.iter().fold(0, |bits, runs| bits | runs.bounds()) as u64;
    }
}

/// A rank's work for the others.
pub(crate) struct Aggregator<'a, D: Device> {
    comm: &'a Comm<D>,
    access: &'a Access,
    window: Vec<u8>,
    coverage: Coverage,
    /// The places and the bytes of one other rank at a time.
    places: Vec<Places>,
    bytes: Vec<u8>,
    /// The file's first error. The round goes on, since others wait for it.
    pub outcome: Result<()>,
}

impl<'a, D: Device> Aggregator<'a, D> {
    pub fn new(comm: &'a Comm<D>, access: &'a Access) -> Self {
        let coverage = Coverage::default();
        Self {
            comm,
            access,
            window: vec![],
            coverage,
            places: vec![],
            bytes: vec![],
            outcome: Ok(()),
        }
    }

    /// One round. Byte `index` of this rank's selection is at `memory + index`.
    ///
    /// # Safety
    /// The bytes of the `parts` allow the access.
    pub unsafe fn exchange(
        &mut self,
        parts: &[Part],
        memory: *mut u8,
        shares: &[Share],
    ) -> Result<()> {
        let (comm, mut requests) = (self.comm, Vec::<Request<D>>::new());
        let mut others = parts.iter().filter(|part| part.aggregator != comm.rank());
        // SAFETY: the caller vouches for the memory, and the requests end before this returns.
        let served = unsafe {
            let posted = others.try_for_each(|part| {
                let (peer, places) = (part.aggregator, Buffer::of(&part.places));
                let bytes =
                    Buffer::bytes(memory.wrapping_add(part.indices.start), part.indices.len());
                requests.push(comm.start_send_raw(
                    places,
                    peer.into(),
                    PLACES,
                    SendMode::Standard,
                )?);
                requests.push(match self.access.transfer.direction {
                    Direction::Read => comm.start_receive_raw(bytes, peer.into(), Some(DATA)),
                    Direction::Write => {
                        comm.start_send_raw(bytes, peer.into(), DATA, SendMode::Standard)
                    }
                }?);
                Ok(())
            });
            let own = parts.iter().find(|part| part.aggregator == comm.rank());
            posted.and_then(|()| self.serve(own, memory, shares))
        };
        let ended: Vec<_> =
            requests.iter_mut().map(|request| request.wait(comm.device())).collect();
        ended.into_iter().try_for_each(|ended| ended.map(drop))?;
        served
    }

    /// Handles this rank's window, if anybody has bytes in it.
    unsafe fn serve(
        &mut self,
        own: Option<&Part>,
        memory: *mut u8,
        shares: &[Share],
    ) -> Result<()> {
        let (comm, disk, direction) =
            (self.comm, &self.access.disk, self.access.transfer.direction);
        let clients = || (0..).map(Rank).zip(shares).filter(|client| client.1.len > 0);
        let Some(low) = clients().map(|client| client.1.low).min() else { return Ok(()) };
        let len = clients().map(|client| client.1.high - low).max().unwrap_or(0) as usize;
        self.window.resize(self.window.len().max(len + LINE), 0);
        let window = lined_up(&mut self.window, low, len);
        if direction == Direction::Read {
            // Only a file that shrinks meanwhile ends early.
            let found = disk.read(low, window).map_err(|error| self.outcome = Err(error));
            window[found.unwrap_or(0)..].fill(0);
        } else {
            let bounds = clients().fold(0, |bits, client| bits | client.1.bounds);
            self.coverage.reset(len, bounds.trailing_zeros());
        }
        for (rank, share) in clients() {
            let own = own.filter(|_| rank == comm.rank());
            let (places, bytes) = match own {
                Some(own) => (&own.places, memory.wrapping_add(own.indices.start)),
                None => {
                    self.places.resize(share.progressions as usize, Places::zeroed());
                    self.bytes.resize(self.bytes.len().max(share.len as usize), 0);
                    comm.receive(&mut self.places, rank, PLACES)?;
                    (&self.places, self.bytes.as_mut_ptr())
                }
            };
            let message = Buffer::bytes(bytes, share.len as usize);
            // SAFETY: `bytes` leads to the share, in the caller's memory or in `self.bytes`.
            unsafe {
                if direction == Direction::Read {
                    gather(
                        window,
                        low as usize,
                        places,
                        slice::from_raw_parts_mut(bytes, message.len()),
                    )?;
                    if own.is_none() {
                        comm.send_raw(message, rank.into(), DATA, SendMode::Standard)?;
                    }
                } else {
                    if own.is_none() {
                        comm.receive_raw(message, rank.into(), Some(DATA))?;
                    }
                    let bytes = slice::from_raw_parts(bytes, message.len());
                    scatter(window, &mut self.coverage, low as usize, places, bytes)?;
                }
            }
        }
        if direction == Direction::Write {
            let mut filled = self.coverage.ranges();
            self.outcome =
                filled.try_for_each(|range| disk.write(low + range.start as u64, &window[range]));
        }
        Ok(())
    }
}
