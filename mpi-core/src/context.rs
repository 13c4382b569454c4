//! Context ids, which are unique without being agreed.

/// The kinds of traffic that a communicator keeps apart, each in a context of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// The program's sends and receives.
    PointToPoint,
    /// Partitioned sends and receives.
    Partitioned,
    /// Collectives. The context after it is theirs too.
    Collective,
    /// Collectives within an intercommunicator's local group, with the context after it.
    LocalCollective = 4,
    /// The making of communicators by all members.
    Setup = 6,
    /// The making of communicators by some members, under the program's tags.
    TaggedSetup,
}

/// The contexts that one communicator takes.
pub(crate) const CHANNELS: u64 = 8;
