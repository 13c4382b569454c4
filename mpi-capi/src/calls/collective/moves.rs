//! The collectives that move data unchanged.

use mpi_adi::{Buffer, Result};
use mpi_coll::{Collective, Kind, Root};

use super::{Role, blocks_if, require_apart, role};
use crate::edge::{Even, Form, Labels, Names, RECEIVE, SEND, Side, Uneven};

pub fn barrier<F: Form>(form: F) -> Result<F::Output> {
    form.perform(Collective::new(Kind::Barrier, Buffer::EMPTY, Buffer::EMPTY), Labels::NONE)
}

pub fn bcast<F: Form>(data: Even, root: Root, form: F) -> Result<F::Output> {
    const NAMES: Names = Names { buffer: "buffer", count: "count", datatype: "datatype" };
    let labels = Labels::of_sides(&data, &data);
    let data = blocks_if(root != Root::Sibling, || data.blocks(1, &NAMES))?;
    form.perform(Collective { root, ..Collective::new(Kind::Bcast, Buffer::EMPTY, data) }, labels)
}

fn collect<F: Form>(
    kind: Kind,
    send: Even,
    receive: impl Side,
    root: Root,
    form: F,
) -> Result<F::Output> {
    let comm = form.comm();
    let Role { is_root, is_member } = role(comm, root)?;
    let in_place = is_root && is_member && send.is_in_place();
    let labels = Labels::of_sides(&send, &receive);
    let send = blocks_if(is_member && !in_place, || send.blocks(1, &SEND))?;
    let receive = blocks_if(is_root, || receive.blocks(comm.peers().size() as usize, &RECEIVE))?;
    if is_root && is_member {
        require_apart(send.first(), receive.get(comm.rank().index()))?;
    }
    form.perform(Collective { kind, root, send, receive, in_place, operator: None }, labels)
}

fn distribute<F: Form>(
    kind: Kind,
    send: impl Side,
    receive: Even,
    root: Root,
    form: F,
) -> Result<F::Output> {
    let comm = form.comm();
    let Role { is_root, is_member } = role(comm, root)?;
    let in_place = is_root && is_member && receive.is_in_place();
    let labels = Labels::of_sides(&send, &receive);
    let send = blocks_if(is_root, || send.blocks(comm.peers().size() as usize, &SEND))?;
    let receive = blocks_if(is_member && !in_place, || receive.blocks(1, &RECEIVE))?;
    if is_root && is_member {
        require_apart(send.get(comm.rank().index()), receive.first())?;
    }
    form.perform(Collective { kind, root, send, receive, in_place, operator: None }, labels)
}

/// An allgather or an all-to-all.
#[inline(always)]
fn exchange<F: Form>(
    kind: Kind,
    send: impl Side,
    receive: impl Side,
    form: F,
) -> Result<F::Output> {
    let (comm, gathers) = (form.comm(), matches!(kind, Kind::Allgather | Kind::Allgatherv));
    let (peers, in_place) = (comm.peers().size() as usize, !comm.is_inter() && send.is_in_place());
    let labels = Labels::of_sides(&send, &receive);
    let send = blocks_if(!in_place, || send.blocks(if gathers { 1 } else { peers }, &SEND))?;
    let receive = receive.blocks(peers, &RECEIVE)?;
    if !comm.is_inter() {
        let me = comm.rank().index();
        require_apart(send.get(if gathers { 0 } else { me }), receive.get(me))?;
    }
    form.perform(Collective { in_place, ..Collective::new(kind, send, receive) }, labels)
}

pub fn gather<F: Form>(send: Even, receive: Even, root: Root, form: F) -> Result<F::Output> {
    collect(Kind::Gather, send, receive, root, form)
}

pub fn gatherv<F: Form>(send: Even, receive: Uneven, root: Root, form: F) -> Result<F::Output> {
    collect(Kind::Gatherv, send, receive, root, form)
}

pub fn scatter<F: Form>(send: Even, receive: Even, root: Root, form: F) -> Result<F::Output> {
    distribute(Kind::Scatter, send, receive, root, form)
}

pub fn scatterv<F: Form>(send: Uneven, receive: Even, root: Root, form: F) -> Result<F::Output> {
    distribute(Kind::Scatterv, send, receive, root, form)
}

pub fn allgather<F: Form>(send: Even, receive: Even, form: F) -> Result<F::Output> {
    exchange(Kind::Allgather, send, receive, form)
}

pub fn allgatherv<F: Form>(send: Even, receive: Uneven, form: F) -> Result<F::Output> {
    exchange(Kind::Allgatherv, send, receive, form)
}

pub fn alltoall<F: Form>(send: Even, receive: Even, form: F) -> Result<F::Output> {
    exchange(Kind::Alltoall, send, receive, form)
}

pub fn alltoallv<F: Form>(send: Uneven, receive: Uneven, form: F) -> Result<F::Output> {
    exchange(Kind::Alltoallv, send, receive, form)
}

pub fn alltoallw<F: Form>(send: Uneven, receive: Uneven, form: F) -> Result<F::Output> {
    exchange(Kind::Alltoallw, send, receive, form)
}
