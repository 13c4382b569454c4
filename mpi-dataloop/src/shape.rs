//! Works out what a constructor makes, as nested strides or as a list of blocks.

use crate::layout::Layout;
use crate::summary::{Grid, Summary};
use crate::{Axis, Constructor, Datatype, Distribution, Error, Order, Slab, normalise};

/// Where to put what a constructor makes. Both start as those of an empty type.
pub(crate) struct Shape<'a> {
    pub summary: &'a mut Summary,
    pub layout: &'a mut Layout,
}

/// Copies of one type on a regular grid, built from the innermost loop outwards.
struct Nest<'a> {
    of: &'a Datatype,
    grid: Grid,
    shape: Shape<'a>,
    /// An overflow counts only if no loop is empty.
    overflowed: bool,
    empty: bool,
}

impl<'a> Nest<'a> {
    #[inline(always)]
    fn new(shape: Shape<'a>, of: &'a Datatype) -> Self {
        shape.layout.clone_from(of.layout());
        Self { of, grid: Grid::of(of.summary()), shape, overflowed: false, empty: false }
    }

    #[inline(always)]
    fn repeat(&mut self, count: usize, stride: isize) {
        if count == 0 {
            self.empty = true;
        } else if !self.overflowed && self.grid.repeat(count, stride).is_some() {
            if self.of.size() > 0 {
                self.shape.layout.repeat(count, stride);
            }
        } else {
            self.overflowed = true;
        }
    }

    /// The copies moved by `offset`, with a new lower bound and extent if there are `bounds`.
    #[inline(always)]
    fn finish(self, offset: isize, bounds: Option<(isize, isize)>) -> Option<()> {
        let Shape { summary, layout } = self.shape;
        match (self.empty, self.overflowed) {
            (true, _) => {}
            (false, true) => return None,
            (false, false) => *summary = self.of.summary().on(&self.grid, offset)?,
        }
        if let Some((lb, extent)) = bounds {
            summary.resize(lb, extent)?;
        }
        layout.shift(offset);
        if summary.runs <= 1 {
            *layout = Layout::block(summary.first, summary.size);
        }
        Some(())
    }
}

impl Shape<'_> {
    #[inline(always)]
    pub fn fill(self, constructor: &Constructor) -> Result<(), Error> {
        use Constructor::*;
        match *constructor {
            Named(named) => self.same(Datatype::predefined(named), None),
            F90(kind) => self.same(&kind.select().ok_or(Error::NoSuchKind(kind))?.into(), None),
            Dup { ref of } => self.same(of, None),
            Resized { lb, extent, ref of } => self.same(of, Some((lb, extent))),
            Contiguous { count, ref of } => self.vector(1, count, 0, of),
            Vector { count, length, stride, ref of } => {
                let stride = if count > 1 && length > 0 { stride } else { 0 };
                stride
                    .checked_mul(of.extent())
                    .and_then(|stride| self.vector(count, length, stride, of))
            }
            Hvector { count, length, stride, ref of } => self.vector(count, length, stride, of),
            Indexed { ref blocks, ref of } => self.ragged(blocks, of.extent(), of),
            Hindexed { ref blocks, ref of } => self.ragged(blocks, 1, of),
            IndexedBlock { length, ref displacements, ref of } => {
                self.even(length, displacements, of.extent(), of)
            }
            HindexedBlock { length, ref displacements, ref of } => {
                self.even(length, displacements, 1, of)
            }
            Struct { ref fields } => {
                let Self { summary, layout } = self;
                let blocks =
                    fields.iter().map(|field| (field.length, field.displacement, &field.of));
                Shape { summary, layout }.list(blocks, 1).and_then(|()| summary.pad())
            }
            Subarray { ref slabs, order, ref of } => return subarray(self, slabs, order, of),
            Darray { rank, ref axes, order, ref of } => {
                self.same(&darray(rank, axes, order, of)?, None)
            }
        }
        .ok_or(Error::Overflow)
    }

    fn same(self, of: &Datatype, bounds: Option<(isize, isize)>) -> Option<()> {
        Nest::new(self, of).finish(0, bounds)
    }

    fn vector(self, count: usize, length: usize, stride: isize, of: &Datatype) -> Option<()> {
        let mut nest = Nest::new(self, of);
        nest.repeat(length, of.extent());
        nest.repeat(count, stride);
        nest.finish(0, None)
    }

    fn ragged(self, blocks: &[(usize, isize)], unit: isize, of: &Datatype) -> Option<()> {
        self.list(blocks.iter().map(|&(length, at)| (length, at, of)), unit)
    }

    fn even(
        self,
        length: usize,
        displacements: &[isize],
        unit: isize,
        of: &Datatype,
    ) -> Option<()> {
        self.list(displacements.iter().map(|&at| (length, at, of)), unit)
    }

    /// Blocks that each have a length, a displacement in multiples of `unit` bytes, and a type.
    #[inline(never)]
    fn list<'a>(
        self,
        blocks: impl Iterator<Item = (usize, isize, &'a Datatype)> + Clone,
        unit: isize,
    ) -> Option<()> {
        let blocks = blocks.filter(|block| block.0 > 0);
        let summary = blocks.clone().try_fold(Summary::EMPTY, |all, (length, at, of)| {
            all.then(&of.summary().repeat(at.checked_mul(unit)?, length, of.extent())?)
        })?;
        summary.bounds().ok()?;
        *self.layout = match summary.runs {
            0 | 1 => Layout::block(summary.first, summary.size),
            _ => normalise::from_blocks(blocks.map(|(length, at, of)| (length, at * unit, of))),
        };
        *self.summary = summary;
        Some(())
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
fn subarray(shape: Shape<'_>, slabs: &[Slab], order: Order, of: &Datatype) -> Result<(), Error> {
    let (mut offset, mut stride, mut nest) = (0isize, of.extent(), Nest::new(shape, of));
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
