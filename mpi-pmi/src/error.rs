//! What can go wrong between a rank and its launcher.

use std::io;

/// The result of a PMI operation.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed PMI operation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The process belongs to a job that it has no way to join.
    #[error("cannot join the job: {0}")]
    CannotJoin(String),
    /// The launcher has gone.
    #[error("lost the connection to the launcher: {0}")]
    Lost(#[source] io::Error),
    /// The other side sent something that is not PMI-1.
    #[error("PMI protocol error: {0}")]
    Protocol(String),
    /// The launcher understood a request and did not grant it.
    #[error("{0}")]
    Refused(String),
    /// A key does not fit the launcher's limit.
    #[error("the key {key:?} is longer than the launcher's limit of {limit} bytes")]
    KeyTooLong {
        /// The key.
        key: String,
        /// The launcher's limit.
        limit: usize,
    },
    /// The operating system refused something.
    #[error("cannot {action}: {source}")]
    System {
        /// What was attempted.
        action: String,
        /// Why it failed.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn system(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::System { action: action.into(), source }
    }
}
