//! Packing through raw pointers, for buffers that no slice describes.

use std::mem::MaybeUninit;

use crate::transfer::{Window, transfer};
use crate::{Datatype, kernel};

/// Bytes that a copy between two layouts with short runs stages at a time.
const STAGE: usize = 16 << 10;

/// The most that it stages for a type that prefers large chunks.
const LARGE_STAGE: usize = 256 << 10;

/// With runs this long on both sides, matching them up is cheaper than copying twice.
const LONG_RUN: usize = 512;

/// `count` items at `base`, from packed byte `skip` on.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub base: *mut u8,
    pub count: usize,
    pub datatype: &'a Datatype,
    pub skip: usize,
}

impl Side<'_> {
    /// Where the bytes start, if they are adjacent.
    #[inline]
    fn contiguous(self) -> Option<*mut u8> {
        let offset = self.datatype.contiguous_offset(self.count)?;
        Some(self.base.wrapping_offset(offset).wrapping_add(self.skip))
    }

    /// # Safety
    /// The side has `len` more bytes, and they and `packed` allow the access.
    #[inline]
    unsafe fn transfer<const PACK: bool>(self, packed: *mut u8, len: usize) {
        debug_assert!(self.skip + len <= self.count.saturating_mul(self.datatype.size()));
        // SAFETY: the caller vouches for both.
        unsafe {
            if let Some(memory) = self.contiguous() {
                kernel::bytes::<PACK>(memory, packed, len);
            } else if len > 0 {
                transfer::<PACK>(self.datatype, self.base, Window { skip: self.skip, len, packed });
            }
        }
    }
}

/// # Safety
/// Both sides have `len` more bytes, readable in `from` and writable in `to`.
#[inline]
pub(crate) unsafe fn copy(from: Side<'_>, to: Side<'_>, len: usize) {
    // SAFETY: the caller vouches for both, and a contiguous side is its own packed form.
    unsafe {
        if let Some(packed) = to.contiguous() {
            from.transfer::<true>(packed, len);
        } else if let Some(packed) = from.contiguous() {
            to.transfer::<false>(packed, len);
        } else if from.datatype.mean_run().min(to.datatype.mean_run()) >= LONG_RUN {
            copy_runs(from, to, len);
        } else {
            copy_staged(from, to, len);
        }
    }
}

unsafe fn copy_runs(from: Side<'_>, to: Side<'_>, mut left: usize) {
    let mut targets = to.datatype.runs(to.count, to.skip);
    let mut sources = from.datatype.runs(from.count, from.skip);
    let (mut source, mut target) = ((0, 0), (0, 0));
    while left > 0 {
        for (run, runs) in [(&mut source, &mut sources), (&mut target, &mut targets)] {
            if run.1 == 0 {
                *run = runs.next().expect("the side has more bytes");
            }
        }
        let len = left.min(source.1).min(target.1);
        let (from, to) = (from.base.wrapping_offset(source.0), to.base.wrapping_offset(target.0));
        // SAFETY: both are parts of runs that the caller vouches for.
        unsafe { kernel::bytes::<true>(from, to, len) };
        [source, target] = [source, target].map(|run| (run.0 + len as isize, run.1 - len));
        left -= len;
    }
}

#[inline(never)]
unsafe fn copy_staged(mut from: Side<'_>, mut to: Side<'_>, mut left: usize) {
    let preferred = from.datatype.preferred_chunk().max(to.datatype.preferred_chunk());
    let wanted = preferred.unwrap_or(0).saturating_mul(4).min(LARGE_STAGE).min(left);
    let (mut small, mut large) = ([MaybeUninit::<u8>::uninit(); STAGE], None);
    let stage: &mut [_] =
        if wanted > STAGE { large.insert(Box::new_uninit_slice(wanted)) } else { &mut small };
    while left > 0 {
        let len = left.min(stage.len());
        // SAFETY: the caller vouches for both sides, and the stage holds `len` bytes.
        unsafe {
            from.transfer::<true>(stage.as_mut_ptr().cast(), len);
            to.transfer::<false>(stage.as_mut_ptr().cast(), len);
        }
        (from.skip, to.skip, left) = (from.skip + len, to.skip + len, left - len);
    }
}

impl Datatype {
    /// Writes bytes `skip..skip + out.len()` of the packed form of `count` items at `base`.
    ///
    /// # Safety
    /// That range lies within `count * self.size()`. The bytes that it selects are readable and
    /// do not overlap `out`. `base` may be null if the displacements are addresses.
    #[inline]
    pub unsafe fn pack_raw(
        &self,
        base: *const u8,
        count: usize,
        skip: usize,
        out: &mut [MaybeUninit<u8>],
    ) {
        let side = Side { base: base.cast_mut(), count, datatype: self, skip };
        // SAFETY: the caller vouches for the side, which packing only reads.
        unsafe { side.transfer::<true>(out.as_mut_ptr().cast(), out.len()) }
    }

    /// Stores `packed` as bytes `skip..skip + packed.len()` of `count` items at `base`.
    ///
    /// # Safety
    /// As for [`pack_raw`](Self::pack_raw), and the selected bytes are writable.
    #[inline]
    pub unsafe fn unpack_raw(&self, base: *mut u8, count: usize, skip: usize, packed: &[u8]) {
        let side = Side { base, count, datatype: self, skip };
        // SAFETY: the caller vouches for the side, and unpacking only reads `packed`.
        unsafe { side.transfer::<false>(packed.as_ptr().cast_mut(), packed.len()) }
    }

    /// Copies the first `bytes` packed bytes between two buffers, each a base, a count and a type.
    ///
    /// # Safety
    /// As for packing `from` and unpacking `to`; the bytes read are not among those written.
    #[inline]
    pub unsafe fn copy_raw(
        from: (*const u8, usize, &Datatype),
        to: (*mut u8, usize, &Datatype),
        bytes: usize,
    ) {
        let from = Side { base: from.0.cast_mut(), count: from.1, datatype: from.2, skip: 0 };
        // SAFETY: the caller vouches for both sides, and `from` is only read.
        unsafe { copy(from, Side { base: to.0, count: to.1, datatype: to.2, skip: 0 }, bytes) }
    }
}
