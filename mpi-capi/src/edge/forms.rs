//! The blocking, nonblocking and persistent forms of a collective call.

use core::ffi::c_int;

use mpi_adi::{Rank, Result};
use mpi_coll::{Collective, Root, Team};
use mpi_core::request::Request;

use super::comm;
use crate::abi;
use crate::state::{Comm, Device};

/// A communicator, with what to do about a collective on it.
pub trait Form {
    type Output;

    fn comm(&self) -> &'static Comm;

    /// Takes blocks that the program has passed, and so has promised to be valid.
    fn perform(self, collective: Collective) -> Result<Self::Output>;
}

pub struct Blocking(&'static Comm);

#[inline(always)]
pub fn blocking(handle: abi::Comm) -> Result<Blocking> {
    Ok(Blocking(comm(handle)?))
}

impl Form for Blocking {
    type Output = ();

    #[inline(always)]
    fn comm(&self) -> &'static Comm {
        self.0
    }

    #[inline(always)]
    fn perform(self, collective: Collective) -> Result<()> {
        // SAFETY: the program's promise.
        unsafe { self.0.run(&collective) }
    }
}

pub struct Nonblocking(&'static Comm);

#[inline(always)]
pub fn nonblocking(handle: abi::Comm) -> Result<Nonblocking> {
    Ok(Nonblocking(comm(handle)?))
}

impl Form for Nonblocking {
    type Output = Request<Device>;

    #[inline(always)]
    fn comm(&self) -> &'static Comm {
        self.0
    }

    #[inline(always)]
    fn perform(self, collective: Collective) -> Result<Request<Device>> {
        // SAFETY: the program's promise, which lasts until the request is complete.
        unsafe { self.0.start_collective(collective) }
    }
}

pub struct Persistent(&'static Comm);

/// No hint changes a persistent collective.
pub fn persistent(handle: abi::Comm, _info: mpi_core::Info) -> Result<Persistent> {
    Ok(Persistent(comm(handle)?))
}

impl Form for Persistent {
    type Output = Request<Device>;

    fn comm(&self) -> &'static Comm {
        self.0
    }

    fn perform(self, collective: Collective) -> Result<Request<Device>> {
        // SAFETY: the program's promise, which holds whenever the request is active.
        unsafe { self.0.prepare_collective(collective) }
    }
}

/// A root, which the collective checks against the communicator.
#[inline(always)]
pub fn root(value: c_int) -> Result<Root> {
    Ok(match value {
        abi::MPI_ROOT => Root::Caller,
        abi::MPI_PROC_NULL => Root::Sibling,
        rank => Root::Rank(Rank(rank as u32)),
    })
}
