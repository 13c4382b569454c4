//! The constants that programs of the MPICH ABI import from the library instead of its header.

use core::ffi::{c_int, c_void};

use super::{Comm, MPI_SUCCESS, Status, TPvarHandle, sentinel};

pub const MPI_UNWEIGHTED: *mut c_int = sentinel(10);
pub const MPI_WEIGHTS_EMPTY: *mut c_int = sentinel(11);
pub const MPI_T_PVAR_ALL_HANDLES: TPvarHandle = TPvarHandle::from_bits(1);

#[unsafe(export_name = "MPI_UNWEIGHTED")]
static mut UNWEIGHTED: *mut c_int = MPI_UNWEIGHTED;
#[unsafe(export_name = "MPI_WEIGHTS_EMPTY")]
static mut WEIGHTS_EMPTY: *mut c_int = MPI_WEIGHTS_EMPTY;
#[unsafe(export_name = "MPI_T_PVAR_ALL_HANDLES")]
static PVAR_ALL_HANDLES: TPvarHandle = MPI_T_PVAR_ALL_HANDLES;

/// The Fortran library stores the addresses of its two sentinels here when it is loaded.
#[unsafe(no_mangle)]
pub static mut MPI_F_STATUS_IGNORE: *mut c_int = sentinel(0);
#[unsafe(no_mangle)]
pub static mut MPI_F_STATUSES_IGNORE: *mut c_int = sentinel(0);

#[unsafe(no_mangle)]
static mut MPIR_F08_MPI_STATUS_IGNORE_OBJ: [c_int; 5] = [0; 5];
#[unsafe(no_mangle)]
static mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ: [c_int; 5] = [0; 5];
#[unsafe(no_mangle)]
pub static mut MPI_F08_STATUS_IGNORE: *mut Status =
    (&raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ).cast();
#[unsafe(no_mangle)]
pub static mut MPI_F08_STATUSES_IGNORE: *mut Status =
    (&raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ).cast();

/// `MPI_DUP_FN` and its kin: the copy has the same value.
///
/// # Safety
/// `value_out` and `flag` must be writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MPIR_Dup_fn(
    _object: Comm,
    _keyval: c_int,
    _extra_state: *mut c_void,
    value_in: *mut c_void,
    value_out: *mut c_void,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        value_out.cast::<*mut c_void>().write(value_in);
        flag.write(1);
    }
    MPI_SUCCESS
}
