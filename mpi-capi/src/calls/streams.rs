//! MPICH's calls for GPU streams. No communicator here has a stream, so nothing can be enqueued.
#![cfg(not(feature = "standard-abi"))]

use core::ffi::c_int;

use mpi_adi::{Result, error};

use crate::abi;
use crate::state::Comm;

pub fn enqueue<B>(
    _buf: B,
    _count: c_int,
    _datatype: abi::Datatype,
    _peer: c_int,
    _tag: c_int,
    _comm: &Comm,
    _request: *mut abi::Request,
) -> Result<()> {
    Err(error!(Comm, "the communicator has no GPU stream: Ferry works in host memory"))
}

pub fn waitall_enqueue(
    count: usize,
    _requests: *mut abi::Request,
    _statuses: Option<&mut [abi::Status]>,
) -> Result<()> {
    if count == 0 { Ok(()) } else { Err(error!(Request, "no request belongs to a GPU stream")) }
}
