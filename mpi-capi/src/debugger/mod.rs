//! Tells a debugger where the plug-in for message queues is.
//!
//! The plug-in is this library itself, which the debugger loads into its own process. So the code
//! that reads a rank's memory has the layouts of the build that wrote it, and a rank keeps nothing
//! for a debugger's sake.

mod interface;
mod plugin;
mod snapshot;

use core::ffi::{CStr, c_int, c_void};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use mpi_adi::{Result, Settings};
use mpi_pmi::Client;

const PATH_ROOM: usize = libc::PATH_MAX as usize;

#[unsafe(export_name = "MPIR_dll_name")]
static mut DLL_NAME: [u8; PATH_ROOM] = [0; _];

/// An installation can be moved, so the path is known only once the library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn find_own_path() {
        // SAFETY: the callback takes no data.
        unsafe { libc::dl_iterate_phdr(Some(take_if_own), std::ptr::null_mut()) };
    }
    find_own_path
};

unsafe extern "C" fn take_if_own(
    object: *mut libc::dl_phdr_info,
    _: usize,
    _: *mut c_void,
) -> c_int {
    unsafe extern "C" {
        /// The linker puts it at the start of this library.
        static __ehdr_start: u8;
    }
    // SAFETY: the loader passes an object with a name, and runs one constructor at a time.
    unsafe {
        if (*object).dlpi_addr as usize != (&raw const __ehdr_start).addr() {
            return 0;
        }
        let path =
            std::path::absolute(OsStr::from_bytes(CStr::from_ptr((*object).dlpi_name).to_bytes()));
        if let Some(path) = path.ok().filter(|path| path.as_os_str().len() < PATH_ROOM) {
            let path = path.as_os_str().as_bytes();
            (&raw mut DLL_NAME).cast::<u8>().copy_from_nonoverlapping(path.as_ptr(), path.len());
        }
    }
    1
}

/// Holds the rank while a debugger that has started `mpiexec` attaches to it. `mpiexec` lets no
/// barrier end before it has returned from `MPIR_Breakpoint`.
pub fn wait_for_attach(launcher: &Client, settings: &Settings) -> Result<()> {
    if settings.names().any(|name| name == "FERRY_HOST_DEBUGGED") {
        launcher.barrier()?;
    }
    Ok(())
}
