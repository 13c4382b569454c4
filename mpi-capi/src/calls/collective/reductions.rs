//! The collectives that reduce.

use core::ffi::c_void;

use mpi_adi::{Rank, Result};
use mpi_coll::{Blocks, Collective, Kind, Root};

use super::{Role, blocks_if, require_apart, role};
use crate::abi;
use crate::edge::{self, Argument, Committed, Form, Labels, Numbers, even_blocks};

/// The arguments that all reductions have.
struct Operands {
    send: *const c_void,
    receive: *mut c_void,
    datatype: abi::Datatype,
    op: abi::Op,
}

impl Operands {
    /// A reduction of `count` items, in which this rank may contribute and may get a result.
    #[inline(always)]
    fn whole<F: Form>(
        self,
        kind: Kind,
        count: usize,
        root: Root,
        role: Role,
        form: F,
    ) -> Result<F::Output> {
        let Role { is_root: gets, is_member: gives } = role;
        if !gets && !gives {
            let idle = Collective::new(kind, Blocks::default(), Blocks::default());
            return form.perform(Collective { root, ..idle }, Labels::NONE);
        }
        let datatype = edge::committed(self.datatype).argument("datatype")?;
        let operator = Some(edge::operator(self.op, &datatype, self.datatype)?);
        let in_place = gets && edge::is_in_place(self.send) && !form.comm().is_inter();
        let send = blocks_if(gives && !in_place, || {
            even_blocks(self.send, count, datatype, 1).argument("sendbuf")
        })?;
        let receive =
            blocks_if(gets, || even_blocks(self.receive, count, datatype, 1).argument("recvbuf"))?;
        require_apart(send.first(), receive.first())?;
        let labels = Labels::of_reduction(self.datatype, self.op);
        form.perform(Collective { kind, root, send, receive, in_place, operator }, labels)
    }

    #[inline(always)]
    fn rootless<F: Form>(self, kind: Kind, count: usize, form: F) -> Result<F::Output> {
        // An exclusive scan's first rank gets nothing, and may pass null for it.
        let gets = kind != Kind::Exscan
            || form.comm().rank() != Rank(0)
            || edge::is_in_place(self.send)
            || self.send == self.receive;
        self.whole(kind, count, Root::Rank(Rank(0)), Role { is_root: gets, is_member: true }, form)
    }

    /// A reduction of which this rank gets `mine` items. `cut` makes the blocks at an address.
    fn scattered<F: Form>(
        self,
        kind: Kind,
        mine: usize,
        cut: impl FnOnce(*const c_void, Committed) -> Result<Blocks>,
        form: F,
    ) -> Result<F::Output> {
        let datatype = edge::committed(self.datatype).argument("datatype")?;
        let operator = Some(edge::operator(self.op, &datatype, self.datatype)?);
        let in_place = edge::is_in_place(self.send) && !form.comm().is_inter();
        let receive = even_blocks(self.receive, mine, datatype, 1).argument("recvbuf")?;
        let send =
            cut(if in_place { self.receive } else { self.send }, datatype).argument("sendbuf")?;
        if !in_place {
            require_apart(send.first(), receive.first())?;
        }
        let labels = Labels::of_reduction(self.datatype, self.op);
        form.perform(
            Collective { in_place, operator, ..Collective::new(kind, send, receive) },
            labels,
        )
    }
}

pub fn reduce<F: Form>(
    send: *const c_void,
    receive: *mut c_void,
    count: usize,
    datatype: abi::Datatype,
    op: abi::Op,
    root: Root,
    form: F,
) -> Result<F::Output> {
    Operands { send, receive, datatype, op }.whole(
        Kind::Reduce,
        count,
        root,
        role(form.comm(), root)?,
        form,
    )
}

pub fn allreduce<F: Form>(
    send: *const c_void,
    receive: *mut c_void,
    count: usize,
    datatype: abi::Datatype,
    op: abi::Op,
    form: F,
) -> Result<F::Output> {
    Operands { send, receive, datatype, op }.rootless(Kind::Allreduce, count, form)
}

pub fn scan<F: Form>(
    send: *const c_void,
    receive: *mut c_void,
    count: usize,
    datatype: abi::Datatype,
    op: abi::Op,
    form: F,
) -> Result<F::Output> {
    Operands { send, receive, datatype, op }.rootless(Kind::Scan, count, form)
}

pub fn exscan<F: Form>(
    send: *const c_void,
    receive: *mut c_void,
    count: usize,
    datatype: abi::Datatype,
    op: abi::Op,
    form: F,
) -> Result<F::Output> {
    Operands { send, receive, datatype, op }.rootless(Kind::Exscan, count, form)
}

pub fn reduce_scatter_block<F: Form>(
    send: *const c_void,
    receive: *mut c_void,
    count: usize,
    datatype: abi::Datatype,
    op: abi::Op,
    form: F,
) -> Result<F::Output> {
    let size = form.comm().size() as usize;
    let cut = |address, datatype| even_blocks(address, count, datatype, size);
    Operands { send, receive, datatype, op }.scattered(Kind::ReduceScatterBlock, count, cut, form)
}

pub fn reduce_scatter<F: Form>(
    send: *const c_void,
    receive: *mut c_void,
    counts: Numbers,
    datatype: abi::Datatype,
    op: abi::Op,
    form: F,
) -> Result<F::Output> {
    let size = form.comm().size() as usize;
    let all = |counts| (0..size).map(counts).map(edge::count).collect();
    let counts: Vec<usize> = counts.first(size).and_then(all).argument("recvcounts")?;
    let cut = |mut address: *const c_void, datatype: Committed| {
        edge::buffer(
            address,
            counts.iter().fold(0, |sum, &count| count.saturating_add(sum)),
            datatype,
        )?;
        let block = |&count: &usize| {
            let start = address;
            address = address.wrapping_byte_offset(count as isize * datatype.extent());
            mpi_adi::Buffer::new(start.cast(), count, datatype.get())
        };
        Ok(counts.iter().map(block).collect())
    };
    let mine = counts[form.comm().rank().index()];
    Operands { send, receive, datatype, op }.scattered(Kind::ReduceScatter, mine, cut, form)
}
