//! Works out what a constructor makes, as nested strides or as a list of blocks.

use crate::layout::Layout;
use crate::summary::{Grid, Summary};
use crate::{Axis, Constructor, Datatype, Distribution, Error, Order, Slab, normalise};

/// Everything about a type map but its types' order.
pub(crate) struct Shape {
    pub summary: Summary,
    pub layout: Layout,
}

/// Copies of one type on a regular grid, built from the innermost loop outwards.
struct Nest<'a> {
    of: &'a Datatype,
    grid: Grid,
    layout: Layout,
    /// An overflow counts only if no loop is empty.
    overflowed: bool,
    empty: bool,
}

impl<'a> Nest<'a> {
    #[inline(always)]
    fn of(of: &'a Datatype) -> Self {
        let (grid, layout) = (Grid::of(of.summary()), of.layout().clone());
        Self { of, grid, layout, overflowed: false, empty: false }
    }

    #[inline(always)]
    fn repeat(&mut self, count: usize, stride: isize) {
        if count == 0 {
            self.empty = true;
        } else if !self.overflowed && self.grid.repeat(count, stride).is_some() {
            if self.of.size() > 0 {
                self.layout.repeat(count, stride);
            }
        } else {
            self.overflowed = true;
        }
    }

    /// The copies moved by `offset`, with a new lower bound and extent if there are `bounds`.
    #[inline(always)]
    fn finish(mut self, offset: isize, bounds: Option<(isize, isize)>) -> Option<Shape> {
        let mut summary = match self {
            Self { empty: true, .. } => Summary::EMPTY,
            Self { overflowed: true, .. } => return None,
            _ => self.of.summary().on(&self.grid, offset)?,
        };
        if let Some((lb, extent)) = bounds {
            summary = summary.resized(lb, extent)?;
        }
        self.layout.shift(offset);
        if summary.runs <= 1 {
            self.layout = Layout::block(summary.first, summary.size);
        }
        Some(Shape { summary, layout: self.layout })
    }
}

impl Shape {
    #[inline(always)]
    pub fn of(constructor: &Constructor) -> Result<Self, Error> {
        use Constructor::*;
        match *constructor {
            Named(named) => Self::same(Datatype::predefined(named), None),
            F90(kind) => Self::same(&kind.select().ok_or(Error::NoSuchKind(kind))?.into(), None),
            Dup { ref of } => Self::same(of, None),
            Resized { lb, extent, ref of } => Self::same(of, Some((lb, extent))),
            Contiguous { count, ref of } => Self::vector(1, count, 0, of),
            Vector { count, length, stride, ref of } => {
                let stride = if count > 1 && length > 0 { stride } else { 0 };
                stride
                    .checked_mul(of.extent())
                    .and_then(|stride| Self::vector(count, length, stride, of))
            }
            Hvector { count, length, stride, ref of } => Self::vector(count, length, stride, of),
            Indexed { ref blocks, ref of } => Self::ragged(blocks, of.extent(), of),
            Hindexed { ref blocks, ref of } => Self::ragged(blocks, 1, of),
            IndexedBlock { length, ref displacements, ref of } => {
                Self::even(length, displacements, of.extent(), of)
            }
            HindexedBlock { length, ref displacements, ref of } => {
                Self::even(length, displacements, 1, of)
            }
            Struct { ref fields } => Self::list(
                fields.iter().map(|field| (field.length, field.displacement, &field.of)),
                1,
            ),
            Subarray { ref slabs, order, ref of } => return subarray(slabs, order, of),
            Darray { rank, ref axes, order, ref of } => {
                Self::same(&darray(rank, axes, order, of)?, None)
            }
        }
        .ok_or(Error::Overflow)
    }

    fn same(of: &Datatype, bounds: Option<(isize, isize)>) -> Option<Self> {
        Nest::of(of).finish(0, bounds)
    }

    fn vector(count: usize, length: usize, stride: isize, of: &Datatype) -> Option<Self> {
        let mut nest = Nest::of(of);
        nest.repeat(length, of.extent());
        nest.repeat(count, stride);
        nest.finish(0, None)
    }

    fn ragged(blocks: &[(usize, isize)], unit: isize, of: &Datatype) -> Option<Self> {
        Self::list(blocks.iter().map(|&(length, at)| (length, at, of)), unit)
    }

    fn even(length: usize, displacements: &[isize], unit: isize, of: &Datatype) -> Option<Self> {
        Self::list(displacements.iter().map(|&at| (length, at, of)), unit)
    }

    /// Blocks that each have a length, a displacement in multiples of `unit` bytes, and a type.
    #[inline(never)]
    fn list<'a>(
        blocks: impl Iterator<Item = (usize, isize, &'a Datatype)> + Clone,
        unit: isize,
    ) -> Option<Self> {
        let blocks = blocks.filter(|block| block.0 > 0);
        let summary = blocks.clone().try_fold(Summary::EMPTY, |all, (length, at, of)| {
            all.then(&of.summary().repeat(at.checked_mul(unit)?, length, of.extent())?)
        })?;
        summary.bounds().ok()?;
        let layout = match summary.runs {
            0 | 1 => Layout::block(summary.first, summary.size),
            _ => normalise::from_blocks(blocks.map(|(length, at, of)| (length, at * unit, of))),
        };
        Some(Self { summary, layout })
    }
}

/// The dimensions of an array, from the one that varies fastest.
#[inline]
fn innermost_first(count: usize, order: Order) -> Result<impl Iterator<Item = usize>, Error> {
    if count == 0 {
        return Err(Error::Argument("an array needs at least one dimension".into()));
    }
    Ok((0..count).map(move |i| if order == Order::C { count - 1 - i } else { i }))
}

#[inline]
fn scale(count: usize, extent: isize) -> Result<isize, Error> {
    isize::try_from(count).ok().and_then(|count| count.checked_mul(extent)).ok_or(Error::Overflow)
}

#[inline(always)]
fn subarray(slabs: &[Slab], order: Order, of: &Datatype) -> Result<Shape, Error> {
    let (mut offset, mut stride, mut nest) = (0isize, of.extent(), Nest::of(of));
    for dimension in innermost_first(slabs.len(), order)? {
        let Slab { size, subsize, start } = slabs[dimension];
        if subsize > size || start > size - subsize {
            return Err(outside(dimension, slabs[dimension]));
        }
        nest.repeat(subsize, stride);
        let whole = scale(size, stride)?;
        let Some(sum) = offset.checked_add(start as isize * stride) else {
            return Err(Error::Overflow);
        };
        (offset, stride) = (sum, whole);
    }
    nest.finish(offset, Some((0, stride))).ok_or(Error::Overflow)
}

#[cold]
fn outside(dimension: usize, Slab { size, subsize, start }: Slab) -> Error {
    Error::Argument(format!(
        "in dimension {dimension}, {subsize} elements from index {start} do not fit an array of {size}"
    ))
}

#[inline(never)]
fn darray(rank: usize, axes: &[Axis], order: Order, of: &Datatype) -> Result<Datatype, Error> {
    let grid = axes.iter().try_fold(1usize, |grid, axis| grid.checked_mul(axis.processes));
    let grid = grid.ok_or(Error::Overflow)?;
    if rank >= grid {
        return Err(Error::Argument(format!("rank {rank} is not in a grid of {grid} processes")));
    }
    innermost_first(axes.len(), order)?.try_fold(of.clone(), |of, dimension| {
        let Axis { size, distribution, block, processes } = axes[dimension];
        let faster: usize = axes[dimension + 1..].iter().map(|axis| axis.processes).product();
        let block = match distribution {
            Distribution::Block => block.unwrap_or(size.div_ceil(processes).max(1)),
            Distribution::Cyclic => block.unwrap_or(1),
            Distribution::None => size.max(1),
        };
        let period = block.saturating_mul(processes);
        if block == 0 || (distribution == Distribution::Block && period < size) {
            return Err(Error::Argument(format!(
                "in dimension {dimension}, blocks of {block} for {processes} processes do not \
                 cover {size} elements"
            )));
        }
        // Whole blocks, one in each period, and then what the array's end leaves of another.
        let first = block.saturating_mul(rank / faster % processes).min(size);
        let whole = (size - first).checked_sub(block).map_or(0, |rest| rest / period + 1);
        let last = whole.saturating_mul(period).saturating_add(first).min(size);
        let bytes = |elements: usize| scale(elements.min(size), of.extent());
        let blocks = of.hvector(whole, block, bytes(period)?)?;
        Datatype::structure(&[(1, bytes(first)?, &blocks), (size - last, bytes(last)?, &of)])?
            .resized(0, bytes(size)?)
    })
}
