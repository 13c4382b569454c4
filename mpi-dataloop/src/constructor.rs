//! The ways to make a datatype from others.

use smallvec::SmallVec;

use crate::{Datatype, Predefined};

/// How the elements of an array lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last index varies fastest.
    C,
    /// The first index varies fastest.
    Fortran,
}

/// One dimension of a subarray.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slab {
    /// Elements of the whole array.
    pub size: usize,
    /// Elements selected.
    pub subsize: usize,
    /// The first one selected.
    pub start: usize,
}

/// One block of a structure.
#[derive(Clone, Debug)]
pub struct Field {
    /// Items in the block.
    pub length: usize,
    /// Where it starts, in bytes.
    pub displacement: isize,
    /// The type of the items.
    pub of: Datatype,
}

/// A constructor with its arguments. `of` is the old type; blocks are `(length, displacement)`.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Constructor {
    /// A predefined datatype.
    Named(Predefined),
    /// The same type map.
    Dup { of: Datatype },
    /// `count` items, one extent apart.
    Contiguous { count: usize, of: Datatype },
    /// `count` blocks of `length` items, `stride` extents apart.
    Vector { count: usize, length: usize, stride: isize, of: Datatype },
    /// `count` blocks of `length` items, `stride` bytes apart.
    Hvector { count: usize, length: usize, stride: isize, of: Datatype },
    /// Blocks displaced in extents.
    Indexed { blocks: Box<[(usize, isize)]>, of: Datatype },
    /// Blocks displaced in bytes.
    Hindexed { blocks: Box<[(usize, isize)]>, of: Datatype },
    /// Blocks of `length` items, displaced in extents.
    IndexedBlock { length: usize, displacements: Box<[isize]>, of: Datatype },
    /// Blocks of `length` items, displaced in bytes.
    HindexedBlock { length: usize, displacements: Box<[isize]>, of: Datatype },
    /// Blocks that each have a type of their own.
    Struct { fields: Box<[Field]> },
    /// A box inside an array, with the bounds of the whole array.
    Subarray { slabs: SmallVec<[Slab; 4]>, order: Order, of: Datatype },
    /// The same data with new bounds.
    Resized { lb: isize, extent: isize, of: Datatype },
}
