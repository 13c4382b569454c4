//! An operation bound to a kind of element.

use crate::loops::Loop;
use crate::{Element, Op, table};

/// Computes `left ∘ right`, element by element, over arrays given as bytes.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    run: Loop,
    stride: usize,
}

impl Kernel {
    /// The kernel for C arrays, or `None` if the standard does not define `op` on `element`.
    #[inline]
    pub fn new(op: Op, element: Element) -> Option<Kernel> {
        Some(Kernel { run: table::find(op, element, false)?, stride: element.size() })
    }

    /// Like [`Kernel::new`], for arrays from which the padding of pairs has been removed.
    #[inline]
    pub fn packed(op: Op, element: Element) -> Option<Kernel> {
        Some(Kernel { run: table::find(op, element, true)?, stride: element.packed_size() })
    }

    /// Bytes from one element to the next.
    #[inline]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Sets `right` to `left ∘ right`, as `MPI_Reduce_local` does.
    ///
    /// # Panics
    /// If the lengths differ or are not whole elements.
    pub fn accumulate(&self, left: &[u8], right: &mut [u8]) {
        assert!(left.len() == right.len() && left.len().is_multiple_of(self.stride));
        let out = right.as_mut_ptr();
        // SAFETY: both slices hold this many bytes, and the output is exactly the right operand.
        unsafe { self.combine_raw(left.as_ptr(), out, out, left.len()) }
    }

    /// Sets `out` to `left ∘ right`.
    ///
    /// # Panics
    /// If the lengths differ or are not whole elements.
    pub fn combine(&self, left: &[u8], right: &[u8], out: &mut [u8]) {
        let bytes = out.len();
        assert!(left.len() == bytes && right.len() == bytes && bytes.is_multiple_of(self.stride));
        // SAFETY: all three slices hold this many bytes, and `out` is borrowed exclusively.
        unsafe { self.combine_raw(left.as_ptr(), right.as_ptr(), out.as_mut_ptr(), bytes) }
    }

    /// Sets the `bytes` at `out` to `left ∘ right`.
    ///
    /// # Safety
    /// `bytes` is a multiple of the stride. Padding aside, that many are readable at `left` and
    /// `right` and writable at `out`, which is either equal to an operand or disjoint from it.
    #[inline]
    pub unsafe fn combine_raw(
        &self,
        left: *const u8,
        right: *const u8,
        out: *mut u8,
        bytes: usize,
    ) {
        // SAFETY: the caller's promise is the contract of a `Loop`.
        unsafe { (self.run)(left, right, out, bytes) }
    }
}
