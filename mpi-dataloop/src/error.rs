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
}
