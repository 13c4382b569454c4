//! Converts the handles of communicators and groups.

use mpi_adi::{ErrorClass, Result};
use mpi_core::Group;

use super::{insert, lookup};
use crate::abi;
use crate::state::{COMMS, Comm, CommObject, GROUPS, Handler};

#[inline(always)]
pub fn comm(handle: abi::Comm) -> Result<&'static CommObject> {
    lookup(&COMMS, handle, ErrorClass::Comm)
}

/// A handle for a new communicator, which inherits its parent's error handler.
pub fn new_comm(comm: impl Into<Option<Comm>>, parent: &CommObject) -> Result<abi::Comm> {
    let register = |comm| register_comm(comm, parent.errhandler.get());
    comm.into().map_or(Ok(abi::MPI_COMM_NULL), register)
}

pub fn register_comm(comm: Comm, errhandler: Handler) -> Result<abi::Comm> {
    let handle: abi::Comm = insert(&COMMS, CommObject::new(comm, errhandler))?;
    self::comm(handle)?.set_handle(handle.bits());
    Ok(handle)
}

pub fn group(handle: abi::Group) -> Result<&'static Group> {
    static EMPTY: Group = Group::EMPTY;
    if handle == abi::MPI_GROUP_EMPTY {
        Ok(&EMPTY)
    } else {
        lookup(&GROUPS, handle, ErrorClass::Group)
    }
}

pub fn new_group(group: Group) -> Result<abi::Group> {
    if group.is_empty() { Ok(abi::MPI_GROUP_EMPTY) } else { insert(&GROUPS, group) }
}
