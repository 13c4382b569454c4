//! Moves a transposing layout in larger pieces than a frame holds.
//!
//! A frame has room for only a few columns of a large matrix, so packing frame by frame would
//! fetch every cache line several times.

use mpi_adi::Buffer;

/// A window grows to this size, which leaves room in a second-level cache for the matrix.
const TARGET: usize = 128 << 10;
/// It is never larger, even if that holds too few columns.
const MOST: usize = 4 << 20;
/// A receiver unpacks frames as they come if its layout prefers no larger chunks than this. It
/// needs more columns than a sender does, because a line that is stored in part is fetched again.
pub const UNSTAGED_RECEIVE: usize = 8 << 10;

/// A window that slides over the first `total` packed bytes of a buffer.
pub struct Staging {
    bytes: Vec<u8>,
    /// The packed position of `bytes`.
    start: usize,
    window: usize,
    total: usize,
}

impl Staging {
    /// A window for `total` bytes of `buffer`, if its layout prefers chunks above `unstaged`.
    pub fn for_transfer(buffer: Buffer<'_>, total: usize, unstaged: usize) -> Option<Box<Self>> {
        let chunk = buffer.typed().2.preferred_chunk().filter(|&chunk| chunk > unstaged)?;
        let window = (chunk * TARGET.div_ceil(chunk)).min(MOST);
        Some(Box::new(Self { bytes: Vec::new(), start: 0, window, total }))
    }

    /// The length of the window where it stands.
    fn len(&self) -> usize {
        self.window.min(self.total - self.start)
    }

    /// Some packed bytes of `data` from `skip` on, which must not be less than the last time.
    ///
    /// # Safety
    /// `data` must be readable.
    pub unsafe fn outgoing(&mut self, data: Buffer<'_>, skip: usize) -> Buffer<'_> {
        if skip >= self.start + self.bytes.len() {
            self.start = skip;
            let len = self.len();
            self.bytes.clear();
            self.bytes.reserve_exact(len);
            // SAFETY: the caller's promise; the window lies within the data, and packing fills it.
            unsafe {
                data.pack(skip, &mut self.bytes.spare_capacity_mut()[..len]);
                self.bytes.set_len(len);
            }
        }
        Buffer::of(&self.bytes[skip - self.start..])
    }

    /// Takes the next packed bytes, and stores each window in `into` once it is full.
    ///
    /// # Safety
    /// `into` must be writable.
    pub unsafe fn incoming(&mut self, into: Buffer<'_>, mut part: &[u8]) {
        while self.len() > 0 && !part.is_empty() {
            let (filled, room) = (self.bytes.len(), self.len() - self.bytes.len());
            let (taken, rest) = part.split_at(room.min(part.len()));
            self.bytes.reserve_exact(room);
            // SAFETY: the caller's promise; the bytes taken fit the room that was reserved.
            unsafe {
                Buffer::of(taken).pack(0, &mut self.bytes.spare_capacity_mut()[..taken.len()]);
                self.bytes.set_len(filled + taken.len());
                if taken.len() == room {
                    into.unpack(self.start, &self.bytes);
                    self.start += self.bytes.len();
                    self.bytes.clear();
                }
            }
            part = rest;
        }
    }
}
