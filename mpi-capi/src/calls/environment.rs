//! Starting and ending MPI, and what a process can ask about its surroundings.

use core::ffi::{CStr, c_int};
use std::io;

use mpi_adi::{Error, Result};

use crate::abi;
use crate::edge::StringOut;

pub fn get_version() -> Result<(c_int, c_int)> {
    Ok((abi::MPI_VERSION, abi::MPI_SUBVERSION))
}

pub fn get_library_version(version: StringOut) -> Result<usize> {
    let abi = if abi::IS_STANDARD { "the standard ABI 1.0" } else { "the MPICH ABI" };
    Ok(version.store(format!("Ferry MPI {}: MPI 5.0 in {abi}", env!("CARGO_PKG_VERSION"))))
}

pub fn abi_get_version() -> Result<(c_int, c_int)> {
    #[cfg(feature = "standard-abi")]
    return Ok((abi::MPI_ABI_VERSION, abi::MPI_ABI_SUBVERSION));
    #[cfg(not(feature = "standard-abi"))]
    Ok((-1, -1))
}

pub fn get_processor_name(name: StringOut) -> Result<usize> {
    let mut host = [0u8; 256];
    // SAFETY: the array has room for that many bytes, and a zero after them.
    if unsafe { libc::gethostname(host.as_mut_ptr().cast(), host.len() - 1) } != 0 {
        return Err(Error::os("cannot read the host's name", io::Error::last_os_error()));
    }
    Ok(name.store(CStr::from_bytes_until_nul(&host).unwrap_or_default().to_bytes()))
}

pub fn wtime() -> f64 {
    ask_clock(libc::clock_gettime)
}

pub fn wtick() -> f64 {
    ask_clock(libc::clock_getres)
}

/// Seconds on a clock that never steps and that all ranks of a host share.
#[inline(always)]
fn ask_clock(query: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both queries write one `timespec`, and cannot fail for this clock.
    unsafe { query(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// The level is for a profiling tool, which replaces this function.
pub fn pcontrol(_level: c_int) -> Result<()> {
    Ok(())
}
