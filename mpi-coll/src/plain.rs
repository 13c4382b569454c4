//! The commonest shape of a collective, which fits in a few registers.

use crate::{Blocks, Collective, Kind, Operator, Root};

/// One rank's arguments to a collective whose blocks are runs of one length, laid end to end.
///
/// What is in place has the same address on both sides. A side that the rank has no use for is
/// ignored.
#[derive(Clone, Copy)]
pub struct Plain<'a> {
    /// The operation.
    pub kind: Kind,
    /// The root's rank, or zero if the kind has none.
    pub root: u32,
    /// The first block to send. A broadcast has its one block on both sides.
    pub send: *const u8,
    /// The first block to receive.
    pub receive: *mut u8,
    /// The bytes in each block.
    pub len: usize,
    /// How a reduction combines its operands.
    pub operator: Option<&'a Operator>,
}

impl<'a> Plain<'a> {
    /// The same as `collective` on rank `me`, if that has this shape.
    #[inline(always)]
    pub(crate) fn of(collective: &'a Collective, me: usize) -> Option<Self> {
        use Kind::*;
        let Collective { kind, send, receive, in_place, .. } = collective;
        let Root::Rank(root) = collective.root else { return None };
        let (is_root, operator) = (root.index() == me, collective.operator.as_ref());
        let array = |blocks: &Blocks| blocks.run().filter(|_| blocks.is_dense());
        let both = |run| (run, run);
        let (send, receive) = match kind {
            Barrier | Bcast => both(receive.run()?),
            Reduce | Gather if !is_root => both(send.run()?),
            Scatter if !is_root => both(receive.run()?),
            Exscan if me == 0 => both(collective.outgoing().run()?),
            Reduce | Allreduce | Scan | Exscan => (collective.outgoing().run()?, receive.run()?),
            Gather | Allgather if *in_place => array(receive).map(|all| (all.after(me), all))?,
            Gather | Allgather => (send.run()?, array(receive)?),
            Scatter if *in_place => array(send).map(|all| (all, all.after(me)))?,
            Scatter => (array(send)?, receive.run()?),
            Alltoall => (array(collective.outgoing())?, array(receive)?),
            _ => return None,
        };
        (send.len == receive.len).then_some(Self {
            kind: *kind,
            root: if kind.is_rooted() { root.0 } else { 0 },
            send: send.start,
            receive: receive.start,
            len: send.len,
            operator,
        })
    }
}
