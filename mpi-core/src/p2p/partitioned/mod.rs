//! Partitioned communication: a persistent message whose parts leave as they become ready.
//!
//! Each send announces its [`Terms`] once, under the program's tag, which pairs sends and receives
//! in the order in which they were made. The note of that message is a tag above the program's that
//! only this pair uses. Under it, every run of ready partitions is one message, whose note is the
//! number of its first partition.
//!
//! A receiver cannot know which run comes next, so it takes each message into a small buffer of its
//! own. A run too long for that follows a *herald*, which lets the receiver post a receive in place.

mod intake;
mod pace;
mod receive;
mod send;

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Buffer, Error, Result, error};

pub use receive::PartitionedReceive;
pub use send::PartitionedSend;

/// The longest run that needs no herald: copying it once more costs about as much as one.
const SHORT: usize = 4 << 10;

/// Set in the note of a herald, whose payload is the number of partitions in the run, as a `u32`.
const HERALD: u32 = 1 << 31;

/// How a sender divides its message, in packed bytes.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Terms {
    total: u64,
    partition: u64,
}

/// The packed size of one of the `partitions` of `data`.
fn partition_size(data: Buffer<'_>, partitions: u32) -> Result<usize> {
    let (len, count) = (data.len(), data.typed().1);
    if partitions >= HERALD || !count.is_multiple_of(partitions as usize) {
        return Err(error!(Arg, "{len} bytes do not make {partitions} equal partitions"));
    }
    Ok(len.checked_div(partitions as usize).unwrap_or(0))
}

/// The packed bytes from `offset` to `offset + len`, unless that cuts an item with gaps.
#[inline(always)]
fn window(whole: Buffer<'_>, offset: usize, len: usize) -> Option<Buffer<'_>> {
    match whole.contiguous() {
        Some(start) => Some(Buffer::bytes(start.wrapping_add(offset), len)),
        None => window_with_gaps(whole, offset, len),
    }
}

fn window_with_gaps(whole: Buffer<'_>, offset: usize, len: usize) -> Option<Buffer<'_>> {
    let (base, _, datatype) = whole.typed();
    let size = datatype.size();
    (offset.is_multiple_of(size) && len.is_multiple_of(size)).then(|| {
        let start = base.wrapping_offset((offset / size) as isize * datatype.extent());
        Buffer::new(start, len / size, datatype)
    })
}

#[cold]
fn no_partition(partition: u32, partitions: usize) -> Error {
    error!(Arg, "there is no partition {} among {partitions}", partition as i32)
}
