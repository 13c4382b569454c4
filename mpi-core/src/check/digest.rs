//! Tells whether the data of a send is still what it was.

use std::hash::Hasher;
use std::mem::MaybeUninit;

use mpi_adi::{Buffer, KeptBuffer};
use rustc_hash::FxHasher;

/// The bytes that are packed at a time.
const PIECE: usize = 8 << 10;

/// A buffer, with a hash of its data.
pub struct Digest(KeptBuffer, u64);

impl Digest {
    /// # Safety
    /// `data` must be readable now, and whenever [`has_changed`](Self::has_changed) is called.
    pub unsafe fn new(data: Buffer<'_>) -> Self {
        let (mut hasher, mut room) = (FxHasher::default(), [MaybeUninit::new(0); PIECE]);
        for skip in (0..data.len()).step_by(PIECE) {
            let piece = &mut room[..PIECE.min(data.len() - skip)];
            // SAFETY: the caller's promise; packing fills the piece.
            hasher.write(unsafe {
                data.pack(skip, piece);
                piece.assume_init_ref()
            });
        }
        Self(data.keep(), hasher.finish())
    }

    pub fn has_changed(&self) -> bool {
        // SAFETY: the promise made to `new`.
        unsafe { Self::new(self.0.get()) }.1 != self.1
    }
}
