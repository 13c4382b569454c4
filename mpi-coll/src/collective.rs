//! The description of one rank's part in a collective operation.

use mpi_adi::{Error, Rank, error};

use crate::{Blocks, Operator};

macro_rules! kinds {
    ($($kind:ident $name:literal $data:literal)*) => {
        /// Which collective operation it is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Kind {
            $(#[doc = concat!("`MPI_", $name, "`: ", $data, ".")] $kind,)*
        }

        impl Kind {
            /// Every kind, each at the index of its discriminant.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// The name of the blocking call, without `MPI_`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }
        }
    };
}

kinds! {
    Barrier "Barrier" "no data"
    Bcast "Bcast" "one block, given as `receive` on every rank"
    Gather "Gather" "sends one block; the root receives one from each rank"
    Gatherv "Gatherv" "the same with blocks of any sizes"
    Scatter "Scatter" "receives one block; the root sends one to each rank"
    Scatterv "Scatterv" "the same with blocks of any sizes"
    Reduce "Reduce" "sends one block; the root receives one"
    Allreduce "Allreduce" "sends one block and receives one"
    ReduceScatterBlock "Reduce_scatter_block" "sends a block for each rank of its group, receives one"
    ReduceScatter "Reduce_scatter" "the same with blocks of any sizes"
    Scan "Scan" "sends one block and receives one"
    Exscan "Exscan" "the same, except that rank 0 receives nothing"
    Allgather "Allgather" "sends one block and receives one from each rank"
    Allgatherv "Allgatherv" "the same with blocks of any sizes"
    Alltoall "Alltoall" "sends a block to each rank and receives one from each"
    Alltoallv "Alltoallv" "the same with blocks of any sizes"
    Alltoallw "Alltoallw" "the same with blocks of any types"
    NeighborAllgather "Neighbor_allgather" "sends one block and receives one from each source"
    NeighborAllgatherv "Neighbor_allgatherv" "the same with blocks of any sizes"
    NeighborAlltoall "Neighbor_alltoall" "a block for each destination and for each source"
    NeighborAlltoallv "Neighbor_alltoallv" "the same with blocks of any sizes"
    NeighborAlltoallw "Neighbor_alltoallw" "the same with blocks of any types"
}

impl Kind {
    /// Whether the operation has a root.
    #[inline(always)]
    pub const fn is_rooted(self) -> bool {
        use Kind::*;
        matches!(self, Bcast | Gather | Gatherv | Scatter | Scatterv | Reduce)
    }

    /// Whether every rank hears, if only indirectly, from every other.
    #[inline(always)]
    pub(crate) const fn is_mutual(self) -> bool {
        !self.is_rooted() && !matches!(self, Kind::Scan | Kind::Exscan) && !self.is_neighbourly()
    }

    /// Whether its blocks are all alike, and each goes whole to the ranks that want it.
    #[inline(always)]
    pub(crate) const fn is_plain(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Barrier
                | Bcast
                | Gather
                | Scatter
                | Allgather
                | Alltoall
                | Reduce
                | Allreduce
                | Scan
                | Exscan
        )
    }

    /// Whether only the two ends of each block know its size, within one group.
    #[inline(always)]
    pub(crate) const fn is_listed(self) -> bool {
        matches!(self, Kind::Gatherv | Kind::Scatterv | Kind::Alltoallv | Kind::Alltoallw)
    }

    /// Whether it follows a topology.
    #[inline(always)]
    pub const fn is_neighbourly(self) -> bool {
        self as u8 >= Kind::NeighborAllgather as u8
    }
}

/// The root of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// This rank of the team, or of the remote group if there is one.
    Rank(Rank),
    /// Between two groups, the caller: `MPI_ROOT`.
    Caller,
    /// Between two groups, another rank of the caller's: `MPI_PROC_NULL`.
    Sibling,
}

impl Root {
    /// The error for a root that is not valid where there are `peers` ranks to choose from.
    #[cold]
    pub fn refused(self, peers: u32) -> Error {
        match self {
            Self::Rank(root) => {
                error!(Root, "there is no root {} among {peers} ranks", root.0 as i32)
            }
            _ => error!(Root, "MPI_ROOT and MPI_PROC_NULL are roots only on an intercommunicator"),
        }
    }
}

/// One rank's arguments to a collective operation. What a rank has no use for is ignored.
#[derive(Clone)]
pub struct Collective {
    /// The operation, which says what `send` and `receive` hold.
    pub kind: Kind,
    /// The root, if the kind has one.
    pub root: Root,
    /// What this rank contributes.
    pub send: Blocks,
    /// Where its results go.
    pub receive: Blocks,
    /// `MPI_IN_PLACE`: this rank's contribution is in `receive`. A scatter's root keeps its block
    /// in `send` instead, and a reduce-scatter has its input, which `receive` overlaps, in `send`.
    pub in_place: bool,
    /// How a reduction combines its operands.
    pub operator: Option<Operator>,
}

impl Collective {
    /// An operation with no operator, nothing in place and rank 0 for a root.
    #[inline(always)]
    pub fn new(kind: Kind, send: impl Into<Blocks>, receive: impl Into<Blocks>) -> Self {
        let (send, receive) = (send.into(), receive.into());
        Self { kind, root: Root::Rank(Rank(0)), send, receive, in_place: false, operator: None }
    }

    /// The root's rank, within one group.
    #[inline(always)]
    pub(crate) fn root_index(&self) -> usize {
        if let Root::Rank(rank) = self.root { rank.index() } else { 0 }
    }

    /// The one block that rank `me` contributes to a gather or an allgather.
    #[inline(always)]
    pub(crate) fn contribution(&self, me: usize) -> mpi_adi::Buffer<'_> {
        if self.in_place { self.receive.get(me) } else { self.send.first() }
    }

    /// The blocks that an all-to-all sends, or the operand of a reduction.
    #[inline(always)]
    pub(crate) fn outgoing(&self) -> &Blocks {
        if self.in_place { &self.receive } else { &self.send }
    }
}
