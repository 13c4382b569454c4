//! Answers the tracer's questions. No answer raises an error, whatever the handle.

#[path = "../tracer/src/services.rs"]
mod services;

use core::ffi::c_int;

use mpi_adi::{Device as _, Rank};
use mpi_core::Group;

use self::services::{Arrival, Description, NOBODY, Owner, Route, Services};
use crate::abi::{self, Opaque};
use crate::edge;
use crate::state::Comm;

#[unsafe(export_name = "MPIR_Ferry_services")]
static SERVICES: Services = Services {
    request_bytes: size_of::<abi::Request>(),
    status_bytes: size_of::<abi::Status>(),
    status_ignore: abi::MPI_STATUS_IGNORE.cast(),
    in_place: abi::MPI_IN_PLACE.cast(),
    world: abi::MPI_COMM_WORLD.bits() as usize,
    took_effect,
    type_size,
    route,
    describe,
    arrival,
};

extern "C" fn took_effect(code: c_int) -> bool {
    let classes = [abi::MPI_SUCCESS, abi::MPI_ERR_TRUNCATE, abi::MPI_ERR_IN_STATUS];
    crate::calls::errors::error_class(code).is_ok_and(|class| classes.contains(&class))
}

extern "C" fn type_size(datatype: usize) -> u64 {
    match edge::committed(Opaque::from_value(datatype)) {
        Ok(edge::Committed::Dense(_, size)) => size as u64,
        other => other.map_or(0, |datatype| datatype.size() as u64),
    }
}

fn comm(Owner { handle, is_window }: Owner) -> Option<&'static Comm> {
    match is_window {
        true => edge::win(Opaque::from_value(handle)).ok().map(|window| window.comm()),
        false => edge::comm(Opaque::from_value(handle)).ok().map(|object| &**object),
    }
}

extern "C" fn route(owner: Owner, rank: c_int) -> Route {
    let Some(comm) = comm(owner) else { return Route { context: 0, peers: 0, peer: NOBODY } };
    let (peers, rank) = (comm.peers().size(), rank as u32);
    let peer = (rank < peers).then(|| comm.endpoint(Rank(rank)).0);
    let peer = peer.filter(|peer| *peer < comm.device().job_size());
    Route { context: comm.context().0, peers, peer: peer.unwrap_or(NOBODY) }
}

extern "C" fn describe(owner: Owner, description: &mut Description) -> bool {
    let Some(comm) = comm(owner).filter(|comm| !comm.is_threaded()) else { return false };
    let remote = if comm.is_inter() { comm.peers().clone() } else { Group::EMPTY };
    let groups = [comm.group(), &remote];
    let members = || groups.iter().flat_map(|group| group.endpoints()).map(|member| member.0);
    description.rank = comm.rank().0;
    description.leader = members().min().unwrap_or(0);
    description.members = comm.size() + remote.size();
    description.name.iter_mut().zip(comm.name().bytes()).for_each(|(place, byte)| *place = byte);
    members().all(|member| member < comm.device().job_size())
}

/// # Safety
/// It must point to an `MPI_Status`.
unsafe extern "C" fn arrival(status: *const u8) -> Arrival {
    // SAFETY: the caller's promise.
    let status = unsafe { &*status.cast::<abi::Status>() };
    let source = u32::try_from(status.source).ok().filter(|_| !status.cancelled());
    Arrival { source: source.unwrap_or(NOBODY), tag: status.tag as u32, bytes: status.bytes() }
}
