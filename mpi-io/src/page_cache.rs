//! Hands long runs to the kernel in the way that suits its copy to or from the page cache.

use std::mem::MaybeUninit;
use std::ops::RangeInclusive;

use libc::iovec;
use mpi_adi::{Buffer, Result};

use crate::Direction;
use crate::disk::Disk;
use crate::hints::Hints;
use crate::stage::{LINE, staged};

const PAGE: usize = 4096;

/// The system call costs more than the copy of a shorter run.
const LONG: usize = 2 << 10;
/// What a core's own cache holds with room to spare.
const CACHED: usize = 256 << 10;

/// AMD's Zen 3 and 4 run the kernel's `rep movsb` several times slower if its destination is this far
/// past its source, within a page. A large block from `malloc` starts 16 bytes into one.
const STALLING: RangeInclusive<usize> = 1..=31;

/// Moves adjacent bytes of the file to or from the program's. Returns how many: all, unless a read
/// meets the end.
///
/// # Safety
/// As for [`Disk::transfer`].
#[inline(always)]
pub(crate) unsafe fn transfer(
    disk: &Disk,
    hints: &Hints,
    direction: Direction,
    offset: u64,
    spans: &mut [iovec],
) -> Result<usize> {
    // With several hosts the file server sets the pace, and it likes its requests whole.
    if let [run @ iovec { iov_len: LONG.., .. }] = *spans
        && hints.hosts == 1
    {
        if stalls(direction, offset, run.iov_base.addr()) {
            let memory = Buffer::bytes(run.iov_base.cast(), run.iov_len);
            // SAFETY: the caller's promise.
            return unsafe { through_stage(disk, direction, offset, memory) };
        }
        // A local file system lets one process at a time write a file, so the bytes are fetched
        // while it is another's turn.
        if direction == Direction::Write && hints.ranks > 1 && run.iov_len <= CACHED {
            // SAFETY: the caller's promise.
            unsafe { fetch(run) };
        }
    }
    // SAFETY: the caller's promise.
    unsafe { disk.transfer(direction, offset, spans) }
}

#[inline]
fn stalls(direction: Direction, offset: u64, address: usize) -> bool {
    let lead = match direction {
        Direction::Read => address.wrapping_sub(offset as usize),
        Direction::Write => (offset as usize).wrapping_sub(address),
    };
    STALLING.contains(&(lead % PAGE)) && is_zen_3_or_4()
}

#[cfg(target_arch = "x86_64")]
fn is_zen_3_or_4() -> bool {
    // The instruction is slow in a virtual machine.
    static FAMILY: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| {
        let version = std::arch::x86_64::__cpuid(1).eax;
        (version >> 8 & 0xf) + (version >> 20 & 0xff)
    });
    *FAMILY == 0x19
}

#[cfg(not(target_arch = "x86_64"))]
fn is_zen_3_or_4() -> bool {
    false
}

/// Brings a run into this core's caches. The processor would drop some of so many prefetches.
///
/// # Safety
/// It is readable.
#[inline]
unsafe fn fetch(run: iovec) {
    for at in (0..run.iov_len).step_by(LINE) {
        // SAFETY: the caller's promise, and the type allows any byte.
        unsafe { run.iov_base.cast::<MaybeUninit<u8>>().add(at).read_volatile() };
    }
}

/// Two copies at full speed instead of one that stalls.
///
/// # Safety
/// `memory` allows the access.
#[inline(never)]
unsafe fn through_stage(
    disk: &Disk,
    direction: Direction,
    offset: u64,
    memory: Buffer<'_>,
) -> Result<usize> {
    let step = |start: usize, stage: Buffer<'_>| {
        let span = iovec { iov_base: stage.base().cast(), iov_len: stage.len() };
        // SAFETY: the stage allows either access.
        unsafe { disk.transfer(direction, offset + start as u64, &mut [span]) }
    };
    // SAFETY: the caller's promise, and `step` returns what it moved.
    unsafe { staged(direction, memory, CACHED, |start| offset + start as u64, step) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mode;

    #[test]
    fn a_staged_run_moves_exactly_its_bytes() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::open(&folder.path().join("file"), Mode::create(), 0o600).unwrap();
        let data: Vec<u8> = (0..2 * CACHED + 77).map(|i| (i % 251) as u8).collect();
        let mut found = vec![255; 4 * CACHED];
        // SAFETY: both vectors are borrowed for their access.
        let moved = unsafe {
            [
                through_stage(&disk, Direction::Write, 24, Buffer::of(&data)),
                through_stage(&disk, Direction::Read, 29, Buffer::of_mut(&mut found)),
            ]
        };
        assert_eq!(moved.map(Result::unwrap), [data.len(), data.len() - 5]);
        assert!(std::fs::read(&disk.path).unwrap() == [&[0; 24], &data[..]].concat());
        let (read, rest) = found.split_at(data.len() - 5);
        assert!(read == &data[5..] && rest.iter().all(|&byte| byte == 255));
    }
}
