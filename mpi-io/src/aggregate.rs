//! Two-phase access: turns the ranks' finely interleaved runs into a few large calls.
//!
//! The file is cut into windows that go to the aggregators in turn. In each round every aggregator
//! handles one window, so memory follows the window's size and not the data's. A round starts at
//! the lowest byte that any rank has left, which skips what nobody touches.

use std::ops::Range;
use std::slice;

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Buffer, Device, Rank, Result, Tag};
use mpi_coll::{Blocks, Collective, Kind, Team};
use mpi_core::Comm;
use mpi_core::p2p::SendMode;
use mpi_core::request::Request;
use mpi_dataloop::{Datatype, Predefined, Progression};

use crate::Direction;
use crate::access::Access;
use crate::coverage::Coverage;
use crate::representation::type_error;
use crate::stage::{LINE, lined_up};

const PLACES: Tag = Tag(0);
const DATA: Tag = Tag(1);

/// Runs in a progression from which a datatype's kernels repay their making.
const MANY: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Plan {
    /// The lowest offset of any rank.
    pub start: u64,
    pub window: u64,
    pub aggregators: u64,
}

/// What one rank tells another at the start of a round.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Share {
    /// Its bytes in the other's window, the progressions that place them, and their span.
    len: u64,
    progressions: u64,
    low: u64,
    high: u64,
    /// Every bit that is set in a bound of one of the runs.
    bounds: u64,
    /// Its lowest offset after this round, or `u64::MAX`.
    next: u64,
    failed: u64,
}

/// A progression as it is sent: offset, length, stride and count.
type Places = [usize; 4];

/// This rank's bytes in one aggregator's window.
struct Part {
    aggregator: Rank,
    indices: Range<usize>,
    places: Vec<Places>,
}

impl Plan {
    /// Moves the selected bytes to or from `data`; returns how many, fewer at the end of the file.
    /// An error of the file's is returned only by the rank that met it.
    ///
    /// # Safety
    /// `data` allows the access, and is no shorter than the selection.
    pub unsafe fn transfer<D: Device>(
        self,
        comm: &Comm<D>,
        access: &Access,
        data: Buffer<'_>,
    ) -> Result<usize> {
        let (selection, reads) = (&access.selection, access.transfer.direction == Direction::Read);
        let mut aggregator = Aggregator::new(comm, access);
        let mut total = selection.len;
        if reads {
            let size = access.disk.size().map_err(|error| aggregator.outcome = Err(error));
            total = selection.first_from(size.unwrap_or(0), 0..total);
        }
        let (mut done, mut next, mut stage) = (0, self.start, Vec::new());
        let mut shares = [(); 2].map(|()| vec![Share::default(); comm.size() as usize]);
        while next != u64::MAX {
            let parts = self.cut(comm, access, next, done..total);
            let end = parts.last().map_or(done, |part| part.indices.end);
            let [told, heard] = &mut shares;
            let failed = aggregator.outcome.is_err().into();
            let rest = if end < total { selection.offset_of(end) } else { u64::MAX };
            told.fill(Share { next: rest, failed, ..Share::default() });
            parts.iter().for_each(|part| part.describe(&mut told[part.aggregator.index()]));
            let blocks = |shares: &mut [Share]| {
                Blocks::bytes(shares.as_mut_ptr().cast(), size_of::<Share>())
            };
            // SAFETY: both vectors have a share for each rank.
            unsafe { comm.run(&Collective::new(Kind::Alltoall, blocks(told), blocks(heard))) }?;
            if heard.iter().any(|share| share.failed != 0) {
                break;
            }
            // SAFETY: the caller vouches for `data`; this round's bytes are there or in the stage.
            unsafe {
                let bytes = data.contiguous().map(|all| all.add(done)).unwrap_or_else(|| {
                    stage.resize(end - done, 0);
                    if !reads {
                        data.pack(
                            done,
                            slice::from_raw_parts_mut(stage.as_mut_ptr().cast(), stage.len()),
                        );
                    }
                    stage.as_mut_ptr()
                });
                aggregator.exchange(&parts, bytes.wrapping_sub(done), heard)?;
                if reads && !stage.is_empty() {
                    data.unpack(done, &stage);
                }
            }
            (done, next) = (end, heard.iter().map(|share| share.next).min().unwrap_or(u64::MAX));
        }
        aggregator.outcome.map(|()| total)
    }

    /// The parts of `indices` that lie in the round which starts at `offset`.
    fn cut<D: Device>(
        self,
        comm: &Comm<D>,
        access: &Access,
        offset: u64,
        mut indices: Range<usize>,
    ) -> Vec<Part> {
        let (selection, mut parts) = (&access.selection, Vec::new());
        while !indices.is_empty() {
            let window = selection.offset_of(indices.start) / self.window;
            if window >= offset / self.window + self.aggregators {
                break;
            }
            let end = selection.first_from((window + 1) * self.window, indices.clone());
            let places = selection.progressions(indices.start..end).map(|runs| {
                let Progression { offset, len, stride, count } = runs;
                [offset as usize, len, stride as usize, count]
            });
            // Spread evenly over the ranks, and so over the hosts.
            let aggregator = window % self.aggregators * u64::from(comm.size()) / self.aggregators;
            parts.push(Part {
                aggregator: Rank(aggregator as u32),
                indices: indices.start..end,
                places: places.collect(),
            });
            indices.start = end;
        }
        parts
    }
}

impl Part {
    fn describe(&self, share: &mut Share) {
        let [offset, len, stride, count] = self.places[self.places.len() - 1];
        share.len = self.indices.len() as u64;
        share.progressions = self.places.len() as u64;
        (share.low, share.high) =
            (self.places[0][0] as u64, (offset + (count - 1) * stride + len) as u64);
        share.bounds =
            self.places.iter().fold(0, |bits, runs| bits | runs[0] | runs[1] | runs[2]) as u64;
    }
}

/// A rank's work for the others.
struct Aggregator<'a, D: Device> {
    comm: &'a Comm<D>,
    access: &'a Access,
    window: Vec<u8>,
    coverage: Coverage,
    /// The places and the bytes of one other rank at a time.
    places: Vec<Places>,
    bytes: Vec<u8>,
    /// The file's first error. The round goes on, since others wait for it.
    outcome: Result<()>,
}

impl<'a, D: Device> Aggregator<'a, D> {
    fn new(comm: &'a Comm<D>, access: &'a Access) -> Self {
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
    unsafe fn exchange(&mut self, parts: &[Part], memory: *mut u8, shares: &[Share]) -> Result<()> {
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
                    self.places.resize(share.progressions as usize, [0; 4]);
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

/// The runs as a datatype, if there are enough to be worth one.
fn datatype(&[_, len, stride, count]: &Places) -> Result<Option<Datatype>> {
    let byte = Datatype::predefined(Predefined::Byte);
    (count >= MANY)
        .then(|| byte.hvector(count, len, stride as isize))
        .transpose()
        .map_err(type_error)
}

/// The runs as ranges of a window that starts at `low`.
fn ranges(
    &[offset, len, stride, count]: &Places,
    low: usize,
) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(move |i| offset - low + i * stride).map(move |start| start..start + len)
}

fn gather(window: &[u8], low: usize, places: &[Places], mut bytes: &mut [u8]) -> Result<()> {
    for runs in places {
        let packed = bytes.split_off_mut(..runs[1] * runs[3]).expect("the places match the share");
        match datatype(runs)? {
            Some(all) => {
                mpi_dataloop::Cursor::new(&all, 1, &window[runs[0] - low..])
                    .map_err(type_error)?
                    .pack(packed);
            }
            None => ranges(runs, low)
                .zip(packed.chunks_mut(runs[1]))
                .for_each(|(range, run)| run.copy_from_slice(&window[range])),
        }
    }
    Ok(())
}

fn scatter(
    window: &mut [u8],
    coverage: &mut Coverage,
    low: usize,
    places: &[Places],
    mut bytes: &[u8],
) -> Result<()> {
    for runs in places {
        let packed = bytes.split_off(..runs[1] * runs[3]).expect("the places match the share");
        ranges(runs, low).for_each(|range| coverage.mark(range));
        match datatype(runs)? {
            Some(all) => all.unpack(1, &mut window[runs[0] - low..], packed).map_err(type_error)?,
            None => ranges(runs, low)
                .zip(packed.chunks(runs[1]))
                .for_each(|(range, run)| window[range].copy_from_slice(run)),
        }
    }
    Ok(())
}
