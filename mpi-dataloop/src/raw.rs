//! Packing through raw pointers, for buffers that no slice describes.

use std::mem::MaybeUninit;

use crate::Datatype;

impl Datatype {
    /// Writes bytes `skip..skip + out.len()` of the packed form of `count` items at `base`.
    ///
    /// # Safety
    /// That range lies within `count * self.size()`. The bytes that it selects are readable and
    /// do not overlap `out`. `base` may be null if the displacements are addresses.
    pub unsafe fn pack_raw(
        &self,
        base: *const u8,
        count: usize,
        skip: usize,
        mut out: &mut [MaybeUninit<u8>],
    ) {
        let mut runs = self.runs(count, skip);
        while !out.is_empty()
            && let Some((offset, len)) = runs.next()
        {
            let len = len.min(out.len());
            // SAFETY: the caller vouches for the run.
            unsafe { base.wrapping_offset(offset).copy_to(out.as_mut_ptr().cast(), len) };
            out = &mut out[len..];
        }
    }

    /// Stores `packed` as bytes `skip..skip + packed.len()` of `count` items at `base`.
    ///
    /// # Safety
    /// As for [`pack_raw`](Self::pack_raw), and the selected bytes are writable.
    pub unsafe fn unpack_raw(&self, base: *mut u8, count: usize, skip: usize, mut packed: &[u8]) {
        let mut runs = self.runs(count, skip);
        while !packed.is_empty()
            && let Some((offset, len)) = runs.next()
        {
            let len = len.min(packed.len());
            // SAFETY: the caller vouches for the run.
            unsafe { base.wrapping_offset(offset).copy_from(packed.as_ptr(), len) };
            packed = &packed[len..];
        }
    }

    /// Copies the first `bytes` packed bytes between two buffers, each a base, a count and a type.
    ///
    /// # Safety
    /// As for packing `from` and unpacking `to`; the bytes read are not among those written.
    pub unsafe fn copy_raw(
        from: (*const u8, usize, &Datatype),
        to: (*mut u8, usize, &Datatype),
        bytes: usize,
    ) {
        let mut stage = [MaybeUninit::uninit(); 8192];
        for skip in (0..bytes).step_by(stage.len()) {
            let stage = &mut stage[..(bytes - skip).min(8192)];
            // SAFETY: the caller vouches for both buffers, and packing fills the stage.
            unsafe {
                from.2.pack_raw(from.0, from.1, skip, stage);
                to.2.unpack_raw(to.0, to.1, skip, stage.assume_init_ref());
            }
        }
    }
}
