//! Collectives between two groups.

use crate::circle::{Circle, Peer};
use crate::flat::exchange::directly;
use crate::flat::{reduce, spread};
use crate::memory::{Run, Scratch, copy};
use crate::reduction::Reduction;
use crate::tree::Links;
use crate::{Blocks, Collective, Kind, Root, Team};

/// Runs a collective between the `local` group and the `remote_size` ranks of the other.
pub async fn run<T: Team>(local: &Circle<'_, T>, remote_size: usize, collective: &Collective) {
    let remote = &Circle { size: remote_size, peer: &Peer::remote, ..*local };
    let (places, leads) = (local.size.max(remote_size), local.me == 0);
    let Collective { kind, send, receive, .. } = collective;
    let root = collective.root_index();
    let (mut scratch, mut partial) = ([Scratch::new(), Scratch::new()], Scratch::new());
    match (kind, collective.root) {
        (_, Root::Sibling) => {}
        (Kind::Bcast, Root::Caller) => remote.send(0, receive.first()).await,
        (Kind::Reduce, Root::Caller) => remote.receive(0, receive.first()).await,
        (Kind::Gather | Kind::Gatherv, Root::Caller) => {
            directly(remote, 0, places, None, Some(receive)).await;
        }
        (_, Root::Caller) => directly(remote, 0, places, Some(send), None).await,
        (Kind::Gather | Kind::Gatherv, _) => remote.send(root, send.first()).await,
        (Kind::Scatter | Kind::Scatterv, _) => remote.receive(root, receive.first()).await,
        (Kind::Barrier | Kind::Bcast, _) => {
            if *kind == Kind::Barrier {
                spread::barrier(local).await;
            }
            match kind {
                _ if !leads => {}
                Kind::Barrier => remote.shift(0, Run::EMPTY, 0, Run::EMPTY).await,
                _ => remote.receive(root, receive.first()).await,
            }
            spread::bcast(local, receive.first(), 0).await;
        }
        (Kind::Reduce | Kind::Allreduce | Kind::ReduceScatter | Kind::ReduceScatterBlock, _) => {
            let job = Reduction::stage(collective, local.size, Run::EMPTY.into(), &mut scratch);
            let ours = partial.take(if leads { job.input.len } else { 0 });
            reduce::reduce(local, job.with(job.input, ours), 0).await;
            match kind {
                Kind::Reduce if leads => remote.send(root, ours).await,
                Kind::Reduce => {}
                Kind::Allreduce => {
                    if leads {
                        remote.shift(0, ours, 0, receive.first()).await;
                    }
                    spread::bcast(local, receive.first(), 0).await;
                }
                _ => {
                    let (links, edges) =
                        (Links::new(local.size, local.me, 0), send.edges(local.size));
                    let held = scratch[1].take(edges.span(links.own.clone()).len());
                    if leads {
                        remote.shift(0, ours, 0, held).await;
                    }
                    spread::scatter(local, &links, held, &edges).await;
                    copy(held, receive.first());
                }
            }
        }
        (Kind::Allgather | Kind::Allgatherv, _) => {
            directly(remote, 0, places, Some(&Blocks::from(send.first())), Some(receive)).await;
        }
        _ => directly(remote, 0, places, Some(send), Some(receive)).await,
    }
}
