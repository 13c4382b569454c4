//! Reduces every constructor to nested strides or a list of blocks.

use smallvec::SmallVec;

use crate::summary::Summary;
use crate::{Axis, Constructor, Datatype, Distribution, Error, Field, Order, Predefined, Slab};

/// A type map in terms of older types, with displacements in bytes.
pub(crate) enum Shape<'a> {
    Named(Predefined),
    Nest(Nest<'a>),
    List(List<'a>),
    /// The type map of a type built from simpler constructors.
    Same(Datatype),
}

/// Copies of one type on a regular grid.
pub(crate) struct Nest<'a> {
    pub of: &'a Datatype,
    pub offset: isize,
    /// Counts and strides, innermost first.
    pub steps: SmallVec<[(usize, isize); 4]>,
    /// A new lower bound and extent.
    bounds: Option<(isize, isize)>,
}

/// Blocks anywhere. `unit` is the number of bytes in a displacement of one.
#[derive(Clone, Copy)]
pub(crate) enum List<'a> {
    Ragged { blocks: &'a [(usize, isize)], unit: isize, of: &'a Datatype },
    Even { length: usize, displacements: &'a [isize], unit: isize, of: &'a Datatype },
    Mixed(&'a [Field]),
}

impl<'a> List<'a> {
    /// The length, byte displacement and type of each block that has items.
    /// The displacement is `None` if it overflows.
    pub fn blocks(self) -> impl Iterator<Item = (usize, Option<isize>, &'a Datatype)> + Clone {
        let count = match self {
            Self::Ragged { blocks, .. } => blocks.len(),
            Self::Even { displacements, .. } => displacements.len(),
            Self::Mixed(fields) => fields.len(),
        };
        let block = move |i: usize| match self {
            Self::Ragged { blocks, unit, of } => (blocks[i].0, blocks[i].1.checked_mul(unit), of),
            Self::Even { length, displacements, unit, of } => {
                (length, displacements[i].checked_mul(unit), of)
            }
            Self::Mixed(fields) => (fields[i].length, Some(fields[i].displacement), &fields[i].of),
        };
        (0..count).map(block).filter(|block| block.0 > 0)
    }
}

impl<'a> Shape<'a> {
    #[inline]
    pub fn of(constructor: &'a Constructor) -> Result<Self, Error> {
        use Constructor::*;
        let nest = |of, steps: &[(usize, isize)], bounds| {
            Self::Nest(Nest { of, offset: 0, steps: SmallVec::from_slice(steps), bounds })
        };
        Ok(match *constructor {
            Named(named) => Self::Named(named),
            Dup { ref of } => nest(of, &[], None),
            Resized { lb, extent, ref of } => nest(of, &[], Some((lb, extent))),
            Contiguous { count, ref of } => nest(of, &[(count, of.extent())], None),
            Vector { count, length, stride, ref of } => {
                let stride = if count > 1 && length > 0 { stride } else { 0 };
                let stride = stride.checked_mul(of.extent()).ok_or(Error::Overflow)?;
                nest(of, &[(length, of.extent()), (count, stride)], None)
            }
            Hvector { count, length, stride, ref of } => {
                nest(of, &[(length, of.extent()), (count, stride)], None)
            }
            Indexed { ref blocks, ref of } => {
                Self::List(List::Ragged { blocks, unit: of.extent(), of })
            }
            Hindexed { ref blocks, ref of } => Self::List(List::Ragged { blocks, unit: 1, of }),
            IndexedBlock { length, ref displacements, ref of } => {
                Self::List(List::Even { length, displacements, unit: of.extent(), of })
            }
            HindexedBlock { length, ref displacements, ref of } => {
                Self::List(List::Even { length, displacements, unit: 1, of })
            }
            Struct { ref fields } => Self::List(List::Mixed(fields)),
            Subarray { ref slabs, order, ref of } => Self::Nest(subarray(slabs, order, of)?),
            Darray { rank, ref axes, order, ref of } => Self::Same(darray(rank, axes, order, of)?),
            F90(kind) => Self::Same(kind.select().ok_or(Error::NoSuchKind(kind))?.into()),
        })
    }

    /// `None` on overflow.
    #[inline]
    pub fn summary(&self) -> Option<Summary> {
        match self {
            Self::Named(named) => Some(Summary::of(*named)),
            Self::Same(same) => Some(*same.summary()),
            Self::Nest(nest) => {
                let mut all = Summary::EMPTY;
                if nest.steps.iter().all(|step| step.0 > 0) {
                    all = *nest.of.summary();
                    let mut offset = nest.offset;
                    for &(count, stride) in &nest.steps {
                        all = all.repeat(std::mem::take(&mut offset), count, stride)?;
                    }
                }
                nest.bounds.map_or(Some(all), |(lb, extent)| all.resized(lb, extent))
            }
            Self::List(list) => list.blocks().try_fold(Summary::EMPTY, |all, (length, at, of)| {
                all.then(&of.summary().repeat(at?, length, of.extent())?)
            }),
        }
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

#[inline]
fn subarray<'a>(slabs: &[Slab], order: Order, of: &'a Datatype) -> Result<Nest<'a>, Error> {
    let (mut offset, mut stride, mut steps) = (0isize, of.extent(), SmallVec::new());
    for dimension in innermost_first(slabs.len(), order)? {
        let Slab { size, subsize, start } = slabs[dimension];
        if subsize > size || start > size - subsize {
            return Err(Error::Argument(format!(
                "in dimension {dimension}, {subsize} elements from index {start} do not fit an \
                 array of {size}"
            )));
        }
        steps.push((subsize, stride));
        offset = offset.checked_add(scale(start, stride)?).ok_or(Error::Overflow)?;
        stride = scale(size, stride)?;
    }
    Ok(Nest { of, offset, steps, bounds: Some((0, stride)) })
}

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
