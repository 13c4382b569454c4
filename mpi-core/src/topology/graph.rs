//! Graph topologies, whole and distributed.

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Device, Rank, Result, error};

use super::Layout;
use crate::Comm;

/// A graph in compressed rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    ends: Vec<u32>,
    edges: Vec<Rank>,
}

/// One end of an edge of a distributed graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    /// The rank at the other end.
    pub rank: Rank,
    /// The edge's weight.
    pub weight: u32,
}

/// An edge of a distributed graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// Where it starts.
    pub source: Rank,
    /// Where it ends.
    pub destination: Rank,
    /// Its weight.
    pub weight: u32,
}

/// Tells one end of an edge about the other.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Notice {
    to: Rank,
    is_source: u32,
    link: Link,
}

impl Graph {
    /// Node `n` leads to the `edges` from `ends[n - 1]` up to `ends[n]`.
    pub fn new(ends: Vec<u32>, edges: Vec<Rank>) -> Result<Self> {
        if !ends.is_sorted() || ends.last().map_or(0, |&end| end as usize) != edges.len() {
            return Err(error!(Arg, "the index must rise to the number of edges"));
        }
        let nodes = ends.len();
        if let Some(&stray) = edges.iter().find(|edge| edge.index() >= nodes) {
            return Err(error!(Arg, "an edge leads to node {} of {nodes}", stray.0 as i32));
        }
        Ok(Self { ends, edges })
    }

    /// Where each node's edges end.
    pub fn ends(&self) -> &[u32] {
        &self.ends
    }

    /// The edges of all nodes.
    pub fn edges(&self) -> &[Rank] {
        &self.edges
    }

    /// The edges of one node, which must exist.
    pub fn edges_of(&self, node: Rank) -> &[Rank] {
        let start = node.index().checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.edges[start as usize..self.ends[node.index()] as usize]
    }
}

impl<D: Device> Comm<D> {
    /// A communicator for as many ranks as `graph` has nodes. Collective.
    pub fn with_graph(&self, graph: Graph) -> Result<Option<Self>> {
        self.laid_out(graph.ends.len() as u32, Layout::Graph(graph))
    }

    /// Its graph, or an error if it has none.
    pub fn graph(&self) -> Result<&Graph> {
        match self.topology().map(|topology| &topology.layout) {
            Some(Layout::Graph(graph)) => Ok(graph),
            _ => Err(error!(Topology, "the communicator has no graph topology")),
        }
    }

    /// A communicator with a distributed graph of which each rank gives its own edges. Collective.
    pub fn with_links(
        &self,
        sources: Vec<Link>,
        destinations: Vec<Link>,
        weighted: bool,
    ) -> Result<Self> {
        sources.iter().chain(&destinations).try_for_each(|link| self.group().check(link.rank))?;
        let comm =
            self.laid_out(self.size(), Layout::Distributed { sources, destinations, weighted })?;
        Ok(comm.expect("every rank is a node"))
    }

    /// A communicator with a distributed graph of which any rank gives any edges. Collective.
    /// Each rank finds its neighbours in rank order.
    pub fn with_edges(&self, edges: &[Edge], weighted: bool) -> Result<Self> {
        self.require_intra().and(self.require_processes())?;
        let mut notices = Vec::with_capacity(2 * edges.len());
        for &Edge { source, destination, weight } in edges {
            for (to, rank, is_source) in [(destination, source, 1), (source, destination, 0)] {
                self.group().check(to)?;
                notices.push(Notice { to, is_source, link: Link { rank, weight } });
            }
        }
        let mut notices =
            self.setup().route(self.group(), self.rank(), notices, |notice| notice.to);
        notices.sort_by_key(|notice| notice.link.rank);
        let links = |is_source| {
            notices
                .iter()
                .filter(|notice| notice.is_source == is_source)
                .map(|notice| notice.link)
                .collect()
        };
        self.with_links(links(1), links(0), weighted)
    }
}
