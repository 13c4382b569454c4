//! Reductions by messages, each of which keeps the order of the tree.

use super::exchange::directly;
use super::spread::{self, Batch, doublings, finish};
use crate::blocks::Edges;
use crate::circle::Circle;
use crate::memory::{Run, Scratch, copy};
use crate::reduction::{Fold, Reduction};
use crate::tree::{self, Leaves, Links};
use crate::{Blocks, Team};

/// The size from which members share the work of a reduction.
const LONG: usize = 32 << 10;
/// The piece from which each goes straight to its reducer, unless halving is perfect.
const DIRECT_PIECE: usize = 8 << 10;

fn is_long<T>(circle: &Circle<'_, T>, job: Reduction<'_>) -> bool {
    job.input.len >= LONG && circle.size > 1 && job.input.len / job.operator.unit() >= circle.size
}

fn goes_direct<T>(circle: &Circle<'_, T>, job: Reduction<'_>) -> bool {
    !circle.size.is_power_of_two() && job.input.len >= DIRECT_PIECE * circle.size
}

pub async fn reduce<T: Team>(circle: &Circle<'_, T>, job: Reduction<'_>, root: usize) {
    let (len, mut scratch) = (job.input.len, [Scratch::new(), Scratch::new()]);
    let [partial, incoming] = &mut scratch;
    let mut partial = || if circle.me == root { job.output } else { partial.take(len) };
    if is_long(circle, job) && circle.size > 2 {
        return shared_out(circle, job.with(job.input, partial()), Some(root)).await;
    }
    let (links, mut mine) = (Links::new(circle.size, circle.me, root), job.input);
    for child in links.children().rev() {
        let (theirs, out) = (incoming.take(len), partial());
        circle.receive(child.start, theirs).await;
        circle.combine(job.operator, mine, child.start, theirs, out);
        mine = out;
    }
    match links.parent {
        Some(parent) => circle.send(parent, mine).await,
        None => copy(mine, job.output),
    }
}

pub async fn allreduce<T: Team>(circle: &Circle<'_, T>, job: Reduction<'_>) {
    let (leaves, me) = (Leaves::new(circle.size, 0), circle.me);
    if is_long(circle, job) {
        return shared_out(circle, job, None).await;
    }
    let mut scratch = Scratch::new();
    let theirs = scratch.take(job.input.len);
    if let Some(mut mine) = pair_up(circle, &leaves, job, theirs).await {
        for distance in doublings(leaves.count) {
            let partner = leaves.agent(leaves.of(me) ^ distance);
            circle.shift(partner, mine, partner, theirs).await;
            circle.combine(job.operator, mine, partner, theirs, job.output);
            mine = job.output;
        }
        copy(mine, job.output);
    }
    tell_twin(circle, &leaves, job.output).await;
}

/// Reduces this member's leaf, and returns where the result is if the member acts for it.
async fn pair_up<T: Team>(
    circle: &Circle<'_, T>,
    leaves: &Leaves,
    job: Reduction<'_>,
    theirs: Run,
) -> Option<Run> {
    let Some(twin) = leaves.twin(circle.me) else { return Some(job.input) };
    if leaves.agent(leaves.of(twin)) == twin {
        circle.send(twin, job.input).await;
        return None;
    }
    circle.receive(twin, theirs).await;
    circle.combine(job.operator, job.input, twin, theirs, job.output);
    Some(job.output)
}

async fn tell_twin<T: Team>(circle: &Circle<'_, T>, leaves: &Leaves, result: Run) {
    match leaves.twin(circle.me) {
        Some(twin) if leaves.agent(leaves.of(twin)) == twin => circle.receive(twin, result).await,
        Some(twin) => circle.send(twin, result).await,
        None => {}
    }
}

/// Recursive halving, nearest leaves first. Returns the piece of the output, out of one for each
/// leaf, that this member has reduced: its leaf's mirror image.
async fn halve<T: Team>(
    circle: &Circle<'_, T>,
    leaves: &Leaves,
    job: Reduction<'_>,
    edge: &dyn Fn(usize) -> usize,
) -> Option<usize> {
    let (mut scratch, leaf) = (Scratch::new(), leaves.of(circle.me));
    let room = scratch.take(job.input.len);
    let mut mine = pair_up(circle, leaves, job, room).await?;
    let mut first = 0;
    for distance in doublings(leaves.count) {
        let half = leaves.count / distance / 2;
        let [low, high] = [first, first + half].map(|start| edge(start)..edge(start + half));
        let (kept, given) = if leaf & distance == 0 { (low, high) } else { (high, low) };
        first += if leaf & distance == 0 { 0 } else { half };
        let (partner, theirs) = (leaves.agent(leaf ^ distance), room.part(0..kept.len()));
        circle.shift(partner, mine.part(given), partner, theirs).await;
        let (operand, out) = (mine.part(kept.clone()), job.output.part(kept));
        circle.combine(job.operator, operand, partner, theirs, out);
        mine = job.output;
    }
    Some(first)
}

/// Sends each piece straight to its member, which reduces it into the job's output.
async fn fold_pieces<T: Team>(circle: &Circle<'_, T>, job: Reduction<'_>, edges: &Edges) {
    let (Circle { size, me, .. }, len, mut scratch) = (*circle, job.output.len, Scratch::new());
    let room = scratch.take(size * len);
    let piece = |member| job.input.part(edges.piece(member));
    let send: Blocks = (0..size).map(|member| mpi_adi::Buffer::from(piece(member))).collect();
    directly(circle, 1, size, Some(&send), Some(&Blocks::bytes(room.start, len))).await;
    let operand = |member| if member == me { piece(me) } else { room.block(member, len) };
    if !circle.call.is_broken() {
        Fold { operator: job.operator, split: tree::split, operand }.run(size, job.output);
    }
}

/// Rabenseifner's scheme: each member reduces a piece, and the pieces go to the root or to all.
async fn shared_out<T: Team>(circle: &Circle<'_, T>, job: Reduction<'_>, root: Option<usize>) {
    let pieces = |count| Edges::sharing(job.input.len, job.operator.unit(), count);
    if goes_direct(circle, job) {
        let edges = pieces(circle.size);
        fold_pieces(circle, job.with(job.input, job.output.part(edges.piece(circle.me))), &edges)
            .await;
        return collect(circle, job.output, &edges, root).await;
    }
    let leaves = Leaves::new(circle.size, root.unwrap_or(0));
    let edges = pieces(leaves.count);
    if let Some(me) = halve(circle, &leaves, job, &|piece| edges.at(piece)).await {
        let peer = |piece| (circle.peer)(leaves.agent(leaves.mirror(piece)));
        let holders = Circle { call: circle.call, size: leaves.count, me, peer: &peer };
        collect(&holders, job.output, &edges, root.map(|root| leaves.mirror(leaves.of(root))))
            .await;
    }
    if root.is_none() {
        tell_twin(circle, &leaves, job.output).await;
    }
}

async fn collect<T: Team>(circle: &Circle<'_, T>, all: Run, edges: &Edges, root: Option<usize>) {
    let Some(root) = root else { return spread::allgather(circle, all, edges).await };
    let links = Links::new(circle.size, circle.me, root);
    spread::gather(circle, &links, all.part(edges.span(links.own.clone())), edges).await;
}

/// Gives each member the reduction of its piece of the input.
pub async fn reduce_scatter<T: Team>(circle: &Circle<'_, T>, job: Reduction<'_>, edges: &Edges) {
    if circle.size <= 8 || goes_direct(circle, job) {
        return fold_pieces(circle, job, edges).await;
    }
    let (leaves, mut scratch, mut batch) =
        (Leaves::new(circle.size, 0), Scratch::new(), Batch::new());
    let work = job.with(job.input, scratch.take(job.input.len));
    if let Some(leaf) = halve(circle, &leaves, work, &|leaf| edges.at(leaves.first(leaf))).await {
        let members = leaves.first(leaf)..leaves.first(leaf + 1);
        batch.extend(members.map(|to| circle.send(to, work.output.part(edges.piece(to)))));
    }
    batch.push(circle.receive(leaves.agent(leaves.mirror(leaves.of(circle.me))), job.output));
    finish(&mut batch).await;
}

/// Recursive doubling. The prefix ends with this member if `inclusive`, else just before it.
pub async fn scan<T: Team>(circle: &Circle<'_, T>, job: Reduction<'_>, inclusive: bool) {
    let (me, len, mut scratch) = (circle.me, job.input.len, Scratch::new());
    let room = scratch.take(2 * len);
    let (total, theirs) = (room.block(0, len), room.block(1, len));
    copy(job.input, total);
    let mut started = inclusive;
    if inclusive {
        copy(job.input, job.output);
    }
    for partner in doublings(circle.size).map(|distance| me ^ distance) {
        if partner >= circle.size {
            continue;
        }
        circle.shift(partner, total, partner, theirs).await;
        circle.combine(job.operator, total, partner, theirs, total);
        if partner < me && started {
            circle.combine(job.operator, job.output, partner, theirs, job.output);
        } else if partner < me {
            copy(theirs, job.output);
            started = true;
        }
    }
}
