//! MPICH's communicators whose ranks are threads.
#![cfg(not(feature = "standard-abi"))]

use mpi_adi::{ErrorClass, Result, error};
use mpi_coll::Team;

use super::attributes::clear_attributes;
use super::comms::comm_free;
use crate::abi::{self, Opaque};
use crate::edge;
use crate::state::{self, CommObject, STARTED, THREADCOMMS, ThreadComm};

fn shared(threadcomm: abi::Comm) -> Result<&'static ThreadComm> {
    let found = edge::lookup(&THREADCOMMS, threadcomm, ErrorClass::Comm);
    found.map_err(|_| error!(Comm, "the handle is not from MPIX_Threadcomm_init"))
}

pub fn threadcomm_init(comm: &CommObject, num_threads: usize) -> Result<abi::Comm> {
    let ranks = comm.thread_ranks(num_threads)?.into_iter().map(|rank| edge::new_comm(rank, comm));
    edge::insert(&THREADCOMMS, ThreadComm::new(ranks.collect::<Result<_>>()?))
}

pub fn threadcomm_start(threadcomm: abi::Comm) -> Result<()> {
    let shared = shared(threadcomm)?;
    if state::own_rank(threadcomm).is_some() {
        return Err(error!(Comm, "this thread has already started the communicator"));
    }
    let crowded =
        || error!(Comm, "all {} threads have started the communicator", shared.ranks.len());
    let rank = shared.vacant().pop().ok_or_else(crowded)?;
    STARTED.with_borrow_mut(|started| started.push((threadcomm, rank)));
    Ok(())
}

pub fn threadcomm_finish(threadcomm: abi::Comm) -> Result<()> {
    let shared = shared(threadcomm)?;
    clear_attributes(threadcomm)?;
    // No rank becomes vacant before all have been taken.
    edge::comm(threadcomm)?.barrier()?;
    shared.vacant().extend(state::own_rank(threadcomm));
    STARTED.with_borrow_mut(|started| started.retain(|pair| pair.0 != threadcomm));
    Ok(())
}

pub fn threadcomm_free(threadcomm: &mut abi::Comm) -> Result<()> {
    let shared = shared(*threadcomm)?;
    if shared.vacant().len() < shared.ranks.len() {
        return Err(error!(Comm, "a thread has not finished with the communicator"));
    }
    let ranks =
        edge::remove(&THREADCOMMS, threadcomm, ErrorClass::Comm)?.map(|shared| shared.ranks);
    ranks.into_iter().flatten().try_for_each(|mut rank| comm_free(&mut rank))
}

pub fn comm_test_threadcomm(comm: abi::Comm) -> Result<bool> {
    Ok(THREADCOMMS.contains(comm.pooled()) || edge::comm(comm)?.is_threaded())
}
