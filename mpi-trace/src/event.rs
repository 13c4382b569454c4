//! What a rank logs.
//!
//! These types are the stored format, in postcard's encoding. Add variants at the end of an enum,
//! with a new [`VERSION`](crate::VERSION), and change nothing else.

use serde::{Deserialize, Serialize};

/// One record of a rank's log. A `lapse` is the nanoseconds since the last one, or since the zero of
/// the host's clock. What has no lapse belongs to the innermost call of the current thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event<'a> {
    /// A call begins.
    Enter {
        /// See [`Event`].
        lapse: u64,
        /// A number that [`Event::Name`] has defined.
        name: u16,
    },
    /// The innermost call ends.
    Leave {
        /// See [`Event`].
        lapse: u64,
    },
    /// The call starts a message.
    Send(Send),
    /// The call completes a receive.
    Receive(Receive),
    /// The call reads or writes another rank's window.
    Access {
        /// The window's owner, as a rank of the job.
        target: u32,
        /// Whether the data comes from the target.
        fetches: bool,
        /// How much data moves.
        bytes: u64,
    },
    /// The call is a blocking collective of the communicator in this slot.
    Meet(u8),
    /// The call handles this much data, other than in a message that the log follows.
    Bytes(u64),
    /// The program marks this call with a number.
    Mark(i32),
    /// The call has done nothing but return an error.
    Failed,
    /// The events that follow are this thread's. A log begins with thread 0.
    Thread(u32),
    /// Defines the number of a call.
    Name {
        /// What [`Event::Enter`] says for it.
        number: u16,
        /// What kind of call it is.
        family: Family,
        /// Its name.
        text: &'a str,
    },
    /// Puts a communicator in a slot, in the place of any other.
    Communicator(#[serde(borrow)] Communicator<'a>),
    /// The rank has waited this many nanoseconds for room in its ring.
    Delayed(u64),
}

/// The kinds of call that a profile tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    /// Sends, receives, and the completion of requests.
    Messages,
    /// Collective communication.
    Collective,
    /// Windows and their accesses.
    OneSided,
    /// MPI-IO.
    File,
    /// Starting, ending, and making objects.
    Other,
}

/// A message at its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Send {
    /// The slot of its communicator.
    pub slot: u8,
    /// The receiver, as a rank of the job.
    pub to: u32,
    /// Its tag.
    pub tag: u32,
    /// Its length.
    pub bytes: u64,
}

/// A message at its receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receive {
    /// The context of its communicator, which may have been freed.
    pub context: u64,
    /// The sender's rank in the communicator.
    pub source: u32,
    /// Its tag.
    pub tag: u32,
    /// Its length.
    pub bytes: u64,
    /// How many receives the process had posted before this one.
    pub order: u64,
    /// The nanoseconds from the posting of the receive to the last lapse.
    pub age: u64,
}

/// What a log says of a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Communicator<'a> {
    /// How other events name it.
    pub slot: u8,
    /// The same on all members, and on no other communicator of any of them.
    pub context: u64,
    /// This process's rank in its own group.
    pub rank: u32,
    /// The lowest rank of the job that is a member.
    pub leader: u32,
    /// How many members it has, in both groups.
    pub members: u32,
    /// What the program calls it.
    pub name: &'a str,
}
