//! The blocks of data that one side of a collective has, one for each peer.

use mpi_adi::{Buffer, KeptBuffer};
use mpi_dataloop::Datatype;

use crate::memory::Run;

/// Describes a sequence of buffers. Like a [`Buffer`], it owns none of their memory.
#[derive(Clone)]
pub struct Blocks {
    first: KeptBuffer,
    rest: Rest,
}

#[derive(Clone)]
enum Rest {
    /// Each is the first, moved on by this many bytes.
    Strided(isize),
    Listed(Box<[KeptBuffer]>),
}

impl Blocks {
    /// Blocks of `count` items each, one after another from `base`.
    #[inline(always)]
    pub fn even(base: *const u8, count: usize, datatype: &Datatype) -> Self {
        let stride = (count as isize).wrapping_mul(datatype.extent());
        Self { first: Buffer::new(base, count, datatype).keep(), rest: Rest::Strided(stride) }
    }

    /// Blocks of `len` bytes each, one after another from `base`.
    #[inline(always)]
    pub fn bytes(base: *const u8, len: usize) -> Self {
        Self { first: Buffer::bytes(base, len).keep(), rest: Rest::Strided(len as isize) }
    }

    /// A buffer of its own for each of `peers`.
    #[inline(always)]
    pub fn listed<'a, E>(
        peers: usize,
        mut block: impl FnMut(usize) -> Result<Buffer<'a>, E>,
    ) -> Result<Self, E> {
        let mut list = Vec::with_capacity(peers);
        for peer in 0..peers {
            list.push(block(peer)?.keep());
        }
        Ok(Self::of_list(list.into()))
    }

    #[inline(always)]
    fn of_list(list: Box<[KeptBuffer]>) -> Self {
        Self { first: list.first().cloned().unwrap_or_default(), rest: Rest::Listed(list) }
    }

    /// The block for peer `index`.
    ///
    /// # Panics
    /// If the blocks were listed, and the list is shorter.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Buffer<'_> {
        match &self.rest {
            Rest::Listed(list) => list[index].get(),
            Rest::Strided(stride) => {
                let (first, shift) = (self.first.get(), stride.wrapping_mul(index as isize));
                match first.contiguous() {
                    Some(start) => Buffer::bytes(start.wrapping_offset(shift), first.len()),
                    None => {
                        let (base, count, datatype) = first.typed();
                        Buffer::new(base.wrapping_offset(shift), count, datatype)
                    }
                }
            }
        }
    }

    /// The first block, which is the only one where a call takes a single buffer.
    #[inline(always)]
    pub fn first(&self) -> Buffer<'_> {
        self.first.get()
    }

    /// The first block, if it is one run of bytes.
    #[inline(always)]
    pub(crate) fn run(&self) -> Option<Run> {
        Run::of(self.first())
    }

    /// Whether the blocks are all alike, and each starts where the last would end if it were a run.
    #[inline(always)]
    pub(crate) fn is_dense(&self) -> bool {
        matches!(self.rest, Rest::Strided(stride) if stride == self.first().len() as isize)
    }

    /// Where the first `count` blocks start, if together they are one run of bytes.
    pub(crate) fn contiguous(&self, count: usize) -> Option<*mut u8> {
        let start = self.first().contiguous()?;
        let mut next = start;
        let adjacent = match &self.rest {
            Rest::Strided(_) => self.is_dense(),
            Rest::Listed(list) => list[..count].iter().map(KeptBuffer::get).all(|block| {
                let here = next;
                next = next.wrapping_add(block.len());
                block.is_empty() || block.contiguous() == Some(here)
            }),
        };
        adjacent.then_some(start)
    }

    /// Where each of the first `count` blocks would start if all were packed together.
    pub(crate) fn edges(&self, count: usize) -> Edges {
        match &self.rest {
            Rest::Strided(_) => Edges::even(self.first().len(), count),
            Rest::Listed(list) => Edges::of(list[..count].iter().map(|block| block.get().len())),
        }
    }
}

/// No data.
impl Default for Blocks {
    #[inline(always)]
    fn default() -> Self {
        Buffer::EMPTY.into()
    }
}

/// The same buffer for every peer.
impl From<Buffer<'_>> for Blocks {
    #[inline(always)]
    fn from(buffer: Buffer<'_>) -> Self {
        Self { first: buffer.keep(), rest: Rest::Strided(0) }
    }
}

/// A buffer of its own for each peer.
impl<'a> FromIterator<Buffer<'a>> for Blocks {
    fn from_iter<I: IntoIterator<Item = Buffer<'a>>>(buffers: I) -> Self {
        Self::of_list(buffers.into_iter().map(|buffer| buffer.keep()).collect())
    }
}

/// Cuts a run of bytes into consecutive pieces.
#[derive(Clone)]
pub(crate) enum Edges {
    Even { piece: usize, total: usize },
    Listed(Box<[usize]>),
}

impl Edges {
    #[inline(always)]
    pub fn even(piece: usize, count: usize) -> Self {
        Self::Even { piece, total: piece * count }
    }

    pub fn of(lengths: impl Iterator<Item = usize>) -> Self {
        let mut end = 0;
        Self::Listed([0].into_iter().chain(lengths).map(|len| (end += len, end).1).collect())
    }

    /// `total` bytes as `count` pieces of whole units. The last pieces may be short or empty.
    pub fn sharing(total: usize, unit: usize, count: usize) -> Self {
        Self::Even { piece: (total / unit).div_ceil(count) * unit, total }
    }

    /// Where piece `index` starts.
    #[inline(always)]
    pub fn at(&self, index: usize) -> usize {
        match self {
            Self::Even { piece, total } => (piece * index).min(*total),
            Self::Listed(edges) => edges[index],
        }
    }

    /// The bytes of a range of pieces.
    #[inline(always)]
    pub fn span(&self, pieces: std::ops::Range<usize>) -> std::ops::Range<usize> {
        self.at(pieces.start)..self.at(pieces.end)
    }

    /// The bytes of one piece.
    #[inline(always)]
    pub fn piece(&self, index: usize) -> std::ops::Range<usize> {
        self.span(index..index + 1)
    }
}
