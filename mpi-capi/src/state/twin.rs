//! Keeps a process from running MPI twice, once in the library of each ABI.

use core::ffi::{CStr, c_int, c_void};
use std::mem::transmute;

use mpi_adi::{Result, error};

use crate::abi;

const OTHER: &CStr = if abi::IS_STANDARD { c"libmpi.so.12" } else { c"libmpi_abi.so.1" };
/// How the file name of the other library begins, whichever of its links was opened.
const STEMS: &[&[u8]] =
    if abi::IS_STANDARD { &[b"libmpi.so", b"libmpich.so"] } else { &[b"libmpi_abi.so"] };

/// Fails if the other ABI's library has started this rank.
pub fn check() -> Result<()> {
    // Asking `dlopen` for a library that is not loaded would search the disk in every `MPI_Init`.
    // SAFETY: the callback only reads what it is given.
    if unsafe { libc::dl_iterate_phdr(Some(is_other), std::ptr::null_mut()) } == 0 {
        return Ok(());
    }
    let mut initialised = 0;
    // SAFETY: the function has this type in both ABIs, and may be called at any time.
    unsafe {
        let library = libc::dlopen(OTHER.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let symbol = if library.is_null() {
            library
        } else {
            libc::dlsym(library, c"PMPI_Initialized".as_ptr())
        };
        if let Some(query) =
            transmute::<*mut c_void, Option<extern "C" fn(&mut c_int) -> c_int>>(symbol)
        {
            query(&mut initialised);
        }
    }
    if initialised == 0 {
        return Ok(());
    }
    let other = OTHER.to_string_lossy();
    Err(error!(Abi, "MPI already runs in {other}: build all parts of the program for one ABI"))
}

unsafe extern "C" fn is_other(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the loader passes an object with a name, which is empty for the program.
    let path = unsafe { CStr::from_ptr((*object).dlpi_name) }.to_bytes();
    let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    STEMS.iter().any(|stem| name.starts_with(stem)).into()
}
