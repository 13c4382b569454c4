//! Virtual topologies.

use core::ffi::c_int;
use std::iter;

use mpi_adi::{Error, ErrorClass, Rank, Result, error};
use mpi_core::{Axis, Cartesian, Edge, Graph, Info, Layout, Link, balance_dims};

use super::comms::hinted;
use super::groups::ranks;
use crate::abi;
use crate::edge::{self, Argument};
use crate::state::{Comm, CommObject};

pub fn dimensions(ndims: c_int) -> Result<usize> {
    usize::try_from(ndims).map_err(|_| error!(Dims, "{ndims} is negative"))
}

pub fn neighbour_number(rank: Option<Rank>) -> Result<c_int> {
    Ok(rank.map_or(abi::MPI_PROC_NULL, |rank| rank.0 as c_int))
}

/// Numbers that must not be negative.
fn naturals(numbers: &[c_int], class: ErrorClass) -> Result<Vec<u32>> {
    let natural = |&number| {
        u32::try_from(number).map_err(|_| Error::new(class, format_args!("{number} is negative")))
    };
    numbers.iter().map(natural).collect()
}

/// Stores as many values as there is room for.
fn fill(room: &mut [c_int], values: impl IntoIterator<Item = u32>) {
    room.iter_mut().zip(values).for_each(|(slot, value)| *slot = value as c_int);
}

/// An array whose length follows from other arguments.
fn array<'a>(pointer: *const c_int, len: usize, name: &'static str) -> Result<&'a [c_int]> {
    // SAFETY: each caller passes the length that MPI gives the array.
    unsafe { edge::slice(pointer, len) }.argument(name)
}

pub fn topo_test(comm: &CommObject) -> Result<c_int> {
    Ok(comm.topology().map_or(abi::MPI_UNDEFINED, |topology| match topology.layout {
        Layout::Cartesian(_) => abi::MPI_CART,
        Layout::Graph(_) => abi::MPI_GRAPH,
        Layout::Distributed { .. } => abi::MPI_DIST_GRAPH,
    }))
}

pub fn dims_create(nnodes: usize, dims: &mut [c_int]) -> Result<()> {
    let mut lengths = naturals(dims, ErrorClass::Dims).argument("dims")?;
    balance_dims(nnodes as u32, &mut lengths)?;
    fill(dims, lengths);
    Ok(())
}

fn grid(dims: &[c_int], periods: &[c_int]) -> Result<Cartesian> {
    let lengths = naturals(dims, ErrorClass::Dims).argument("dims")?;
    Cartesian::new(
        iter::zip(lengths, periods)
            .map(|(len, &period)| Axis { len, periodic: period != 0 })
            .collect(),
    )
}

pub fn cart_create(
    comm: &CommObject,
    dims: &[c_int],
    periods: &[c_int],
    _reorder: bool,
) -> Result<Option<Comm>> {
    comm.with_grid(grid(dims, periods)?)
}

pub fn cart_map(comm: &CommObject, dims: &[c_int], periods: &[c_int]) -> Result<Option<Rank>> {
    comm.rank_among(grid(dims, periods)?.nodes())
}

pub fn cart_sub(comm: &CommObject, remain_dims: *const c_int) -> Result<Comm> {
    let remains = array(remain_dims, cartdim_get(comm)?, "remain_dims")?;
    comm.slice(|axis| remains[axis] != 0)
}

pub fn cartdim_get(comm: &CommObject) -> Result<usize> {
    Ok(comm.grid()?.axes().len())
}

pub fn cart_get(
    comm: &CommObject,
    dims: &mut [c_int],
    periods: &mut [c_int],
    coords: &mut [c_int],
) -> Result<()> {
    cart_coords(comm, comm.rank(), coords)?;
    let axes = comm.grid()?.axes();
    fill(dims, axes.iter().map(|axis| axis.len));
    fill(periods, axes.iter().map(|axis| axis.periodic.into()));
    Ok(())
}

pub fn cart_rank(comm: &CommObject, coords: *const c_int) -> Result<Rank> {
    comm.grid()?.rank(array(coords, cartdim_get(comm)?, "coords")?)
}

pub fn cart_coords(comm: &CommObject, rank: Rank, coords: &mut [c_int]) -> Result<()> {
    let (room, ndims) = (coords.len(), cartdim_get(comm)?);
    if room < ndims {
        return Err(error!(Arg, "maxdims is {room}, but the grid has {ndims} dimensions"));
    }
    fill(coords, comm.grid()?.coordinates(rank)?);
    Ok(())
}

pub fn cart_shift(
    comm: &CommObject,
    direction: usize,
    disp: c_int,
) -> Result<(Option<Rank>, Option<Rank>)> {
    comm.grid()?.shift(comm.rank(), direction, disp).map(Into::into)
}

fn graph(index: &[c_int], edges: *const c_int) -> Result<Graph> {
    let ends = naturals(index, ErrorClass::Arg).argument("index")?;
    let edges = array(edges, ends.last().map_or(0, |&end| end as usize), "edges")?;
    Graph::new(ends, ranks(edges).collect())
}

pub fn graph_create(
    comm: &CommObject,
    index: &[c_int],
    edges: *const c_int,
    _reorder: bool,
) -> Result<Option<Comm>> {
    comm.with_graph(graph(index, edges)?)
}

pub fn graph_map(comm: &CommObject, index: &[c_int], _edges: *const c_int) -> Result<Option<Rank>> {
    comm.rank_among(index.len() as u32)
}

pub fn graphdims_get(comm: &CommObject) -> Result<(usize, usize)> {
    comm.graph().map(|graph| (graph.ends().len(), graph.edges().len()))
}

pub fn graph_get(comm: &CommObject, index: &mut [c_int], edges: &mut [c_int]) -> Result<()> {
    let graph = comm.graph()?;
    fill(index, graph.ends().iter().copied());
    fill(edges, graph.edges().iter().map(|rank| rank.0));
    Ok(())
}

fn edges_of(comm: &Comm, rank: Rank) -> Result<&[Rank]> {
    let graph = comm.graph()?;
    comm.group().check(rank).map(|()| graph.edges_of(rank))
}

pub fn graph_neighbors_count(comm: &CommObject, rank: Rank) -> Result<usize> {
    edges_of(comm, rank).map(<[_]>::len)
}

pub fn graph_neighbors(comm: &CommObject, rank: Rank, neighbors: &mut [c_int]) -> Result<()> {
    edges_of(comm, rank).map(|edges| fill(neighbors, edges.iter().map(|rank| rank.0)))
}

fn is_unweighted(weights: *const c_int) -> bool {
    weights == abi::MPI_UNWEIGHTED
}

/// The ranks with their weights, which are 1 in an unweighted graph.
fn links(numbers: &[c_int], weights: *const c_int, name: &'static str) -> Result<Vec<Link>> {
    let weights = if is_unweighted(weights) {
        vec![1; numbers.len()]
    } else if weights == abi::MPI_WEIGHTS_EMPTY && !numbers.is_empty() {
        return Err(error!(Arg, "MPI_WEIGHTS_EMPTY is only for a rank without edges"))
            .argument(name);
    } else {
        naturals(array(weights, numbers.len(), name)?, ErrorClass::Arg).argument(name)?
    };
    Ok(ranks(numbers).zip(weights).map(|(rank, weight)| Link { rank, weight }).collect())
}

pub fn dist_graph_create_adjacent(
    comm: &CommObject,
    sources: &[c_int],
    sourceweights: *const c_int,
    destinations: &[c_int],
    destweights: *const c_int,
    info: Info,
    _reorder: bool,
) -> Result<Comm> {
    let weighted = !is_unweighted(sourceweights) || !is_unweighted(destweights);
    let sources = links(sources, sourceweights, "sourceweights")?;
    let destinations = links(destinations, destweights, "destweights")?;
    Ok(hinted(comm.with_links(sources, destinations, weighted)?, &info))
}

pub fn dist_graph_create(
    comm: &CommObject,
    sources: &[c_int],
    degrees: &[c_int],
    destinations: *const c_int,
    weights: *const c_int,
    info: Info,
    _reorder: bool,
) -> Result<Comm> {
    let degrees = naturals(degrees, ErrorClass::Arg).argument("degrees")?;
    let count = degrees.iter().map(|&degree| degree as usize).sum();
    let ends = links(array(destinations, count, "destinations")?, weights, "weights")?;
    let starts = ranks(sources)
        .zip(degrees)
        .flat_map(|(rank, degree)| iter::repeat_n(rank, degree as usize));
    let edge = |(source, Link { rank, weight })| Edge { source, destination: rank, weight };
    let edges: Vec<Edge> = starts.zip(ends).map(edge).collect();
    Ok(hinted(comm.with_edges(&edges, !is_unweighted(weights))?, &info))
}

fn distributed(comm: &Comm) -> Result<(&[Link], &[Link], bool)> {
    match comm.topology().map(|topology| &topology.layout) {
        Some(Layout::Distributed { sources, destinations, weighted }) => {
            Ok((sources, destinations, *weighted))
        }
        _ => Err(error!(Topology, "the communicator has no distributed graph topology")),
    }
}

pub fn dist_graph_neighbors_count(comm: &CommObject) -> Result<(usize, usize, bool)> {
    distributed(comm)
        .map(|(sources, destinations, weighted)| (sources.len(), destinations.len(), weighted))
}

pub fn dist_graph_neighbors(
    comm: &CommObject,
    sources: &mut [c_int],
    sourceweights: *mut c_int,
    destinations: &mut [c_int],
    destweights: *mut c_int,
) -> Result<()> {
    let (incoming, outgoing, weighted) = distributed(comm)?;
    let sides = [
        (incoming, sources, sourceweights, "sourceweights"),
        (outgoing, destinations, destweights, "destweights"),
    ];
    for (links, room, weights, name) in sides {
        fill(room, links.iter().map(|link| link.rank.0));
        if weighted && !is_unweighted(weights) && weights != abi::MPI_WEIGHTS_EMPTY {
            // SAFETY: MPI gives the weights as much room as the ranks.
            let room =
                unsafe { edge::slice_mut(weights, room.len().min(links.len())) }.argument(name)?;
            fill(room, links.iter().map(|link| link.weight));
        }
    }
    Ok(())
}
