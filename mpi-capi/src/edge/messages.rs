//! Converts what names a message: ranks, tags and the handles of matched messages.

use core::ffi::c_int;
use std::hint::cold_path;

use mpi_adi::{Error, ErrorClass, Rank, Result, Tag, error};
use mpi_core::p2p::{Destination, Message};
use mpi_core::request::Source;

use super::{insert, remove};
use crate::abi;
use crate::state::{Comm, MESSAGES};

#[inline(always)]
pub fn destination(rank: c_int, comm: &Comm) -> Result<Destination> {
    let size = comm.peers().size();
    if (rank as u32) < size {
        return Ok(Destination::Rank(Rank(rank as u32)));
    }
    cold_path();
    if rank == abi::MPI_PROC_NULL { Ok(Destination::Null) } else { Err(no_rank(rank, size)) }
}

#[inline(always)]
pub fn source(rank: c_int, comm: &Comm) -> Result<Source> {
    let size = comm.peers().size();
    match rank {
        _ if (rank as u32) < size => Ok(Source::Rank(Rank(rank as u32))),
        abi::MPI_ANY_SOURCE => Ok(Source::Any),
        abi::MPI_PROC_NULL => Ok(Source::Null),
        _ => Err(no_rank(rank, size)),
    }
}

#[cold]
#[inline(never)]
fn no_rank(rank: c_int, size: u32) -> Error {
    error!(Rank, "there is no rank {rank} among {size}")
}

#[inline(always)]
pub fn tag(tag: c_int) -> Result<Tag> {
    u32::try_from(tag).map(Tag).map_err(|_| error!(Tag, "{tag} is negative"))
}

#[inline(always)]
pub fn any_tag(tag: c_int) -> Result<Option<Tag>> {
    if tag == abi::MPI_ANY_TAG { Ok(None) } else { self::tag(tag).map(Some) }
}

/// The number of a partition, or how many there are.
#[inline(always)]
pub fn partition(number: c_int) -> Result<u32> {
    u32::try_from(number).map_err(|_| error!(Arg, "{number} is negative"))
}

/// A handle for a matched message.
pub fn new_message(message: Message) -> Result<abi::Message> {
    if message == Message::NONE {
        return Ok(abi::MPI_MESSAGE_NO_PROC);
    }
    insert(&MESSAGES, message)
}

/// Takes a matched message, and makes its handle null.
pub fn take_message(handle: &mut abi::Message) -> Result<Message> {
    if *handle == abi::MPI_MESSAGE_NO_PROC {
        *handle = abi::MPI_MESSAGE_NULL;
        return Ok(Message::NONE);
    }
    remove(&MESSAGES, handle, ErrorClass::Request)?
        .ok_or_else(|| error!(Request, "the message is in use"))
}
