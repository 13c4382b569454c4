//! Memory that another process can reach.

use std::ptr::NonNull;

use bytemuck::{Pod, Zeroable};

/// A run of bytes in some process, laid out as `struct iovec`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// Where it starts.
    pub address: usize,
    /// How many bytes it has.
    pub len: usize,
}

/// Names a [`Segment`] to the other endpoints of a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct SegmentId {
    /// Tells it from every other segment that the host has had.
    pub key: u64,
    /// Its size in bytes.
    pub len: u64,
}

/// One endpoint's mapping of shared memory, which starts page-aligned and zeroed.
///
/// The memory is given back when the last mapping is dropped.
pub struct Segment {
    base: NonNull<u8>,
    id: SegmentId,
    _mapping: Box<dyn Send + Sync>,
}

// SAFETY: a segment only hands out a raw pointer, and what keeps it mapped is `Send` and `Sync`.
unsafe impl Send for Segment {}
// SAFETY: as above.
unsafe impl Sync for Segment {}

impl Segment {
    /// Wraps a device's mapping.
    ///
    /// # Safety
    /// `base` must be valid for `id.len` bytes for as long as `mapping` lives.
    pub unsafe fn new(base: NonNull<u8>, id: SegmentId, mapping: Box<dyn Send + Sync>) -> Self {
        Self { base, id, _mapping: mapping }
    }

    /// Its first byte.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut u8 {
        self.base.as_ptr()
    }

    /// Its size in bytes.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.id.len as usize
    }

    /// What a peer needs to attach it.
    pub fn id(&self) -> SegmentId {
        self.id
    }
}
