//! Where a rank's bytes lie in an aggregator's window.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use mpi_adi::Result;
use mpi_dataloop::{Cursor, Datatype, Predefined, Progression};

use crate::coverage::Coverage;
use crate::representation::type_error;

/// Runs in a progression from which a datatype's kernels repay their making.
const MANY: usize = 32;

/// An ascending [`Progression`] of the file's bytes, as it is sent.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Places {
    offset: usize,
    len: usize,
    stride: usize,
    count: usize,
}

impl From<Progression> for Places {
    fn from(Progression { offset, len, stride, count }: Progression) -> Self {
        Self { offset: offset as usize, len, stride: stride as usize, count }
    }
}

impl Places {
    pub fn start(self) -> usize {
        self.offset
    }

    pub fn end(self) -> usize {
        self.offset + (self.count - 1) * self.stride + self.len
    }

    /// A number whose lowest set bit divides every bound of the runs.
    pub fn bounds(self) -> usize {
        self.offset | self.len | self.stride
    }

    /// The runs as a datatype, if there are enough to be worth one.
    fn datatype(self) -> Result<Option<Datatype>> {
        let byte = Datatype::predefined(Predefined::Byte);
        let all = || byte.hvector(self.count, self.len, self.stride as isize);
        (self.count >= MANY).then(all).transpose().map_err(type_error)
    }

    /// The runs as ranges of a window that starts at `low`.
    fn ranges(self, low: usize) -> impl Iterator<Item = Range<usize>> {
        let Self { offset, len, stride, count } = self;
        (0..count).map(move |i| offset - low + i * stride).map(move |start| start..start + len)
    }
}

/// Packs the `places` of a window that starts at `low` into `bytes`.
pub(crate) fn gather(
    window: &[u8],
    low: usize,
    places: &[Places],
    mut bytes: &mut [u8],
) -> Result<()> {
    for runs in places {
        let packed =
            bytes.split_off_mut(..runs.len * runs.count).expect("the places match the share");
        match runs.datatype()? {
            Some(all) => {
                Cursor::new(&all, 1, &window[runs.offset - low..])
                    .map_err(type_error)?
                    .pack(packed);
            }
            None => runs
                .ranges(low)
                .zip(packed.chunks_mut(runs.len))
                .for_each(|(range, run)| run.copy_from_slice(&window[range])),
        }
    }
    Ok(())
}

/// The reverse of [`gather`], which also marks what it fills.
pub(crate) fn scatter(
    window: &mut [u8],
    coverage: &mut Coverage,
    low: usize,
    places: &[Places],
    mut bytes: &[u8],
) -> Result<()> {
    for runs in places {
        let packed = bytes.split_off(..runs.len * runs.count).expect("the places match the share");
        runs.ranges(low).for_each(|range| coverage.mark(range));
        match runs.datatype()? {
            Some(all) => {
                all.unpack(1, &mut window[runs.offset - low..], packed).map_err(type_error)?
            }
            None => runs
                .ranges(low)
                .zip(packed.chunks(runs.len))
                .for_each(|(range, run)| window[range].copy_from_slice(run)),
        }
    }
    Ok(())
}
