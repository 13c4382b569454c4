//! Grids and tori, numbered in row-major order.

use mpi_adi::{Device, Rank, Result, error};

use super::{Layout, Topology};
use crate::{Comm, Group};

/// One dimension of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// How many ranks lie along it.
    pub len: u32,
    /// Whether it wraps round.
    pub periodic: bool,
}

impl Axis {
    fn place(self, coordinate: i64) -> Option<u32> {
        let wrapped = coordinate.rem_euclid(self.len.into());
        (self.periodic || wrapped == coordinate).then_some(wrapped as u32)
    }
}

/// A grid. With no axes it has one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cartesian {
    axes: Vec<Axis>,
    nodes: u32,
}

impl Cartesian {
    /// A grid with these axes, of which none may be empty.
    pub fn new(axes: Vec<Axis>) -> Result<Self> {
        if let Some(index) = axes.iter().position(|axis| axis.len == 0) {
            return Err(error!(Dims, "dimension {index} is empty"));
        }
        let nodes = axes.iter().try_fold(1u32, |nodes, axis| nodes.checked_mul(axis.len));
        Ok(Self { nodes: nodes.ok_or_else(|| error!(Arg, "the grid has over 2^32 nodes"))?, axes })
    }

    /// Its axes.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// How many nodes it has.
    pub fn nodes(&self) -> u32 {
        self.nodes
    }

    /// Where a rank lies on each axis.
    pub fn coordinates(&self, rank: Rank) -> Result<impl Iterator<Item = u32>> {
        let nodes = self.nodes;
        if rank.0 >= nodes {
            return Err(error!(Rank, "there is no rank {} among {nodes}", rank.0 as i32));
        }
        Ok(self.strides().map(move |(axis, stride)| rank.0 / stride % axis.len))
    }

    /// The rank at these coordinates, one for each axis. They wrap round on periodic axes.
    pub fn rank(&self, coordinates: &[i32]) -> Result<Rank> {
        let (given, wanted) = (coordinates.len(), self.axes.len());
        if given != wanted {
            return Err(error!(Dims, "{given} coordinates do not fit {wanted} dimensions"));
        }
        let steps = self.strides().zip(coordinates).map(|((axis, stride), &coordinate)| {
            let outside = || {
                error!(
                    Arg,
                    "coordinate {coordinate} is outside a dimension of {} that is not periodic",
                    axis.len
                )
            };
            Ok(axis.place(coordinate.into()).ok_or_else(outside)? * stride)
        });
        steps.sum::<Result<u32>>().map(Rank)
    }

    /// The ranks `steps` before and `steps` after `rank` along an axis.
    pub fn shift(&self, rank: Rank, axis: usize, steps: i32) -> Result<[Option<Rank>; 2]> {
        let count = self.axes.len();
        let missing = || error!(Arg, "there is no direction {axis} among {count} dimensions");
        let (axis, stride) = self.strides().nth(axis).ok_or_else(missing)?;
        Ok(around(rank, axis, stride, steps.into()))
    }

    pub(super) fn neighbours(&self, rank: Rank) -> Vec<Option<Rank>> {
        self.strides().flat_map(|(axis, stride)| around(rank, axis, stride, 1)).collect()
    }

    /// Each axis with the difference in rank of one step along it.
    fn strides(&self) -> impl Iterator<Item = (Axis, u32)> {
        self.axes.iter().scan(self.nodes, |stride, &axis| {
            *stride /= axis.len;
            Some((axis, *stride))
        })
    }
}

fn around(rank: Rank, axis: Axis, stride: u32, steps: i64) -> [Option<Rank>; 2] {
    let here = rank.0 / stride % axis.len;
    let at = |place| Rank(rank.0 - here * stride + place * stride);
    [-steps, steps].map(|steps| axis.place(i64::from(here) + steps).map(at))
}

impl<D: Device> Comm<D> {
    /// A communicator for as many ranks as `grid` has nodes. Collective.
    pub fn with_grid(&self, grid: Cartesian) -> Result<Option<Self>> {
        self.laid_out(grid.nodes, Layout::Cartesian(grid))
    }

    /// Its grid, or an error if it has none.
    pub fn grid(&self) -> Result<&Cartesian> {
        match self.topology().map(|topology| &topology.layout) {
            Some(Layout::Cartesian(grid)) => Ok(grid),
            _ => Err(error!(Topology, "the communicator has no Cartesian topology")),
        }
    }

    /// The slice of its grid through this rank, along the axes that `keep` picks. Collective.
    pub fn slice(&self, keep: impl Fn(usize) -> bool) -> Result<Self> {
        let kept = self.grid()?.strides().enumerate().filter(|&(index, _)| keep(index));
        let kept: Vec<(Axis, u32)> = kept.map(|(_, kept)| kept).collect();
        let slice = Cartesian::new(kept.iter().map(|&(axis, _)| axis).collect())?;
        // Carries a rank's place on the kept axes from one numbering to the other.
        let convert = |rank: u32, inwards: bool| -> u32 {
            let strides =
                kept.iter().zip(slice.strides()).map(
                    |(&(axis, outer), (_, inner))| match inwards {
                        true => rank / outer % axis.len * inner,
                        false => rank / inner % axis.len * outer,
                    },
                );
            strides.sum()
        };
        let rank = Rank(convert(self.rank().0, true));
        let origin = self.rank().0 - convert(rank.0, false);
        let group: Group = (0..slice.nodes)
            .map(|node| self.endpoint(Rank(origin + convert(node, false))))
            .collect();
        let topology = Topology::new(Layout::Cartesian(slice), rank);
        Ok(self.subset(group, Some(rank), Some(topology)).expect("every rank is in a slice"))
    }
}
