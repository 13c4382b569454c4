//! What a finished operation reports.

use std::fmt;

use mpi_adi::{Completion, ContextId, Envelope, Error, Outcome, Rank, Tag, error};

/// Where a message comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// This rank of the communicator, or of its remote group.
    Rank(Rank),
    /// `MPI_ANY_SOURCE`.
    Any,
    /// `MPI_PROC_NULL`: the operation succeeds at once and moves nothing.
    Null,
}

impl From<Rank> for Source {
    #[inline(always)]
    fn from(rank: Rank) -> Self {
        Self::Rank(rank)
    }
}

/// `MPI_Status`. Of a send, only `cancelled` has meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The message's sender.
    pub source: Source,
    /// The message's tag.
    pub tag: Option<Tag>,
    /// The packed bytes that were stored, or that a probed message has.
    pub bytes: usize,
    /// Whether it was cancelled.
    pub cancelled: bool,
}

/// How an operation ended.
pub type Ended = Result<Status, Failure>;

impl Status {
    /// The status of a null or inactive request.
    pub const EMPTY: Self = Self::of_bytes(0);

    /// The status of a receive from `MPI_PROC_NULL`.
    pub const NO_MESSAGE: Self = Self { source: Source::Null, ..Self::EMPTY };

    /// The status of an operation that has a size but no envelope, such as a file access.
    pub const fn of_bytes(bytes: usize) -> Self {
        Self { source: Source::Any, tag: None, bytes, cancelled: false }
    }

    /// The status of a message with this envelope.
    #[inline(always)]
    pub const fn of_message(envelope: &Envelope, bytes: usize) -> Self {
        let (source, tag) = (Source::Rank(envelope.source), Some(envelope.tag));
        Self { source, tag, bytes, cancelled: false }
    }

    /// How a transfer of the device ended.
    #[inline(always)]
    pub fn of_transfer(completion: Completion) -> Ended {
        let Completion { envelope, length, stored, outcome } = completion;
        if completion.is_truncated() && outcome == Outcome::Received {
            return Err(Failure::truncated(
                envelope.context,
                envelope.source,
                envelope.tag,
                length,
                stored,
            ));
        }
        Ok(Self { cancelled: outcome == Outcome::Cancelled, ..Self::of_message(&envelope, stored) })
    }

    /// How many whole values of `T` that is.
    pub const fn count<T>(&self) -> usize {
        match self.bytes.checked_div(size_of::<T>()) {
            Some(count) => count,
            None => 0,
        }
    }
}

/// An error with what is known of the operation that had it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(Box<(Error, Option<ContextId>, Status)>);

impl Failure {
    /// An operation in `context` has completed with an error.
    #[cold]
    pub fn new(error: Error, context: ContextId, status: Status) -> Self {
        Self(Box::new((error, Some(context), status)))
    }

    /// A message of `length` bytes did not fit `room`.
    #[cold]
    #[inline(never)]
    pub(crate) fn truncated(
        context: ContextId,
        source: Rank,
        tag: Tag,
        length: usize,
        room: usize,
    ) -> Self {
        let error = error!(
            Truncate,
            "{length} bytes arrived from rank {source} (tag {tag}) but the buffer holds {room}"
        );
        Self::new(error, context, Status::of_message(&Envelope::new(context, source, tag), room))
    }

    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.0.0
    }

    /// The context of the failed operation, which names its communicator. `None` if the arguments
    /// were refused, so that no operation has completed.
    pub fn context(&self) -> Option<ContextId> {
        self.0.1
    }

    /// How far the operation got.
    pub fn status(&self) -> Status {
        self.0.2
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        Self(Box::new((error, None, Status::EMPTY)))
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(failure: Failure) -> Self {
        failure.0.0
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error().fmt(f)
    }
}

impl std::error::Error for Failure {}
