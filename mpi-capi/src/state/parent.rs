//! The intercommunicator with the job that spawned this one.

use std::sync::OnceLock;

use mpi_adi::{ContextId, Rank, Result, error};
use mpi_core::Info;

use super::{Handler, Process, pmi};
use crate::abi;
use crate::edge;

/// Where a spawned job's key-value space has its parent's port.
pub const PARENT_PORT: &str = "ferry-parent";

/// The context tells it from a later communicator that has got the same handle.
static PARENT: OnceLock<(u32, ContextId)> = OnceLock::new();

/// Connects to the parent, if there is one. Collective over the job.
pub(super) fn meet(process: &Process) -> Result<()> {
    let launcher = pmi()?;
    if !launcher.facts().spawned {
        return Ok(());
    }
    let parent = process.world().connect_to_port(Rank(0), || {
        let port = launcher.get(0, PARENT_PORT)?.and_then(|bytes| String::from_utf8(bytes).ok());
        let foreign = || error!(Spawn, "this job was spawned by a program that does not use Ferry");
        Ok((port.ok_or_else(foreign)?, Info::new()))
    })?;
    parent.set_name("MPI_COMM_PARENT");
    let context = parent.context();
    let handle = edge::register_comm(parent, Handler::initial())?;
    PARENT.get_or_init(|| (handle.bits(), context));
    Ok(())
}

/// Null if there is none, or it has been freed.
pub fn parent() -> abi::Comm {
    let alive = PARENT.get().and_then(|&(bits, context)| {
        let handle = abi::Comm::from_bits(bits);
        edge::comm(handle).is_ok_and(|comm| comm.context() == context).then_some(handle)
    });
    alive.unwrap_or(abi::MPI_COMM_NULL)
}
