//! A message that has arrived before its receive.

use std::num::NonZeroU32;

use mpi_adi::{Completion, Endpoint, Envelope, Outcome, Pattern, copy};

use crate::operation::{Slot, Token};
use crate::pool::Pooled;

/// Its context, source and tag are its key in the queue, and are not repeated here.
pub struct Arrival {
    pub from: Endpoint,
    pub note: u32,
    pub length: usize,
    pub body: Body,
}

/// The sender's operation, if that waits to hear of the match.
#[derive(Clone, Copy)]
pub struct Waiter(Option<NonZeroU32>);

impl Waiter {
    pub const NONE: Self = Self(None);

    pub fn new(send: Slot) -> Self {
        Self(NonZeroU32::new(send.0))
    }

    #[inline(always)]
    pub fn slot(self) -> Option<Slot> {
        self.0.map(|slot| Slot(slot.get()))
    }
}

pub enum Body {
    Inline([u8; copy::SMALL], Waiter),
    Pooled(Pooled, Waiter),
    /// The data is still with the sender, at `address` unless that is zero.
    Offered {
        send: Token,
        address: usize,
    },
    /// The data is still in the buffer of a send of our own.
    Own(Slot),
}

impl Body {
    /// The sender's operation, unless that is complete.
    pub fn send(&self) -> Option<Slot> {
        match self {
            Self::Inline(_, waiter) | Self::Pooled(_, waiter) => waiter.slot(),
            Self::Offered { send, .. } => Some(send.slot()),
            Self::Own(send) => Some(*send),
        }
    }
}

impl Arrival {
    /// What a probe learns.
    pub fn describe(&self, key: Pattern) -> Completion {
        received(key.envelope(self.note), self.length, usize::MAX)
    }
}

/// The result of receiving a message of `length` bytes into `room` bytes.
#[inline(always)]
pub fn received(envelope: Envelope, length: usize, room: usize) -> Completion {
    Completion { envelope, length, stored: length.min(room), outcome: Outcome::Received }
}
