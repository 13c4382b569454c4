//! Reusable buffers for bytes that have to wait.

use std::mem::MaybeUninit;
use std::slice;

use mpi_adi::Buffer;

/// The most bytes that a pool keeps for reuse.
const KEPT: usize = 4 << 20;

#[derive(Clone, Copy)]
#[repr(align(16))]
struct Unit(#[allow(dead_code)] [u8; 16]);

/// Bytes in a buffer of fixed capacity, which starts at a multiple of 16.
pub struct Pooled {
    units: Box<[MaybeUninit<Unit>]>,
    len: usize,
}

impl Pooled {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `append` has written that many.
        unsafe { slice::from_raw_parts(self.units.as_ptr().cast(), self.len) }
    }

    /// Packs `data` after the bytes that are there. Panics if it does not fit.
    ///
    /// # Safety
    /// `data` must be readable.
    pub unsafe fn append(&mut self, data: Buffer<'_>) {
        let capacity = size_of_val(&*self.units);
        // SAFETY: any memory may be seen as uninitialised bytes; the rest is the caller's promise.
        unsafe {
            let all = slice::from_raw_parts_mut(self.units.as_mut_ptr().cast(), capacity);
            data.pack(0, &mut all[self.len..][..data.len()]);
        }
        self.len += data.len();
    }

    pub fn append_bytes(&mut self, bytes: &[u8]) {
        // SAFETY: it is a slice.
        unsafe { self.append(Buffer::of(bytes)) }
    }
}

/// Spare buffers, by the logarithm of their size.
#[derive(Default)]
pub struct Pool {
    spare: Vec<Vec<Pooled>>,
    kept: usize,
}

impl Pool {
    /// An empty buffer with room for `len` bytes.
    pub fn take(&mut self, len: usize) -> Pooled {
        let capacity = len.max(64).next_power_of_two();
        let spare = self.spare.get_mut(capacity.ilog2() as usize).and_then(Vec::pop);
        spare.inspect(|_| self.kept -= capacity).unwrap_or_else(|| Pooled {
            units: Box::new_uninit_slice(capacity / size_of::<Unit>()),
            len: 0,
        })
    }

    pub fn give_back(&mut self, buffer: Pooled) {
        let capacity = size_of_val(&*buffer.units);
        if self.kept + capacity <= KEPT {
            let class = capacity.ilog2() as usize;
            self.spare.resize_with(self.spare.len().max(class + 1), Vec::new);
            self.spare[class].push(Pooled { len: 0, ..buffer });
            self.kept += capacity;
        }
    }
}
