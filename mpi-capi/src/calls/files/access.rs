//! Reads, writes and the pointers that they use.
//!
//! A buffer's kind says which way its data moves, so reading and writing share their functions.

use core::ffi::{c_int, c_void};

use mpi_adi::{Result, error};
use mpi_core::request::Status;
use mpi_io::{At, Direction, Items, Transfer, Whence, agree};

use crate::abi;
use crate::edge::{self, Argument, Committed};
use crate::state::{File, Request};

type StatusOut<'a> = Option<&'a mut abi::Status>;

pub fn source(buffer: *const c_void, count: usize, datatype: Committed) -> Result<Transfer> {
    edge::buffer(buffer, count, datatype)?;
    let items = Items { base: buffer.cast_mut().cast(), count, datatype: datatype.get().clone() };
    Ok(Transfer { direction: Direction::Write, items })
}

pub fn target(buffer: *mut c_void, count: usize, datatype: Committed) -> Result<Transfer> {
    Ok(Transfer { direction: Direction::Read, ..source(buffer, count, datatype)? })
}

/// The inner error is for all ranks to hear of.
pub fn joint_source(
    buffer: *const c_void,
    count: i64,
    datatype: abi::Datatype,
) -> Result<Result<Transfer>> {
    Ok(edge::count(count).argument("count").and_then(|count| {
        source(buffer, count, edge::committed(datatype).argument("datatype")?).argument("buf")
    }))
}

pub fn joint_target(
    buffer: *mut c_void,
    count: i64,
    datatype: abi::Datatype,
) -> Result<Result<Transfer>> {
    let transfer = joint_source(buffer, count, datatype)?;
    Ok(transfer.map(|transfer| Transfer { direction: Direction::Read, ..transfer }))
}

fn report(status: StatusOut<'_>, moved: Result<usize>) -> Result<()> {
    edge::store_status(status, Status::of_bytes(*moved.as_ref().unwrap_or(&0)));
    moved.map(drop)
}

fn blocking(file: &File, at: At, transfer: Transfer, status: StatusOut<'_>) -> Result<()> {
    // SAFETY: the program vouches for its buffer.
    report(status, unsafe { file.transfer(at, transfer) })
}

fn collective(
    file: &File,
    at: At,
    transfer: Result<Transfer>,
    status: StatusOut<'_>,
) -> Result<()> {
    // SAFETY: the program vouches for its buffer.
    report(status, unsafe { file.transfer_all(at, transfer) })
}

pub fn access(file: &File, transfer: Transfer, status: StatusOut<'_>) -> Result<()> {
    blocking(file, At::Pointer, transfer, status)
}

pub fn access_at(
    file: &File,
    offset: i64,
    transfer: Transfer,
    status: StatusOut<'_>,
) -> Result<()> {
    blocking(file, At::Offset(offset), transfer, status)
}

pub fn access_shared(file: &File, transfer: Transfer, status: StatusOut<'_>) -> Result<()> {
    blocking(file, At::Shared, transfer, status)
}

pub fn access_all(file: &File, transfer: Result<Transfer>, status: StatusOut<'_>) -> Result<()> {
    collective(file, At::Pointer, transfer, status)
}

pub fn access_at_all(
    file: &File,
    offset: i64,
    transfer: Result<Transfer>,
    status: StatusOut<'_>,
) -> Result<()> {
    collective(file, At::Offset(offset), transfer, status)
}

pub fn access_ordered(
    file: &File,
    transfer: Result<Transfer>,
    status: StatusOut<'_>,
) -> Result<()> {
    collective(file, At::Shared, transfer, status)
}

pub fn start(file: &File, transfer: Transfer) -> Result<Request> {
    // SAFETY: the program vouches for its buffer until the request is complete.
    unsafe { file.start(At::Pointer, transfer) }
}

pub fn start_at(file: &File, offset: i64, transfer: Transfer) -> Result<Request> {
    // SAFETY: the program vouches for its buffer until the request is complete.
    unsafe { file.start(At::Offset(offset), transfer) }
}

pub fn start_shared(file: &File, transfer: Transfer) -> Result<Request> {
    // SAFETY: the program vouches for its buffer until the request is complete.
    unsafe { file.start(At::Shared, transfer) }
}

pub fn start_all(file: &File, transfer: Result<Transfer>) -> Result<Request> {
    // SAFETY: the program vouches for its buffer until the request is complete.
    unsafe { file.start_all(At::Pointer, transfer) }
}

pub fn start_at_all(file: &File, offset: i64, transfer: Result<Transfer>) -> Result<Request> {
    // SAFETY: the program vouches for its buffer until the request is complete.
    unsafe { file.start_all(At::Offset(offset), transfer) }
}

pub fn begin_all(file: &File, transfer: Result<Transfer>) -> Result<()> {
    // SAFETY: the program vouches for its buffer.
    unsafe { file.begin_all(At::Pointer, transfer) }
}

pub fn begin_at_all(file: &File, offset: i64, transfer: Result<Transfer>) -> Result<()> {
    // SAFETY: the program vouches for its buffer.
    unsafe { file.begin_all(At::Offset(offset), transfer) }
}

pub fn begin_ordered(file: &File, transfer: Result<Transfer>) -> Result<()> {
    // SAFETY: the program vouches for its buffer.
    unsafe { file.begin_all(At::Shared, transfer) }
}

pub fn end_read(file: &File, _: *mut c_void, status: StatusOut<'_>) -> Result<()> {
    report(status, file.end_all(Direction::Read))
}

pub fn end_write(file: &File, _: *const c_void, status: StatusOut<'_>) -> Result<()> {
    report(status, file.end_all(Direction::Write))
}

pub fn whence(whence: c_int) -> Result<Whence> {
    match whence {
        abi::MPI_SEEK_SET => Ok(Whence::Start),
        abi::MPI_SEEK_CUR => Ok(Whence::Current),
        abi::MPI_SEEK_END => Ok(Whence::End),
        _ => Err(error!(Arg, "{whence} is none of MPI_SEEK_SET, MPI_SEEK_CUR and MPI_SEEK_END")),
    }
}

pub fn file_seek(file: &File, offset: i64, whence: Whence) -> Result<()> {
    file.seek(offset, whence)
}

pub fn file_seek_shared(file: &File, offset: i64, from: c_int) -> Result<()> {
    file.seek_shared(offset, agree(file.comm(), whence(from).argument("whence"))?)
}

pub fn file_get_position(file: &File) -> Result<u64> {
    file.position()
}

pub fn file_get_position_shared(file: &File) -> Result<u64> {
    file.shared_position()
}

pub fn file_get_byte_offset(file: &File, offset: u64) -> Result<u64> {
    file.byte_offset(offset)
}
