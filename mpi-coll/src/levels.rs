//! Collectives across hosts: within each cell, among the cells' leaders, and within each again.

use mpi_adi::Buffer;

use crate::blocks::Edges;
use crate::circle::{Circle, Peer};
use crate::flat::{self, reduce, spread};
use crate::memory::{Run, Scratch, copy};
use crate::plan::Cells;
use crate::reduction::{Reduction, unpack};
use crate::shared::{Area, Board};
use crate::tree::Links;
use crate::{Collective, Kind, Team};

/// This rank's cell, which uses its area if it has one.
struct Cell<'a, T> {
    circle: Circle<'a, T>,
    area: Option<&'a Area>,
    leader: usize,
}

impl<T: Team> Cell<'_, T> {
    fn board(&self) -> Option<Board<'_, T>> {
        self.area.map(|area| Board::new(self.circle.call, area))
    }

    async fn bcast(&self, data: Buffer<'_>) {
        match self.board() {
            Some(board) => _ = board.bcast(data, self.leader).await,
            None => spread::bcast(&self.circle, data, self.leader).await,
        }
    }

    async fn reduce(&self, job: Reduction<'_>) {
        match self.board() {
            Some(board) => _ = board.reduce(job, Some(self.leader)).await,
            None => reduce::reduce(&self.circle, job, self.leader).await,
        }
    }

    /// Gives the leader, which is the first member, every piece of `all`.
    async fn gather(&self, all: Run, edges: &Edges) {
        let Circle { size, me, .. } = self.circle;
        if let Some(board) = self.board() {
            let piece = |member| all.part(edges.piece(member)).into();
            let longest = (0..size).map(|member| edges.piece(member).len()).max().unwrap_or(0);
            _ = board.gather(piece(me), None, piece, longest, Some(0)).await;
        } else {
            let links = Links::new(size, me, 0);
            spread::gather(&self.circle, &links, all.part(edges.span(links.own.clone())), edges)
                .await;
        }
    }
}

/// Runs a collective for which the plan has `cells`.
pub async fn run<T: Team>(whole: &Circle<'_, T>, cells: &Cells, collective: &Collective) {
    let Circle { call, size, me, .. } = *whole;
    // A root leads its own cell, which saves a step.
    let root = if collective.kind.is_rooted() { collective.root_index() } else { 0 };
    let (home, top) = (cells.of[me] as usize, cells.of[root] as usize);
    let leader = |cell| if cell == top { Peer::local(root) } else { Peer(cells.leaders[cell]) };
    let leaders = Circle { call, size: cells.leaders.len(), me: home, peer: &leader };
    let place = |rank: Peer| cells.members.partition_point(|&member| member < rank.0);
    let member = |place: usize| Peer(cells.members[place]);
    let circle =
        Circle { call, size: cells.members.len(), me: place(Peer::local(me)), peer: &member };
    let cell = Cell { circle, area: cells.area.as_ref(), leader: place(leader(home)) };
    let leads = circle.me == cell.leader;
    let (mut scratch, mut partial) = ([Scratch::new(), Scratch::new()], Scratch::new());
    match collective.kind {
        Kind::Barrier => {
            cell.gather(Run::EMPTY, &Edges::even(0, 0)).await;
            if leads {
                spread::barrier(&leaders).await;
            }
            cell.bcast(Buffer::EMPTY).await;
        }
        Kind::Bcast => {
            if leads {
                spread::bcast(&leaders, collective.receive.first(), top).await;
            }
            cell.bcast(collective.receive.first()).await;
        }
        Kind::Allgather | Kind::Allgatherv => {
            let edges = collective.receive.edges(size);
            let all = flat::stage_allgather(whole, collective, &edges, &mut partial);
            let first = cells.leaders[home] as usize;
            let ours = first..first + circle.size;
            let own_edges = match collective.kind {
                Kind::Allgather => Edges::even(edges.at(1), circle.size),
                _ => Edges::of(ours.clone().map(|rank| edges.piece(rank).len())),
            };
            cell.gather(all.part(edges.span(ours)), &own_edges).await;
            if leads {
                let starts = cells.leaders.iter().map(|&rank| rank as usize).chain([size]);
                let by_cell = Edges::Listed(starts.map(|rank| edges.at(rank)).collect());
                spread::allgather(&leaders, all, &by_cell).await;
            }
            cell.bcast(all.into()).await;
            unpack(all, &collective.receive, &edges, size);
        }
        kind => {
            let into = flat::destination(collective, me);
            let job = Reduction::stage(collective, size, into, &mut scratch);
            let relays = leads && kind == Kind::Reduce && me != root;
            let sum = if relays { partial.take(job.input.len) } else { job.output };
            cell.reduce(job.with(job.input, sum)).await;
            if kind == Kind::Allreduce {
                if leads {
                    reduce::allreduce(&leaders, job.with(sum, sum)).await;
                }
                cell.bcast(sum.into()).await;
            } else if leads {
                reduce::reduce(&leaders, job.with(sum, job.output), top).await;
            }
            copy(job.output, into);
        }
    }
}
