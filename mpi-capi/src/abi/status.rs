//! The layout of `MPI_Status`.

use core::ffi::c_int;

use static_assertions::const_assert_eq;

/// `MPI_Status`.
#[cfg(not(feature = "standard-abi"))]
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Status {
    count_low: u32,
    count_high_and_cancelled: u32,
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
}

/// `MPI_Status`.
#[cfg(feature = "standard-abi")]
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Status {
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
    count_low: u32,
    count_high_and_cancelled: u32,
    unused: [c_int; 3],
}

/// `MPI_F08_status`, which has the same layout.
pub type F08Status = Status;

const_assert_eq!(size_of::<Status>(), super::MPI_F_STATUS_SIZE as usize * 4);
const_assert_eq!(core::mem::offset_of!(Status, source), super::MPI_F_SOURCE as usize * 4);
const_assert_eq!(core::mem::offset_of!(Status, tag), super::MPI_F_TAG as usize * 4);
const_assert_eq!(core::mem::offset_of!(Status, error), super::MPI_F_ERROR as usize * 4);

impl Status {
    /// Describes a completed operation, leaving `error` alone as the standard demands.
    #[inline(always)]
    pub fn set(&mut self, source: c_int, tag: c_int, bytes: u64, cancelled: bool) {
        self.source = source;
        self.tag = tag;
        self.set_outcome(bytes, cancelled);
    }

    /// Sets the two hidden fields.
    #[inline(always)]
    pub fn set_outcome(&mut self, bytes: u64, cancelled: bool) {
        self.count_low = bytes as u32;
        self.count_high_and_cancelled = ((bytes >> 32) as u32) << 1 | u32::from(cancelled);
    }

    /// How many bytes the operation moved.
    pub fn bytes(&self) -> u64 {
        u64::from(self.count_high_and_cancelled >> 1) << 32 | u64::from(self.count_low)
    }

    /// Whether the operation was cancelled.
    pub fn cancelled(&self) -> bool {
        self.count_high_and_cancelled & 1 != 0
    }
}
