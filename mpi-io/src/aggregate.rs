//! Two-phase access: turns the ranks' finely interleaved runs into a few large calls.
//!
//! The file is cut into windows that go to the aggregators in turn. In each round every aggregator
//! handles one window, so memory follows the window's size and not the data's. A round starts at
//! the lowest byte that any rank has left, which skips what nobody touches.

use std::ops::Range;
use std::slice;

use mpi_adi::{Buffer, Device, Rank, Result};
use mpi_coll::{Blocks, Collective, Kind, Team};
use mpi_core::Comm;

use crate::Direction;
use crate::access::Access;
use crate::aggregator::{Aggregator, Part, Share};
use crate::places::Places;

#[derive(Clone, Copy)]
pub(crate) struct Plan {
    /// The lowest offset of any rank.
    pub start: u64,
    pub window: u64,
    pub aggregators: u64,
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
            let rest = if end < total { selection.offset_of(end) } else { u64::MAX };
            told.fill(Share::empty(rest, aggregator.outcome.is_err()));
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
            let places = selection.progressions(indices.start..end).map(Places::from);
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
