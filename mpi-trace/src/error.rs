//! Why a trace cannot be written or read.

use std::io;

/// Why a trace cannot be written or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file does not begin as a trace does.
    #[error("it is not a Ferry trace")]
    NoTrace,
    /// The file has a format version that came after this library.
    #[error("it has format version {0}, and this Ferry reads up to {most}", most = crate::VERSION)]
    Newer(u32),
    /// The file, or a rank's ring, holds something that no writer puts there.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// An event or a block is beyond its limit.
    #[error("a record is longer than {0} bytes")]
    TooLong(usize),
    /// The system refused something.
    #[error(transparent)]
    Io(#[from] io::Error),
}
