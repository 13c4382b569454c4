//! Memory of the library's own that bytes pass through on their way to or from a file.

use std::mem::MaybeUninit;

use mpi_adi::{Buffer, Result};

use crate::Direction;

pub(crate) const LINE: usize = 64;

/// `len` of the `len + LINE` bytes of `room`, which lie in their cache lines as the file's bytes
/// from `offset` on do. The kernel copies those at full speed.
pub(crate) fn lined_up<Byte>(room: &mut [Byte], offset: u64, len: usize) -> &mut [Byte] {
    let shift = (offset as usize).wrapping_sub(room.as_ptr().addr()) % LINE;
    &mut room[shift..shift + len]
}

/// Passes `data` through a stage, `most` bytes at a time. `step` moves the stage, which stands for
/// the bytes from an index on, and `offset_of` says where they are in the file. Returns how many
/// bytes moved: it stops once `step` falls short.
///
/// # Safety
/// `data` allows the access, and for a read `step` fills as many bytes as it returns.
pub(crate) unsafe fn staged(
    direction: Direction,
    data: Buffer<'_>,
    most: usize,
    offset_of: impl Fn(usize) -> u64,
    step: impl Fn(usize, Buffer<'_>) -> Result<usize>,
) -> Result<usize> {
    let mut room = Box::<[u8]>::new_uninit_slice(data.len().min(most) + LINE);
    for start in (0..data.len()).step_by(most) {
        let len = most.min(data.len() - start);
        let stage: &mut [MaybeUninit<u8>] = lined_up(&mut room, offset_of(start), len);
        if direction == Direction::Write {
            // SAFETY: the caller vouches for `data`.
            unsafe { data.pack(start, stage) };
        }
        let moved = step(start, Buffer::bytes(stage.as_mut_ptr().cast(), len))?;
        if direction == Direction::Read {
            // SAFETY: the caller vouches for `data`, and for what `step` has filled.
            unsafe { data.unpack(start, stage[..moved].assume_init_ref()) };
        }
        if moved < len {
            return Ok(start + moved);
        }
    }
    Ok(data.len())
}
