//! Algorithms that use messages alone and take no notice of hosts.

pub mod exchange;
pub mod reduce;
pub mod spread;

use mpi_adi::Buffer;

use crate::blocks::Edges;
use crate::circle::Circle;
use crate::memory::{Run, Scratch, copy};
use crate::reduction::{Reduction, pack, stand_in, unpack};
use crate::tree::Links;
use crate::{Collective, Kind, Team};

/// The longest block that a gather or a scatter passes through other ranks.
const RELAYED_BLOCK: usize = 2 << 10;
/// The mean block from which an allgather goes round a ring.
const RING_BLOCK: usize = 128 << 10;

/// Where the result of a reduction goes on member `me`.
#[inline(always)]
pub fn destination(collective: &Collective, me: usize) -> Buffer<'_> {
    match collective.kind {
        Kind::Reduce if me != collective.root_index() => Buffer::EMPTY,
        Kind::Exscan if me == 0 => Buffer::EMPTY,
        _ => collective.receive.first(),
    }
}

/// Runs any collective within one group.
pub async fn run<T: Team>(circle: &Circle<'_, T>, collective: &Collective) {
    let Collective { kind, send, receive, .. } = collective;
    match kind {
        Kind::Barrier => spread::barrier(circle).await,
        Kind::Bcast => spread::bcast(circle, receive.first(), collective.root_index()).await,
        Kind::Gather | Kind::Gatherv => gather(circle, collective).await,
        Kind::Scatter | Kind::Scatterv => scatter(circle, collective).await,
        Kind::Allgather | Kind::Allgatherv => allgather(circle, collective).await,
        Kind::Alltoall | Kind::Alltoallv | Kind::Alltoallw => {
            exchange::alltoall(circle, collective).await;
        }
        Kind::NeighborAllgather | Kind::NeighborAllgatherv => {
            exchange::neighbours(circle, &send.first().into(), receive).await;
        }
        Kind::NeighborAlltoall | Kind::NeighborAlltoallv | Kind::NeighborAlltoallw => {
            exchange::neighbours(circle, send, receive).await;
        }
        _ => {
            let (into, mut scratch) =
                (destination(collective, circle.me), [(); 2].map(|()| Scratch::new()));
            let job = Reduction::stage(collective, circle.size, into, &mut scratch);
            match kind {
                Kind::Reduce => reduce::reduce(circle, job, collective.root_index()).await,
                Kind::Allreduce => reduce::allreduce(circle, job).await,
                Kind::Scan | Kind::Exscan => reduce::scan(circle, job, *kind == Kind::Scan).await,
                _ => reduce::reduce_scatter(circle, job, &send.edges(circle.size)).await,
            }
            copy(job.output, into);
        }
    }
}

/// The size of every block, if a gather or a scatter should use the tree.
fn relayed<T>(circle: &Circle<'_, T>, kind: Kind, block: Buffer<'_>) -> Option<usize> {
    let even = matches!(kind, Kind::Gather | Kind::Scatter);
    (even && circle.size > 8 && block.len() <= RELAYED_BLOCK).then_some(block.len())
}

async fn gather<T: Team>(circle: &Circle<'_, T>, collective: &Collective) {
    let (Circle { size, me, .. }, root) = (*circle, collective.root_index());
    let mine = collective.contribution(me);
    let own = if me == root { collective.receive.get(me) } else { mine };
    let Some(len) = relayed(circle, collective.kind, own) else {
        if me != root {
            return circle.send(root, mine).await;
        }
        if !collective.in_place {
            circle.call.keep_own_block(mine, own);
        }
        return exchange::directly(circle, 1, size, None, Some(&collective.receive)).await;
    };
    let (links, edges, mut scratch) =
        (Links::new(size, me, root), Edges::even(len, size), Scratch::new());
    let held = match me == root {
        true => stand_in(&collective.receive, &edges, size, &mut scratch),
        false => scratch.take(links.own.len() * len),
    };
    circle.call.keep_own_block(mine, held.block(me - links.own.start, len).into());
    spread::gather(circle, &links, held, &edges).await;
    if me == root {
        unpack(held, &collective.receive, &edges, size);
    }
}

async fn scatter<T: Team>(circle: &Circle<'_, T>, collective: &Collective) {
    let (Circle { size, me, .. }, root) = (*circle, collective.root_index());
    let mine = collective.receive.first();
    let own = if me == root { collective.send.get(me) } else { mine };
    if me == root && !collective.in_place {
        circle.call.keep_own_block(own, mine);
    }
    let Some(len) = relayed(circle, collective.kind, own) else {
        if me != root {
            return circle.receive(root, mine).await;
        }
        return exchange::directly(circle, 1, size, Some(&collective.send), None).await;
    };
    let (links, edges, mut scratch) =
        (Links::new(size, me, root), Edges::even(len, size), Scratch::new());
    if me == root {
        let all = stand_in(&collective.send, &edges, size, &mut scratch);
        pack(&collective.send, &edges, size, all);
        return spread::scatter(circle, &links, all, &edges).await;
    }
    let held = scratch.take(links.own.len() * len);
    spread::scatter(circle, &links, held, &edges).await;
    copy(held.block(0, len), mine);
}

/// The packed form of an allgather's result, with this rank's block in place.
pub fn stage_allgather<T: Team>(
    circle: &Circle<'_, T>,
    collective: &Collective,
    edges: &Edges,
    scratch: &mut Scratch,
) -> Run {
    let all = stand_in(&collective.receive, edges, circle.size, scratch);
    let own = all.part(edges.piece(circle.me));
    circle.call.keep_own_block(collective.contribution(circle.me), own.into());
    all
}

async fn allgather<T: Team>(circle: &Circle<'_, T>, collective: &Collective) {
    let (Circle { size, me, .. }, blocks) = (*circle, &collective.receive);
    let edges = blocks.edges(size);
    if edges.at(size) < RING_BLOCK * size {
        let mut scratch = Scratch::new();
        let all = stage_allgather(circle, collective, &edges, &mut scratch);
        spread::allgather(circle, all, &edges).await;
        return unpack(all, blocks, &edges, size);
    }
    if !collective.in_place {
        circle.call.keep_own_block(collective.send.first(), blocks.get(me));
    }
    for step in 1..size {
        let (data, into) = (blocks.get(circle.behind(step - 1)), blocks.get(circle.behind(step)));
        circle.shift(circle.ahead(1), data, circle.behind(1), into).await;
    }
}
