//! Partitioned communication.

use core::ffi::{c_int, c_void};

use mpi_adi::{Buffer, Result, Tag, error};
use mpi_core::p2p::{Destination, PartitionedReceive, PartitionedSend};
use mpi_core::request::{Operation, Source};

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
fn with<T: Operation<Device>, R>(
    request: abi::Request,
    maker: &str,
    action: impl FnOnce(&T, &Device) -> Result<R>,
) -> Result<R> {
    edge::with_shared_request(request, |view| {
        let operation = view.downcast::<T>();
        let operation =
            operation.ok_or_else(|| error!(Request, "the request is not from {maker}"))?;
        action(operation, state::process()?.device())
            .map_err(|error| edge::raise_in(operation.context(), error))
    })
}

pub fn pready(partition: u32, request: abi::Request) -> Result<()> {
    pready_range(partition, partition, request)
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
