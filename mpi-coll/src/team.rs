//! What collectives need to know about the ranks that take part.

use bytemuck::Pod;
use mpi_adi::{Buffer, ContextId, Device, Endpoint, Rank, Result, error};
use mpi_dataloop::Datatype;
use mpi_op::Op;

use crate::{
    Blocks, Collective, Kind, Ledger, Listed, Number, Operator, Persistent, Plain, Posted, Root,
    Schedule, TeamState, schedule,
};

/// A rank's neighbours in a topology. `None` stands for `MPI_PROC_NULL`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Neighbours<'a> {
    /// The ranks that it receives from.
    pub sources: &'a [Option<Rank>],
    /// The ranks that it sends to.
    pub destinations: &'a [Option<Rank>],
    /// Whether they come in pairs, below and above in each dimension of a grid.
    pub grid: bool,
}

/// One rank's view of a group, or of two, that calls collectives together and in the same order.
///
/// A clone names the same team and keeps its state alive.
pub trait Team: Clone + Send + Sync + 'static {
    /// What carries its messages.
    type Device: Device;

    /// This rank's device.
    fn device(&self) -> &Self::Device;

    /// The ledger that was made for that device.
    fn ledger(&self) -> &Ledger;

    /// A value that this team alone uses.
    fn state(&self) -> &TeamState;

    /// A context that all members, of both groups, use for this team and never for anything else.
    fn collective_context(&self) -> ContextId;

    /// The context in which a member receives. It differs from this rank's only
    /// where members share an endpoint.
    #[inline(always)]
    fn inbox(&self, _rank: Rank) -> ContextId {
        self.collective_context()
    }

    /// This rank's place in its group.
    fn local_rank(&self) -> Rank;

    /// The size of its group.
    fn local_size(&self) -> u32;

    /// A member of its group.
    fn local_endpoint(&self, rank: Rank) -> Endpoint;

    /// The size of the other group, if there is one.
    fn remote_group_size(&self) -> Option<u32>;

    /// A member of the other group.
    fn remote_endpoint(&self, rank: Rank) -> Endpoint;

    /// Its neighbours, of which it has none without a topology.
    fn neighbours(&self) -> Neighbours<'_> {
        Neighbours::default()
    }

    /// Runs a collective to its end.
    ///
    /// # Safety
    /// Every block that the kind uses on this rank must describe valid memory that nothing else
    /// uses meanwhile, and an operator must have been made for the blocks' datatype.
    #[inline(always)]
    unsafe fn run(&self, collective: &Collective) -> Result<()> {
        schedule::run(self, collective)
    }

    /// Begins a blocking collective, if it is short and the team is ready for it in shared memory.
    /// Otherwise nothing has happened, and the caller should [`run`](Self::run) it.
    ///
    /// # Safety
    /// As for [`run`](Self::run), until it is finished.
    #[inline(always)]
    unsafe fn post(&self, plain: Plain<'_>) -> Option<Posted<'_, Self>> {
        Posted::new(self, self.state(), plain, false, None)
    }

    /// Like [`post`](Self::post), for blocks of any sizes. The closure finishes the collective, and
    /// later ones wait until it has.
    ///
    /// # Safety
    /// As for [`run`](Self::run), until it is finished. A block must be the same whenever it is
    /// asked for.
    #[inline(always)]
    unsafe fn post_listed<'b>(
        &self,
        listed: Listed<impl Fn(usize) -> Buffer<'b>, impl Fn(usize) -> Buffer<'b>>,
    ) -> Option<impl FnOnce() -> Result<()>> {
        schedule::post_listed(self, listed)
    }

    /// Takes a collective's place among the team's nonblocking ones, and returns the work that is
    /// left to do.
    ///
    /// # Safety
    /// As for [`run`](Self::run), until the schedule is done. It must be given turns until then,
    /// since later collectives may wait for it, or until the device is closed.
    #[inline(always)]
    unsafe fn start(&self, collective: Collective) -> Result<Schedule> {
        schedule::start(self, collective)
    }

    /// Prepares a collective that can be started many times, in any order with others.
    fn prepare(&self, collective: Collective) -> Result<Persistent<Self>> {
        Persistent::new(self, collective)
    }

    /// Reports a mismatch that the last collective could not see. Call it before freeing the team.
    #[inline]
    fn audit(&self) -> Result<()> {
        schedule::audit(self)
    }

    /// Returns once every member has called it.
    fn barrier(&self) -> Result<()> {
        // SAFETY: there are no blocks.
        unsafe { self.run(&Collective::new(Kind::Barrier, Buffer::EMPTY, Buffer::EMPTY)) }
    }

    /// Copies the root's `data` to the other members, or to the other group.
    fn bcast<I: Pod>(&self, data: &mut [I], root: Root) -> Result<()> {
        let bcast = Collective::new(Kind::Bcast, Buffer::EMPTY, Buffer::of_mut(data));
        // SAFETY: the one block is borrowed exclusively.
        unsafe { self.run(&Collective { root, ..bcast }) }
    }

    /// Fills `all` with the `mine` of every member, or of the other group, in rank order.
    fn allgather<I: Pod>(&self, mine: &[I], all: &mut [I]) -> Result<()> {
        let (count, peers) = (all.len(), self.remote_group_size().unwrap_or(self.local_size()));
        if !count.is_multiple_of(peers as usize) {
            return Err(error!(Count, "{count} items cannot be shared among {peers} ranks"));
        }
        let all = Blocks::bytes(all.as_mut_ptr().cast(), size_of_val(all) / peers as usize);
        // SAFETY: a block for each peer lies within the borrowed slice.
        unsafe { self.run(&Collective::new(Kind::Allgather, Buffer::of(mine), all)) }
    }

    /// Replaces `values` by their reduction over the members, or over the other group.
    fn allreduce<N: Number>(&self, values: &mut [N], op: Op) -> Result<()> {
        let datatype = Datatype::predefined(N::NAMED);
        if datatype.size() != size_of::<N>() {
            return Err(error!(Type, "{} has another size than the values", N::NAMED.name()));
        }
        let (operator, values) =
            (Some(Operator::predefined(op, datatype)?), Buffer::of_mut(values));
        let allreduce = Collective::new(Kind::Allreduce, Buffer::EMPTY, values);
        // SAFETY: the one block is borrowed exclusively, and holds the operator's type.
        unsafe { self.run(&Collective { operator, in_place: true, ..allreduce }) }
    }
}
