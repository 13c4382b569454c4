//! Safe access to the items of a datatype in a slice.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::ops::Range;

use crate::{Datatype, Error, raw};

/// A position in the packed form of some items that lie in a buffer of bytes.
///
/// It may stand at any byte, and moving it costs nothing.
#[derive(Clone, Debug)]
pub struct Cursor<'a, B> {
    datatype: &'a Datatype,
    count: usize,
    buffer: B,
    origin: isize,
    /// The buffer must be this long.
    needed: usize,
    position: usize,
    len: usize,
}

impl<'a, B: AsRef<[u8]>> Cursor<'a, B> {
    /// A cursor at the start of `count` items whose displacements are indices of `buffer`.
    pub fn new(datatype: &'a Datatype, count: usize, buffer: B) -> Result<Self, Error> {
        Self::with_origin(datatype, count, buffer, 0)
    }

    /// As [`new`](Self::new) with displacement 0 at index `origin`, which need not be in `buffer`.
    pub fn with_origin(
        datatype: &'a Datatype,
        count: usize,
        buffer: B,
        origin: isize,
    ) -> Result<Self, Error> {
        let len = datatype.packed_size(count)?;
        let Range { start, end } = datatype.footprint(count)?;
        let index = |at: isize| at.checked_add(origin).ok_or(Error::Overflow);
        let needed = if len == 0 { 0..0 } else { index(start)?..index(end)? };
        if needed.start < 0 || needed.end as usize > buffer.as_ref().len() {
            return Err(Error::OutOfBounds { needed, len: buffer.as_ref().len() });
        }
        Ok(Self { datatype, count, buffer, origin, needed: needed.end as usize, position: 0, len })
    }

    /// The address of displacement 0. Slicing guards against an `AsRef` that changes its mind.
    fn base(&self) -> *const u8 {
        self.buffer.as_ref()[..self.needed].as_ptr().wrapping_offset(self.origin)
    }

    /// Packed bytes before the cursor.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Packed bytes after the cursor.
    pub fn remaining(&self) -> usize {
        self.len - self.position
    }

    /// Moves to a packed byte, or to the end if there are fewer.
    pub fn seek(&mut self, position: usize) {
        self.position = position.min(self.len);
    }

    /// Moves on by at most `len` bytes; returns the bytes passed.
    fn advance(&mut self, len: usize) -> (usize, usize) {
        let passed = (self.position, len.min(self.remaining()));
        self.position += passed.1;
        passed
    }

    /// Packs the next bytes into `out` until either ends; returns how many.
    pub fn pack(&mut self, out: &mut [u8]) -> usize {
        let (skip, len) = self.advance(out.len());
        // SAFETY: the buffer covers the items, and only its bytes are written to `out`.
        unsafe {
            let out = &mut *(&raw mut out[..len] as *mut [MaybeUninit<u8>]);
            self.datatype.pack_raw(self.base(), self.count, skip, out);
        }
        len
    }

    /// The runs after the cursor as ranges of the buffer. Take as many as one batch may hold,
    /// then [`seek`](Self::seek) past the bytes that were used.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + use<'a, B> {
        let origin = self.origin;
        self.datatype.runs(self.count, self.position).map(move |(offset, len)| {
            let start = (origin + offset) as usize;
            start..start + len
        })
    }

    /// [`ranges`](Self::ranges) as slices for a vectored write.
    pub fn io_slices(&self) -> impl Iterator<Item = IoSlice<'_>> {
        self.ranges().map(|range| IoSlice::new(&self.buffer.as_ref()[range]))
    }

    /// All the items in `external32`, wherever the cursor stands.
    pub fn to_external32(&self) -> Result<Vec<u8>, Error> {
        let mut out = vec![0; self.datatype.external32_size(self.count)?];
        // SAFETY: the buffer covers the items.
        unsafe { self.datatype.pack_external32_raw(self.base(), self.count, &mut out) }?;
        Ok(out)
    }

    /// Gives the buffer back.
    pub fn into_inner(self) -> B {
        self.buffer
    }
}

impl<B: AsRef<[u8]> + AsMut<[u8]>> Cursor<'_, B> {
    fn base_mut(&mut self) -> *mut u8 {
        self.buffer.as_mut()[..self.needed].as_mut_ptr().wrapping_offset(self.origin)
    }

    /// Unpacks the next bytes from `packed` until either ends; returns how many. Bytes between
    /// the items' runs are not written. Which copy of a byte selected twice stays is unspecified.
    pub fn unpack(&mut self, packed: &[u8]) -> usize {
        let (skip, len) = self.advance(packed.len());
        // SAFETY: the buffer covers the items and is borrowed exclusively.
        unsafe { self.datatype.unpack_raw(self.base_mut(), self.count, skip, &packed[..len]) };
        len
    }

    /// Copies at most `limit` bytes from after `source` to after this cursor, moving both;
    /// returns how many.
    pub fn copy_from(&mut self, source: &mut Cursor<'_, impl AsRef<[u8]>>, limit: usize) -> usize {
        let (to_skip, len) = self.advance(limit.min(source.remaining()));
        let (from_skip, _) = source.advance(len);
        let from = raw::Side {
            base: source.base().cast_mut(),
            datatype: source.datatype,
            count: source.count,
            skip: from_skip,
        };
        let to = raw::Side {
            base: self.base_mut(),
            datatype: self.datatype,
            count: self.count,
            skip: to_skip,
        };
        // SAFETY: both buffers cover their items, and this one is borrowed exclusively.
        unsafe { raw::copy(from, to, len) };
        len
    }

    /// Stores all the items from `external32` at the start of `packed`, wherever the cursor
    /// stands; returns how many bytes they took.
    pub fn unpack_external32(&mut self, packed: &[u8]) -> Result<usize, Error> {
        // SAFETY: the buffer covers the items and is borrowed exclusively.
        unsafe { self.datatype.unpack_external32_raw(self.base_mut(), self.count, packed) }
    }
}

impl Datatype {
    /// The packed form of `count` items whose displacements are indices of `buffer`.
    pub fn pack(&self, count: usize, buffer: &[u8]) -> Result<Vec<u8>, Error> {
        let mut cursor = Cursor::new(self, count, buffer)?;
        let mut packed = vec![0; cursor.remaining()];
        cursor.pack(&mut packed);
        Ok(packed)
    }

    /// Stores `count` items in `buffer` from the start of `packed`.
    pub fn unpack(&self, count: usize, buffer: &mut [u8], packed: &[u8]) -> Result<(), Error> {
        let mut cursor = Cursor::new(self, count, buffer)?;
        if cursor.remaining() > packed.len() {
            return Err(Error::Short { needed: cursor.remaining(), len: packed.len() });
        }
        cursor.unpack(packed);
        Ok(())
    }
}
