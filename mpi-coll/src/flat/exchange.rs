//! Giving each member a block of its own.

use super::spread::{Batch, doublings, finish};
use crate::circle::Circle;
use crate::memory::{Scratch, copy};
use crate::{Blocks, Collective, Kind, Team};

/// The most members that one exchanges with at a time.
const WINDOW: usize = 32;
/// The longest block that an all-to-all passes through other ranks.
const RELAYED_BLOCK: usize = 256;

/// Exchanges blocks with the members that are `nearest..places` away on a ring of `places`,
/// which between two groups is as long as the larger.
pub async fn directly<T: Team>(
    circle: &Circle<'_, T>,
    nearest: usize,
    places: usize,
    send: Option<&Blocks>,
    receive: Option<&Blocks>,
) {
    let mut batch = Batch::new();
    for first in (nearest..places).step_by(WINDOW) {
        let member = |place: usize| {
            Some(if place < places { place } else { place - places }).filter(|&it| it < circle.size)
        };
        let distances = first..places.min(first + WINDOW);
        // Sends go first, so that the receives are posted while they travel.
        for distance in distances.clone() {
            if let (Some(blocks), Some(to)) = (send, member(circle.me + distance)) {
                circle.send(to, blocks.get(to)).join(&mut batch);
            }
        }
        for distance in distances {
            if let (Some(blocks), Some(from)) = (receive, member(circle.me + places - distance)) {
                batch.push(circle.receive(from, blocks.get(from)));
            }
        }
        finish(&mut batch).await;
    }
}

pub async fn alltoall<T: Team>(circle: &Circle<'_, T>, collective: &Collective) {
    let (Circle { size, me, .. }, send, receive) =
        (*circle, collective.outgoing(), &collective.receive);
    if !collective.in_place {
        circle.call.keep_own_block(send.get(me), receive.get(me));
    }
    if collective.kind == Kind::Alltoall && size > 8 && receive.first().len() <= RELAYED_BLOCK {
        bruck(circle, send, receive).await;
    } else if collective.in_place {
        swap_in_pairs(circle, receive).await;
    } else {
        directly(circle, 1, size, Some(send), Some(receive)).await;
    }
}

/// Needs room for one block only.
async fn swap_in_pairs<T: Team>(circle: &Circle<'_, T>, blocks: &Blocks) {
    let mut scratch = Scratch::new();
    for partner in circle.in_pairs() {
        let outgoing = scratch.take(blocks.get(partner).len());
        copy(blocks.get(partner), outgoing);
        circle.shift(partner, outgoing, partner, blocks.get(partner)).await;
    }
}

/// Each block travels its distance one binary digit at a time.
async fn bruck<T: Team>(circle: &Circle<'_, T>, send: &Blocks, receive: &Blocks) {
    let (size, len, mut scratch) = (circle.size, receive.first().len(), Scratch::new());
    let room = scratch.take(2 * size * len);
    let slot = |distance| room.block(distance, len);
    (1..size).for_each(|distance| copy(send.get(circle.ahead(distance)), slot(distance)));
    for digit in doublings(size) {
        let moving = (digit..size).filter(|distance| distance & digit != 0);
        let bytes = moving.clone().count() * len;
        let [outgoing, incoming] = [0, 1].map(|half| room.block(1, size * len).block(half, bytes));
        moving.clone().enumerate().for_each(|(at, from)| copy(slot(from), outgoing.block(at, len)));
        circle.shift(circle.ahead(digit), outgoing, circle.behind(digit), incoming).await;
        moving.enumerate().for_each(|(at, into)| copy(incoming.block(at, len), slot(into)));
    }
    (1..size).for_each(|distance| copy(slot(distance), receive.get(circle.behind(distance))));
}

pub async fn neighbours<T: Team>(circle: &Circle<'_, T>, send: &Blocks, receive: &Blocks) {
    let (neighbours, mut batch) = (circle.call.team.neighbours(), Batch::new());
    for (index, destination) in neighbours.destinations.iter().enumerate() {
        if let Some(to) = destination {
            circle.send(to.index(), send.get(index)).join(&mut batch);
        }
    }
    // What a grid sends downwards arrives from above, which matters when one rank is both.
    for index in (0..neighbours.sources.len()).map(|index| index ^ usize::from(neighbours.grid)) {
        if let Some(from) = neighbours.sources[index] {
            batch.push(circle.receive(from.index(), receive.get(index)));
        }
    }
    finish(&mut batch).await;
}
