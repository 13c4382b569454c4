//! Partitioned communication.

use core::ffi::{c_int, c_void};

use mpi_adi::{Buffer, Result, Tag, error};
use mpi_core::p2p::{Destination, PartitionedReceive, PartitionedSend};
use mpi_core::request::{Operation, Slot as _, Source};

use crate::abi;
use crate::edge::{self, Committed};
use crate::state::{self, Comm, Device, Request};

/// The memory of `partitions` times `count` items.
pub fn partitioned(
    address: *const c_void,
    partitions: &u32,
    count: usize,
    datatype: Committed,
) -> Result<Buffer<'static>> {
    edge::buffer(address, count.saturating_mul(*partitions as usize), datatype)
}

pub unsafe fn psend_init(
    buf: Buffer,
    partitions: u32,
    dest: Destination,
    tag: Tag,
    comm: &Comm,
    _hints: mpi_core::Info,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.partitioned_send_raw(buf, partitions, dest, tag) }
}

pub unsafe fn precv_init(
    buf: Buffer,
    partitions: u32,
    source: Source,
    tag: Tag,
    comm: &Comm,
    _hints: mpi_core::Info,
) -> Result<Request> {
    // SAFETY: the chapter's contract.
    unsafe { comm.partitioned_receive_raw(buf, partitions, source, tag) }
}

/// Runs `action` on the request's operation, which must be the `T` that `maker` makes.
///
/// The request is not held: another thread can complete it, and so free it, only once the last
/// `MPI_Pready` has released the operation's lock, which is that call's last use of it.
#[inline(always)]
fn with<T: Operation<Device>, R>(
    request: abi::Request,
    maker: &str,
    action: impl FnOnce(&T, &Device) -> Result<R>,
) -> Result<R> {
    let operation = request.view()?.downcast::<T>();
    let operation = operation.ok_or_else(|| error!(Request, "the request is not from {maker}"))?;
    let context = operation.context();
    action(operation, state::process()?.device()).map_err(|error| edge::raise_in(context, error))
}

#[inline(always)]
pub fn pready(partition: u32, request: abi::Request) -> Result<()> {
    with(
        request,
        "MPI_Psend_init",
        #[inline(always)]
        |send: &PartitionedSend, device| send.ready(device, partition..=partition),
    )
}

pub fn pready_range(low: u32, high: u32, request: abi::Request) -> Result<()> {
    with(request, "MPI_Psend_init", |send: &PartitionedSend, device| send.ready(device, low..=high))
}

pub fn pready_list(partitions: &[c_int], request: abi::Request) -> Result<()> {
    with(request, "MPI_Psend_init", |send: &PartitionedSend, device| {
        partitions.chunk_by(|before, after| before.checked_add(1) == Some(*after)).try_for_each(
            |run| {
                send.ready(device, edge::partition(run[0])?..=edge::partition(run[run.len() - 1])?)
            },
        )
    })
}

pub fn parrived(request: abi::Request, partition: u32) -> Result<bool> {
    if request == abi::MPI_REQUEST_NULL {
        return Ok(true);
    }
    with(request, "MPI_Precv_init", |receive: &PartitionedReceive, device| {
        receive.has_arrived(device, partition)
    })
}
