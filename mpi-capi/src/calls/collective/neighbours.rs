//! The collectives that follow a topology.

use mpi_adi::Result;
use mpi_coll::{Collective, Kind};

use crate::edge::{Even, Form, Labels, RECEIVE, SEND, Side, Uneven};

fn with_neighbours<F: Form>(
    kind: Kind,
    send: impl Side,
    receive: impl Side,
    form: F,
) -> Result<F::Output> {
    let neighbours = form.comm().neighbours()?;
    let gathers = matches!(kind, Kind::NeighborAllgather | Kind::NeighborAllgatherv);
    let blocks = neighbours.destinations.len().min(if gathers { 1 } else { usize::MAX });
    let send = send.blocks(blocks, &SEND)?;
    let receive = receive.blocks(neighbours.sources.len(), &RECEIVE)?;
    form.perform(Collective::new(kind, send, receive), Labels::NONE)
}

pub fn neighbor_allgather<F: Form>(send: Even, receive: Even, form: F) -> Result<F::Output> {
    with_neighbours(Kind::NeighborAllgather, send, receive, form)
}

pub fn neighbor_allgatherv<F: Form>(send: Even, receive: Uneven, form: F) -> Result<F::Output> {
    with_neighbours(Kind::NeighborAllgatherv, send, receive, form)
}

pub fn neighbor_alltoall<F: Form>(send: Even, receive: Even, form: F) -> Result<F::Output> {
    with_neighbours(Kind::NeighborAlltoall, send, receive, form)
}

pub fn neighbor_alltoallv<F: Form>(send: Uneven, receive: Uneven, form: F) -> Result<F::Output> {
    with_neighbours(Kind::NeighborAlltoallv, send, receive, form)
}

pub fn neighbor_alltoallw<F: Form>(send: Uneven, receive: Uneven, form: F) -> Result<F::Output> {
    with_neighbours(Kind::NeighborAlltoallw, send, receive, form)
}
