//! Handles and statuses in the forms that other languages hold.

use core::ffi::c_int;

use crate::abi::Opaque;

pub fn to_int(handle: impl Opaque) -> c_int {
    u32::try_from(handle.value()).unwrap_or(0) as c_int
}

pub fn from_int<H: Opaque>(value: c_int) -> H {
    H::from_value(value as u32 as usize)
}

#[cfg(not(feature = "standard-abi"))]
pub use statuses::*;

/// Fortran's two statuses have the layout of C's.
#[cfg(not(feature = "standard-abi"))]
mod statuses {
    use mpi_adi::{Result, error};

    use crate::abi::{self, Status};
    use crate::edge;

    pub fn copy_status(from: &Status, to: &mut Status) -> Result<()> {
        *to = *from;
        Ok(())
    }

    pub unsafe fn fortran_status<'a, T>(status: *const T) -> Result<&'a Status> {
        // SAFETY: the program passes a whole status.
        unsafe { edge::status_in(not_ignored(status.cast_mut().cast())?) }
    }

    pub unsafe fn fortran_status_out<'a, T>(status: *mut T) -> Result<&'a mut Status> {
        // SAFETY: the program passes a whole status.
        unsafe { edge::status_in_out(not_ignored(status.cast())?) }
    }

    fn not_ignored(status: *mut Status) -> Result<*mut Status> {
        // SAFETY: these are written only while libraries are being loaded.
        let ignored = unsafe {
            [
                abi::MPI_F_STATUS_IGNORE.cast(),
                abi::MPI_F_STATUSES_IGNORE.cast(),
                abi::MPI_F08_STATUS_IGNORE,
                abi::MPI_F08_STATUSES_IGNORE,
            ]
        };
        if !status.is_null() && ignored.contains(&status) {
            return Err(error!(Arg, "Fortran's MPI_STATUS_IGNORE is not a status"));
        }
        Ok(status)
    }
}
