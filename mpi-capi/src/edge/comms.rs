//! Converts the handles of communicators, groups and sessions.

use core::ffi::c_int;

use mpi_adi::{ErrorClass, Rank, Result, error};
use mpi_core::{Group, Likeness};

use super::{insert, lookup};
use crate::abi::{self, Opaque};
use crate::state::{
    self, COMMS, Comm, CommObject, GROUPS, GroupObject, Handler, SESSIONS, SessionObject,
    THREADCOMMS,
};

#[inline(always)]
pub fn comm(handle: abi::Comm) -> Result<&'static CommObject> {
    // SAFETY: as for `lookup`.
    unsafe { COMMS.get(handle.pooled()) }.or_else(|_| unlisted_comm(handle))
}

/// This thread's rank of a thread communicator, or else the error.
#[cold]
#[inline(never)]
fn unlisted_comm(handle: abi::Comm) -> Result<&'static CommObject> {
    match state::own_rank(handle) {
        None if THREADCOMMS.contains(handle.pooled()) => {
            Err(error!(Comm, "this thread has not called MPIX_Threadcomm_start"))
        }
        own => lookup(&COMMS, own.unwrap_or(handle), ErrorClass::Comm),
    }
}

/// A handle for a new communicator, which inherits its parent's error handler.
pub fn new_comm(comm: impl Into<Option<Comm>>, parent: &CommObject) -> Result<abi::Comm> {
    let register = |comm| register_comm(comm, parent.errhandler.get());
    comm.into().map_or(Ok(abi::MPI_COMM_NULL), register)
}

pub fn register_comm(comm: Comm, errhandler: Handler) -> Result<abi::Comm> {
    let handle: abi::Comm = insert(&COMMS, CommObject::new(comm, errhandler))?;
    state::veil_if_checked(handle.pooled());
    self::comm(handle)?.set_handle(handle.bits());
    Ok(handle)
}

pub fn group(handle: abi::Group) -> Result<&'static GroupObject> {
    static EMPTY: GroupObject = GroupObject { group: Group::EMPTY, session: None };
    if handle == abi::MPI_GROUP_EMPTY {
        Ok(&EMPTY)
    } else {
        lookup(&GROUPS, handle, ErrorClass::Group)
    }
}

pub fn new_group(group: GroupObject) -> Result<abi::Group> {
    if group.is_empty() { Ok(abi::MPI_GROUP_EMPTY) } else { insert(&GROUPS, group) }
}

pub fn session(handle: abi::Session) -> Result<&'static SessionObject> {
    lookup(&SESSIONS, handle, ErrorClass::Session)
}

/// A rank, which the callee checks against its group. A negative one is too large for any.
pub fn member(rank: c_int) -> Result<Rank> {
    Ok(Rank(rank as u32))
}

/// A rank, or `MPI_UNDEFINED`.
#[inline(always)]
pub fn member_number(rank: impl Into<Option<Rank>>) -> Result<c_int> {
    Ok(rank.into().map_or(abi::MPI_UNDEFINED, |rank| rank.0 as c_int))
}

pub fn likeness(likeness: Likeness) -> Result<c_int> {
    Ok(match likeness {
        Likeness::Identical => abi::MPI_IDENT,
        Likeness::Congruent => abi::MPI_CONGRUENT,
        Likeness::Similar => abi::MPI_SIMILAR,
        Likeness::Unequal => abi::MPI_UNEQUAL,
    })
}
