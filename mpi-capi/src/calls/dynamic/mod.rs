//! The chapter on dynamic processes.

mod names;
mod ports;
mod spawn;

use core::ffi::c_int;

use mpi_adi::{Error, ErrorClass, Rank, Result, error};

pub use self::names::*;
pub use self::ports::*;
pub use self::spawn::*;
use crate::abi;
use crate::edge::{self, Slot};
use crate::state::{Comm, CommObject};

/// A root that is a rank of the local group.
pub fn own_root(root: c_int, comm: &CommObject) -> Result<Rank> {
    let size = comm.size();
    let rank = u32::try_from(root).ok().filter(|rank| *rank < size);
    rank.map(Rank).ok_or_else(|| error!(Root, "there is no rank {root} among {size}"))
}

/// Stores the handle of a new communicator, or the null handle if there is none.
fn hand_out(made: Result<Comm>, parent: &CommObject, slot: Slot<abi::Comm>) -> Result<()> {
    slot.store(abi::MPI_COMM_NULL);
    edge::new_comm(made?, parent).map(|handle| slot.store(handle))
}

/// Gives what the launcher refuses the class that the standard asks for.
fn refused(class: ErrorClass) -> impl Fn(mpi_pmi::Error) -> Error {
    move |cause| Error::new(class, cause)
}
