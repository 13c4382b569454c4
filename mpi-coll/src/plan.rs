//! How a team that is in steady use maps onto hosts.

use mpi_adi::{Device, Rank};
use rustc_hash::FxHashMap;

use crate::circle::{Circle, Peer};
use crate::shared::{Area, MOST_CROWDED_RANKS, MOST_RANKS};
use crate::signature::Mismatch;
use crate::tree::Leaves;
use crate::{Collective, Kind, Team};

/// A partition of a team into cells, each of which lies within a host.
pub struct Cells {
    /// The cell of each rank. Cells are numbered in the order of their first ranks.
    pub of: Box<[u32]>,
    /// The first rank of each cell.
    pub leaders: Box<[u32]>,
    /// The ranks of this rank's cell, in order.
    pub members: Box<[u32]>,
    pub area: Option<Area>,
    /// Whether each cell's ranks are consecutive.
    pub consecutive: bool,
}

pub enum Plan {
    /// Messages alone.
    Flat,
    /// One area holds the whole team.
    Shared(Area),
    /// Cells work within themselves, and their leaders with each other.
    Levels { hosts: Cells, subtrees: Subtrees },
}

/// The cells of reductions whose order matters: the largest subtrees that no host's edge cuts.
pub enum Subtrees {
    None,
    Hosts,
    Smaller(Box<Cells>),
}

// SAFETY: an area's cells are used only by the call whose turn it is, and turns pass by release
// and acquire. Its pointers are into its own segment.
unsafe impl Sync for Plan {}
// SAFETY: as above.
unsafe impl Send for Plan {}

impl Cells {
    async fn new<T: Team>(whole: &Circle<'_, T>, of: Box<[u32]>) -> Self {
        let (mut leaders, mut members) = (Vec::new(), Vec::new());
        for (rank, &cell) in (0..).zip(&of) {
            if cell as usize == leaders.len() {
                leaders.push(rank);
            }
            if cell == of[whole.me] {
                members.push(rank);
            }
        }
        let me = members.partition_point(|&rank| (rank as usize) < whole.me);
        let peer = |member: usize| Peer(members[member]);
        let cell = Circle { call: whole.call, size: members.len(), me, peer: &peer };
        let area = if cell.size > 1 { Area::open(&cell).await } else { None };
        Self {
            consecutive: of.is_sorted(),
            of,
            leaders: leaders.into(),
            members: members.into(),
            area,
        }
    }
}

/// The cell of each rank, when a cell is as much of a host as an area can hold.
fn by_host<T: Team>(team: &T) -> Box<[u32]> {
    let (mut open, mut cells) = (FxHashMap::default(), 0);
    let host = |rank| team.device().host(team.local_endpoint(Rank(rank)));
    // A rank knows only whether its own host is crowded.
    let is_crowded =
        team.device().is_crowded() && (1..team.local_size()).all(|rank| host(rank) == host(0));
    let most = if is_crowded { MOST_CROWDED_RANKS } else { MOST_RANKS };
    let place = |rank| {
        let (cell, room) = open.entry(host(rank)).or_insert((0, 0));
        if *room == 0 {
            (*cell, *room, cells) = (cells, most, cells + 1);
        }
        *room -= 1;
        *cell
    };
    (0..team.local_size()).map(place).collect()
}

/// The cell of each rank, when cells are subtrees of equal height that lie within `hosts`' cells.
fn by_subtree(hosts: &[u32]) -> Option<Box<[u32]>> {
    let leaves = Leaves::new(hosts.len(), 0);
    let mut height = leaves.count.ilog2();
    for rank in (1..hosts.len()).filter(|&rank| hosts[rank - 1] != hosts[rank]) {
        if leaves.first(leaves.of(rank)) != rank {
            return None;
        }
        height = height.min(leaves.of(rank).trailing_zeros());
    }
    let cells = (0..hosts.len()).map(|rank| (leaves.of(rank) >> height) as u32);
    (leaves.count >> height < hosts.len()).then(|| cells.collect())
}

impl Plan {
    /// Whether a plan can do better than messages for this kind.
    #[inline(always)]
    pub fn serves(kind: Kind) -> bool {
        !kind.is_neighbourly()
    }

    /// Every rank makes its plan within the same call.
    pub async fn make<T: Team>(whole: &Circle<'_, T>) -> Self {
        let hosts = by_host(whole.call.team);
        match hosts.iter().max().map_or(0, |&last| last as usize + 1) {
            cells if cells == whole.size => Self::Flat,
            1 => Area::open(whole).await.map_or(Self::Flat, Self::Shared),
            _ => {
                let subtrees = match by_subtree(&hosts) {
                    None => Subtrees::None,
                    Some(cells) if cells == hosts => Subtrees::Hosts,
                    Some(cells) => Subtrees::Smaller(Box::new(Cells::new(whole, cells).await)),
                };
                Self::Levels { hosts: Cells::new(whole, hosts).await, subtrees }
            }
        }
    }

    /// The area, if one holds the whole team.
    #[inline(always)]
    pub fn area(&self) -> Option<&Area> {
        if let Self::Shared(area) = self { Some(area) } else { None }
    }

    /// That area, if the collective can run in it.
    #[inline(always)]
    pub fn area_for(&self, collective: &Collective) -> Option<&Area> {
        self.area().filter(|_| Area::suits(collective.operator.as_ref()))
    }

    /// The cells, if the collective should go by levels.
    pub fn cells_for(&self, collective: &Collective) -> Option<&Cells> {
        let Self::Levels { hosts, subtrees } = self else { return None };
        match (collective.kind, subtrees) {
            (Kind::Barrier | Kind::Bcast, _) => Some(hosts),
            (Kind::Allgather | Kind::Allgatherv, _) => hosts.consecutive.then_some(hosts),
            (Kind::Reduce | Kind::Allreduce, _) if !Area::suits(collective.operator.as_ref()) => {
                None
            }
            (Kind::Reduce | Kind::Allreduce, Subtrees::Hosts) => Some(hosts),
            (Kind::Reduce | Kind::Allreduce, _) if collective.operator.as_ref()?.is_exact() => {
                Some(hosts)
            }
            (Kind::Reduce | Kind::Allreduce, Subtrees::Smaller(cells)) => Some(cells),
            _ => None,
        }
    }

    /// A mismatch that shows in shared memory and has not been reported.
    pub fn audit(&self, ranks: u32) -> Option<Mismatch> {
        match self {
            Self::Flat => None,
            Self::Shared(area) => area.audit(ranks),
            Self::Levels { hosts, .. } => hosts.area.as_ref()?.audit(ranks),
        }
    }
}
