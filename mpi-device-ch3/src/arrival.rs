//! A message that has arrived before its receive.

use std::num::NonZeroU32;

use mpi_adi::{Buffer, Completion, Endpoint, Envelope, Outcome, Pattern, copy};

use crate::operation::{Slot, Token};
use crate::pool::{Pool, Pooled};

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
    /// A copy of `data`.
    ///
    /// # Safety
    /// `data` must be readable.
    #[inline(always)]
    pub unsafe fn copied(data: Buffer<'_>, waiter: Waiter, pool: &mut Pool) -> Self {
        if data.len() <= copy::SMALL {
            let mut bytes = [0; copy::SMALL];
            // SAFETY: the caller's promise.
            unsafe { data.copy_to(Buffer::of_mut(&mut bytes)) };
            return Self::Inline(bytes, waiter);
        }
        let mut bytes = pool.take(data.len());
        // SAFETY: the caller's promise.
        unsafe { bytes.append(data) };
        Self::Pooled(bytes, waiter)
    }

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
    #[inline(always)]
    pub fn envelope(&self, key: Pattern) -> Envelope {
        let (source, tag) = (key.selector() as u32, (key.selector() >> 32) as u32);
        Envelope {
            context: key.context(),
            source: mpi_adi::Rank(source),
            tag: mpi_adi::Tag(tag),
            note: self.note,
        }
    }

    /// What a probe learns.
    pub fn describe(&self, key: Pattern) -> Completion {
        received(self.envelope(key), self.length, usize::MAX)
    }
}

/// The result of receiving a message of `length` bytes into `room` bytes.
#[inline(always)]
pub fn received(envelope: Envelope, length: usize, room: usize) -> Completion {
    Completion { envelope, length, stored: length.min(room), outcome: Outcome::Received }
}
