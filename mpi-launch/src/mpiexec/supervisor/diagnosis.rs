//! Puts what stalled ranks wait for into words.

use std::collections::BTreeMap;

use mpi_pmi::{Item, Queue, View};

use super::jobs::name_ranks;

/// The most lines about ranks, about near misses, and the most ranks of a cycle that are named.
const MOST: usize = 16;

/// Indented lines, each after a newline.
pub fn explain(views: &BTreeMap<u32, View>) -> String {
    let mut alike = BTreeMap::<_, Vec<u32>>::new();
    for (rank, view) in views {
        alike.entry(state(view)).or_default().push(*rank);
    }
    let mut alike: Vec<_> = alike.into_iter().map(|(state, ranks)| (ranks, state)).collect();
    alike.sort();
    let mut lines: Vec<_> = alike
        .iter()
        .take(MOST)
        .map(|(ranks, state)| format!("{}: {state}", name_ranks(ranks)))
        .collect();
    let unnamed: usize = alike.iter().skip(MOST).map(|(ranks, _)| ranks.len()).sum();
    lines.extend((unnamed > 0).then(|| format!("and {unnamed} more ranks")));
    lines.extend(cycle(views));
    lines.extend(views.iter().flat_map(|(rank, view)| near_misses(*rank, view)).take(MOST));
    // The names are the program's, and must not act on a terminal.
    lines.iter().map(|line| format!("\n  {}", line.replace(char::is_control, "?"))).collect()
}

fn awaited(view: &View) -> impl Iterator<Item = &Item> {
    view.items.iter().filter(|item| item.queue != Queue::Unexpected)
}

fn peer(item: &Item) -> String {
    item.peer.map_or("any rank".into(), |rank| format!("rank {rank}"))
}

fn tag(item: &Item) -> String {
    item.tag.map_or("any tag".into(), |tag| format!("tag {tag}"))
}

fn state(view: &View) -> String {
    let place = if view.place.is_empty() { String::new() } else { format!(" at {}", view.place) };
    let items = awaited(view).map(|item| {
        let verb = if item.queue == Queue::Posted { "receiving from" } else { "sending to" };
        format!(", {verb} {} ({}, {})", peer(item), tag(item), item.comm)
    });
    format!("in {}{place}{}", view.call, items.collect::<String>())
}

/// Follows each rank's first named peer until some rank comes round again.
fn cycle(views: &BTreeMap<u32, View>) -> Option<String> {
    let next = |rank: &u32| awaited(views.get(rank)?).find_map(|item| item.peer);
    let mut walk_of = BTreeMap::new();
    let start = views.keys().find_map(|&walk| {
        let met = std::iter::successors(Some(walk), next)
            .find_map(|rank| Some((rank, walk_of.insert(rank, walk)?)));
        met.filter(|(_, earlier)| *earlier == walk).map(|(rank, _)| rank)
    })?;
    let others: Vec<_> =
        std::iter::successors(next(&start), next).take_while(|rank| *rank != start).collect();
    let named: String =
        others.iter().take(MOST).map(|rank| format!("rank {rank}, which waits for ")).collect();
    let gap = if others.len() > MOST { "others, and they for " } else { "" };
    Some(format!("cycle: rank {start} waits for {named}{gap}rank {start}"))
}

/// Messages that would have matched a receive but for one field.
fn near_misses(rank: u32, view: &View) -> impl Iterator<Item = String> {
    let queue = move |queue| view.items.iter().filter(move |item| item.queue == queue);
    queue(Queue::Posted).filter_map(move |wanted| {
        queue(Queue::Unexpected).find_map(|sent| {
            let fits = |wanted: Option<u32>, sent| wanted.is_none() || wanted == sent;
            let (did, awaits) = match (
                fits(wanted.peer, sent.peer),
                fits(wanted.tag, sent.tag),
                wanted.comm == sent.comm,
            ) {
                (true, false, true) => (tag(sent), format!("for {}", tag(wanted))),
                (false, true, true) => (tag(sent), format!("for it from {}", peer(wanted))),
                (true, true, false) => (format!("on {}", sent.comm), format!("on {}", wanted.comm)),
                _ => return None,
            };
            Some(format!("near miss: {} sent {did}; rank {rank} waits {awaits}", peer(sent)))
        })
    })
}
