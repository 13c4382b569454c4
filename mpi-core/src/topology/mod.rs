//! Virtual topologies: who is next to whom in a communicator.

mod cartesian;
mod dims;
mod graph;

pub use cartesian::{Axis, Cartesian};
pub use dims::balance_dims;
pub use graph::{Edge, Graph, Link};
use mpi_adi::{Device, Rank, Result, error};
use mpi_coll::Neighbours;

use crate::{Comm, Group};

/// A communicator's topology, as one of its ranks sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    /// What the program described.
    pub layout: Layout,
    sources: Vec<Option<Rank>>,
    destinations: Vec<Option<Rank>>,
}

/// The three kinds of topology.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A grid or torus.
    Cartesian(Cartesian),
    /// A graph that every rank knows in full.
    Graph(Graph),
    /// A graph of which each rank knows its own edges.
    Distributed {
        /// The edges that end here.
        sources: Vec<Link>,
        /// The edges that start here.
        destinations: Vec<Link>,
        /// Whether the weights mean anything.
        weighted: bool,
    },
}

impl Topology {
    fn new(layout: Layout, rank: Rank) -> Self {
        let both = |ranks: Vec<_>| (ranks.clone(), ranks);
        let ranks = |links: &[Link]| links.iter().map(|link| Some(link.rank)).collect();
        let (sources, destinations) = match &layout {
            Layout::Cartesian(grid) => both(grid.neighbours(rank)),
            Layout::Graph(graph) => both(graph.edges_of(rank).iter().copied().map(Some).collect()),
            Layout::Distributed { sources, destinations, .. } => {
                (ranks(sources), ranks(destinations))
            }
        };
        Self { layout, sources, destinations }
    }

    /// This rank's neighbours, in the order of the blocks of a neighbourhood collective.
    pub fn neighbours(&self) -> Neighbours<'_> {
        let grid = matches!(self.layout, Layout::Cartesian(_));
        Neighbours { sources: &self.sources, destinations: &self.destinations, grid }
    }
}

impl<D: Device> Comm<D> {
    /// Its topology, if it has one.
    pub fn topology(&self) -> Option<&Topology> {
        self.0.topology.as_deref()
    }

    /// This rank's neighbours, or an error if it has no topology.
    pub fn neighbours(&self) -> Result<Neighbours<'_>> {
        let topology =
            self.topology().ok_or_else(|| error!(Topology, "the communicator has no topology"))?;
        Ok(topology.neighbours())
    }

    /// The rank that this process gets in a topology of `nodes`. Ranks keep their order, which
    /// keeps the rows of a grid on one host.
    pub fn rank_among(&self, nodes: u32) -> Result<Option<Rank>> {
        self.require_intra().and(self.require_processes())?;
        let size = self.size();
        if nodes > size {
            return Err(error!(
                Arg,
                "the topology has {nodes} nodes, but the communicator only {size} ranks"
            ));
        }
        Ok(Some(self.rank()).filter(|rank| rank.0 < nodes))
    }

    /// A child of the first `nodes` ranks.
    fn laid_out(&self, nodes: u32, layout: Layout) -> Result<Option<Self>> {
        let rank = self.rank_among(nodes)?;
        let group: Group = match nodes == self.size() {
            true => self.group().clone(),
            false => self.group().endpoints().take(nodes as usize).collect(),
        };
        Ok(self.subset(group, rank, rank.map(|rank| Topology::new(layout, rank))))
    }
}
