//! Moves one rank's bytes without the other ranks.
//!
//! A write touches exactly its own bytes. Reading a hole to write it back would save calls, but
//! could undo what a neighbour wrote there meanwhile.

use std::ops::Range;

use libc::iovec;
use mpi_adi::{Buffer, Result};

use crate::access::Access;
use crate::disk::MAX_SPANS;
use crate::hints::Policy;
use crate::stage::{LINE, lined_up, staged};
use crate::{Direction, page_cache};

/// Runs of memory shorter than this are packed, since the kernel is slow to walk them.
const LONG_RUN: usize = 1 << 10;
/// Bytes that are packed at a time.
const STAGE: usize = 1 << 20;
/// A read takes the holes too if its runs start no further apart than this on average.
const SIEVE_PERIOD: u64 = 8 << 10;

/// Moves the selected bytes to or from `data`; returns how many, fewer at the end of the file.
///
/// # Safety
/// `data` allows the access, and is as long as the selection unless that is empty.
pub(crate) unsafe fn transfer(access: &Access, data: Buffer<'_>) -> Result<usize> {
    // SAFETY: the caller's promise.
    let run = || unsafe { in_stages(access, data) };
    match access.selection.len {
        0 => Ok(0),
        _ if access.atomic => {
            access.disk.atomically(access.transfer.direction, access.selection.span(), run)
        }
        _ => run(),
    }
}

fn is_sieved(access: &Access) -> bool {
    let Access { selection, hints, .. } = access;
    let runs = selection.run_count() as u64;
    let is_dense = || {
        let span = selection.span();
        (span.end - span.start) / runs
            <= if hints.hosts == 1 { SIEVE_PERIOD } else { 16 * SIEVE_PERIOD }
    };
    access.transfer.direction == Direction::Read
        && runs > 1
        && selection.is_ascending()
        && (hints.sieve == Policy::Enable || hints.sieve == Policy::Automatic && is_dense())
}

unsafe fn in_stages(access: &Access, data: Buffer<'_>) -> Result<usize> {
    let Access { selection, disk, hints, .. } = access;
    let (total, direction) = (selection.len, access.transfer.direction);
    if let (Some(memory), Some(offset)) = (data.contiguous(), selection.single_run()) {
        let span = iovec { iov_base: memory.cast(), iov_len: total };
        // SAFETY: the caller vouches for `data`.
        return unsafe { page_cache::transfer(disk, hints, direction, offset, &mut [span]) };
    }
    let sieved = is_sieved(access);
    // SAFETY: both are given memory for exactly their indices.
    let step = |indices, memory: Buffer<'_>| unsafe {
        match memory.contiguous() {
            Some(out) if sieved => sieve(access, indices, out),
            _ => run_by_run(access, indices, memory),
        }
    };
    if data.contiguous().is_some() || !sieved && data.typed().2.mean_run() >= LONG_RUN {
        return step(0..total, data);
    }
    let from = |start: usize, stage: Buffer<'_>| step(start..start + stage.len(), stage);
    // SAFETY: the caller vouches for `data`, and a step returns what it moved.
    unsafe { staged(direction, data, STAGE, |index| selection.offset_of(index), from) }
}

/// One vectored call for each run of the file.
unsafe fn run_by_run(access: &Access, indices: Range<usize>, memory: Buffer<'_>) -> Result<usize> {
    let Access { selection, disk, hints, .. } = access;
    let ((base, count, datatype), direction) = (memory.typed(), access.transfer.direction);
    let (mut pieces, mut piece) = (datatype.runs(count, 0), (0, 0));
    let (mut spans, mut total) = (Vec::new(), 0);
    for (mut offset, mut left) in selection.runs(indices) {
        while left > 0 {
            let mut wanted = 0;
            spans.clear();
            while wanted < left && spans.len() < MAX_SPANS {
                if piece.1 == 0 {
                    piece = pieces.next().expect("memory is no shorter than the selection");
                }
                let iov_len = piece.1.min(left - wanted);
                spans.push(iovec { iov_base: base.wrapping_offset(piece.0).cast(), iov_len });
                (piece, wanted) =
                    ((piece.0 + iov_len as isize, piece.1 - iov_len), wanted + iov_len);
            }
            // SAFETY: the spans are parts of the memory that the caller vouches for.
            let moved =
                unsafe { page_cache::transfer(disk, hints, direction, offset, &mut spans) }?;
            total += moved;
            if moved < wanted {
                return Ok(total);
            }
            (offset, left) = (offset + moved as u64, left - moved);
        }
    }
    Ok(total)
}

/// Reads windows of the file whole, and picks the selected bytes out of them.
unsafe fn sieve(access: &Access, indices: Range<usize>, out: *mut u8) -> Result<usize> {
    let Access { selection, disk, hints, .. } = access;
    let (mut room, mut next) = (Vec::new(), indices.start);
    while next < indices.end {
        let low = selection.offset_of(next);
        let wanted = selection.first_from(low + hints.sieve_window, next..indices.end);
        let len = (selection.offset_of(wanted - 1) + 1 - low) as usize;
        room.resize(room.len().max(len + LINE), 0);
        let window = lined_up(&mut room, low, len);
        let found = disk.read(low, window)?;
        let end = if found < len {
            selection.first_from(low + found as u64, next..wanted)
        } else {
            wanted
        };
        // SAFETY: the selection ascends, so these bytes lie in the window; `out` has room for them.
        unsafe { selection.pack(next, (low, window), out.add(next - indices.start), end - next) };
        next = end;
        if found < len {
            break;
        }
    }
    Ok(next - indices.start)
}
