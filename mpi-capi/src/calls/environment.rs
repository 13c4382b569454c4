//! Starting and ending MPI, and what a process can ask about its surroundings.

use core::ffi::{CStr, c_char, c_int};
use std::{io, thread};

use mpi_adi::{Error, ErrorClass, Result, error};
use mpi_core::ThreadLevel;

use crate::edge::{self, StringOut, Subject};
use crate::{abi, state};

pub fn thread_level(number: c_int) -> Result<ThreadLevel> {
    match number {
        abi::MPI_THREAD_SINGLE => Ok(ThreadLevel::Single),
        abi::MPI_THREAD_FUNNELED => Ok(ThreadLevel::Funneled),
        abi::MPI_THREAD_SERIALIZED => Ok(ThreadLevel::Serialized),
        abi::MPI_THREAD_MULTIPLE => Ok(ThreadLevel::Multiple),
        _ => Err(error!(Arg, "{number} is no thread level")),
    }
}

pub fn thread_level_number(level: ThreadLevel) -> Result<c_int> {
    Ok(match level {
        ThreadLevel::Single => abi::MPI_THREAD_SINGLE,
        ThreadLevel::Funneled => abi::MPI_THREAD_FUNNELED,
        ThreadLevel::Serialized => abi::MPI_THREAD_SERIALIZED,
        ThreadLevel::Multiple => abi::MPI_THREAD_MULTIPLE,
    })
}

pub fn init(argc: *mut c_int, argv: *mut *mut *mut c_char) -> Result<()> {
    init_thread(argc, argv, ThreadLevel::Single).map(drop)
}

pub fn init_thread(
    _argc: *mut c_int,
    _argv: *mut *mut *mut c_char,
    required: ThreadLevel,
) -> Result<ThreadLevel> {
    state::open_world(required).map(|()| required)
}

pub fn finalize() -> Result<()> {
    if state::world().is_none() || state::is_finalized() {
        return Err(state::inactive());
    }
    // The handler must hear of a failure while it still exists.
    let raise = |error| edge::raise("MPI_Finalize", Subject::Process, &error);
    let callbacks = super::attributes::discard_predefined().map_err(raise);
    let left = state::close_world(raise)?;
    callbacks
        .and(left)
        .map_err(|code| edge::raise_on(Subject::Tool, Error::new(ErrorClass::User(code), "")))
}

pub fn initialized() -> Result<bool> {
    Ok(state::world().is_some())
}

pub fn finalized() -> Result<bool> {
    Ok(state::is_finalized())
}

/// A process with sessions alone has the level that every session gets.
pub fn query_thread() -> Result<ThreadLevel> {
    Ok(state::world().map_or(ThreadLevel::Multiple, |world| world.thread_level))
}

pub fn is_thread_main() -> Result<bool> {
    match state::world() {
        Some(world) => Ok(world.main_thread == thread::current().id()),
        None => Ok(state::process()?.is_main_thread()),
    }
}

/// Ends the whole job, whatever the communicator.
pub fn abort(_comm: abi::Comm, errorcode: c_int) -> Result<()> {
    state::abort(errorcode, &format!("MPI_Abort: the program ends the job with code {errorcode}"))
}

pub fn get_version() -> Result<(c_int, c_int)> {
    Ok((abi::MPI_VERSION, abi::MPI_SUBVERSION))
}

pub fn get_library_version(version: StringOut) -> Result<usize> {
    let abi = if abi::IS_STANDARD { "the standard ABI 1.0" } else { "the MPICH ABI" };
    Ok(version.store(format!("Ferry MPI {}: MPI 5.0 in {abi}", env!("CARGO_PKG_VERSION"))))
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
