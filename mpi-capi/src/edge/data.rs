//! A message's buffer on its way to a call that may be checked.

use core::ffi::c_void;

use mpi_adi::{Buffer, Result};
use mpi_core::p2p::Typed;

use super::{Committed, buffer};
use crate::state;

/// A plain [`Buffer`] comes from a shortcut, and so is known not to be checked.
pub trait Data: Copy {
    fn buffer(self) -> Buffer<'static>;

    /// The buffer with its datatype, if the job is checked.
    fn checked(self) -> Option<Typed<'static>>;
}

impl Data for Buffer<'static> {
    #[inline(always)]
    fn buffer(self) -> Buffer<'static> {
        self
    }

    #[inline(always)]
    fn checked(self) -> Option<Typed<'static>> {
        None
    }
}

impl Data for (Buffer<'static>, Committed) {
    #[inline(always)]
    fn buffer(self) -> Buffer<'static> {
        self.0
    }

    #[inline(always)]
    fn checked(self) -> Option<Typed<'static>> {
        if !state::is_checked() {
            return None;
        }
        std::hint::cold_path();
        Some(Typed { buffer: self.0, datatype: self.1.get() })
    }
}

#[inline(always)]
pub fn data(
    address: *const c_void,
    count: usize,
    datatype: Committed,
) -> Result<(Buffer<'static>, Committed)> {
    Ok((buffer(address, count, datatype)?, datatype))
}
