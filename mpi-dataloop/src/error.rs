//! What can go wrong with a datatype.

/// Why a datatype could not be made or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A size, bound or displacement does not fit an `isize`.
    #[error("a size, bound or displacement of the datatype does not fit {} bits", isize::BITS)]
    Overflow,
    /// Constructors are nested deeper than [`MAX_DEPTH`](crate::MAX_DEPTH).
    #[error("datatypes are nested more than {} deep", crate::MAX_DEPTH)]
    TooDeep,
    /// A constructor's arguments contradict the standard or each other.
    #[error("{0}")]
    Argument(String),
    /// No Fortran type has the precision and range asked for.
    #[error("no Fortran type has the precision and range of {0:?}")]
    NoSuchKind(crate::Kind),
    /// The items select bytes that the buffer does not have.
    #[error("the items cover bytes {needed:?} but the buffer holds {len}")]
    OutOfBounds {
        /// From the lowest byte selected to just past the highest, as indices of the buffer.
        needed: std::ops::Range<isize>,
        /// The length of the buffer.
        len: usize,
    },
    /// Packed data is shorter than the items.
    #[error("the items take {needed} bytes packed but there are {len}")]
    Short {
        /// The size of the items.
        needed: usize,
        /// The size of the packed data.
        len: usize,
    },
    /// The bytes are not the serialised form of a datatype.
    #[error("malformed datatype description: {0}")]
    Malformed(&'static str),
}
