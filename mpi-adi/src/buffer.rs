//! Where a message's bytes are in the program's memory.

use std::mem::MaybeUninit;
use std::slice;

use mpi_dataloop::{Datatype, Predefined};

use crate::copy;

/// Describes memory as a sequence of packed bytes. It owns and borrows none of that memory:
/// whoever passes it to an `unsafe` function promises that the memory is there.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    base: *mut u8,
    len: usize,
    /// `None` when the bytes are one run that starts at `base`.
    layout: Option<&'a Datatype>,
}

// SAFETY: it is only a description; every access to the memory is `unsafe`.
unsafe impl Send for Buffer<'_> {}
// SAFETY: as above.
unsafe impl Sync for Buffer<'_> {}

impl<'a> Buffer<'a> {
    /// No bytes.
    pub const EMPTY: Self = Self::bytes(std::ptr::dangling(), 0);

    /// `count` items of `datatype` at `base`. Their packed size must fit a `usize`.
    #[inline(always)]
    pub fn new(base: *const u8, count: usize, datatype: &'a Datatype) -> Self {
        let len = count * datatype.size();
        match datatype.contiguous_offset(count) {
            Some(offset) => Self::bytes(base.wrapping_offset(offset), len),
            None => Self { base: base.cast_mut(), len, layout: (len > 0).then_some(datatype) },
        }
    }

    /// One run of `len` bytes.
    #[inline(always)]
    pub const fn bytes(base: *const u8, len: usize) -> Self {
        Self { base: base.cast_mut(), len, layout: None }
    }

    /// A slice to send from.
    #[inline(always)]
    pub fn of<T: bytemuck::NoUninit>(items: &'a [T]) -> Self {
        Self::bytes(items.as_ptr().cast(), size_of_val(items))
    }

    /// A slice to receive into.
    #[inline(always)]
    pub fn of_mut<T: bytemuck::Pod>(items: &'a mut [T]) -> Self {
        Self::bytes(items.as_mut_ptr().cast(), size_of_val(items))
    }

    /// The packed size in bytes.
    #[inline(always)]
    pub const fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no bytes.
    #[inline(always)]
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address that its layout counts from, or else its first byte.
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    /// The first byte, if all are in one run.
    #[inline(always)]
    pub fn contiguous(&self) -> Option<*mut u8> {
        self.layout.is_none().then_some(self.base)
    }

    /// A base address, a count and a datatype that describe the same bytes.
    #[inline]
    pub fn typed(&self) -> (*mut u8, usize, &'a Datatype) {
        match self.layout {
            Some(datatype) => (self.base, self.len / datatype.size(), datatype),
            None => (self.base, self.len, Datatype::predefined(Predefined::Byte)),
        }
    }

    /// The same description, keeping its datatype alive.
    #[inline(always)]
    pub fn keep(&self) -> KeptBuffer {
        KeptBuffer { run: Buffer::bytes(self.base, self.len), layout: self.layout.cloned() }
    }

    /// Fills `out` with the packed bytes from `skip` on.
    ///
    /// # Safety
    /// The memory must be readable, and `skip + out.len()` at most [`len`](Self::len).
    #[inline(always)]
    pub unsafe fn pack(&self, skip: usize, out: &mut [MaybeUninit<u8>]) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.layout {
                None => {
                    copy::cached(self.base.wrapping_add(skip), out.as_mut_ptr().cast(), out.len())
                }
                Some(layout) => layout.pack_raw(self.base, self.len / layout.size(), skip, out),
            }
        }
    }

    /// Stores `packed` as the bytes from `skip` on.
    ///
    /// # Safety
    /// The memory must be writable, and `skip + packed.len()` at most [`len`](Self::len).
    #[inline(always)]
    pub unsafe fn unpack(&self, skip: usize, packed: &[u8]) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.layout {
                None => copy::cached(packed.as_ptr(), self.base.wrapping_add(skip), packed.len()),
                Some(layout) => {
                    layout.unpack_raw(self.base, self.len / layout.size(), skip, packed)
                }
            }
        }
    }

    /// Copies as many bytes as both buffers have, and returns how many that is.
    ///
    /// # Safety
    /// This memory must be readable, the other writable, and they must not overlap.
    #[inline]
    pub unsafe fn copy_to(&self, other: Buffer<'_>) -> usize {
        let len = self.len.min(other.len);
        // SAFETY: the caller's promise; `len` is within both.
        unsafe {
            match (self.layout, other.layout) {
                _ if len == 0 => {}
                (_, None) => self.pack(0, slice::from_raw_parts_mut(other.base.cast(), len)),
                (None, _) => other.unpack(0, slice::from_raw_parts(self.base, len)),
                _ => {
                    let (base, count, datatype) = self.typed();
                    Datatype::copy_raw((base.cast_const(), count, datatype), other.typed(), len);
                }
            }
        }
        len
    }
}

/// A [`Buffer`] that outlives the call that was given it.
#[derive(Clone)]
pub struct KeptBuffer {
    run: Buffer<'static>,
    layout: Option<Datatype>,
}

impl KeptBuffer {
    /// The description.
    #[inline(always)]
    pub fn get(&self) -> Buffer<'_> {
        Buffer { layout: self.layout.as_ref(), ..self.run }
    }
}

impl Default for KeptBuffer {
    #[inline(always)]
    fn default() -> Self {
        Buffer::EMPTY.keep()
    }
}
