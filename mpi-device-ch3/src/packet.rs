//! What the frames between two devices mean.

use mpi_adi::{ContextId, Envelope, Grant, Header, Pattern, Rank, Service, Tag};

use crate::operation::{Slot, Token};

/// The kind of the commonest packet, which fast paths test for without decoding.
pub const EAGER: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    /// A whole message.
    Eager(Envelope),
    /// A whole message, whose sender waits to hear that it is [`Matched`](Self::Matched).
    Synchronous(Envelope, Slot),
    /// The start of a message of this length. The rest follows at once in [`More`](Self::More).
    First(Envelope, u32),
    More,
    /// A message whose data stays with its sender for now. The payload is an [`Offer`].
    Offer(Envelope),
    /// Asks for the first `len` bytes of an offer.
    Accept {
        send: Token,
        receive: Token,
        len: u64,
    },
    /// Asks for all of an offer to be written straight into the receiver's memory.
    Granted {
        send: Token,
        grant: Grant,
    },
    /// The next part of an accepted offer.
    Data {
        receive: Token,
    },
    /// The receiver needs nothing more of an offer.
    Finished {
        send: Token,
    },
    Matched {
        send: Slot,
    },
    /// Asks to take back an offer or a synchronous message.
    Retract {
        send: Slot,
    },
    Retracted {
        send: Slot,
    },
    /// Returns credit.
    Credit(u64),
    Active(Envelope, Service),
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Offer {
    pub send: Token,
    pub length: u64,
    /// Where the sender has the bytes in one run, or zero.
    pub address: u64,
}

#[inline(always)]
pub fn envelope_of(header: &Header) -> Envelope {
    let [context, selector, note] = header.words;
    let (source, tag) = (Rank(selector as u32), Tag((selector >> 32) as u32));
    Envelope { context: ContextId(context), source, tag, note: note as u32 }
}

impl Packet {
    #[inline(always)]
    pub fn encode(self) -> Header {
        let addressed = |envelope: Envelope, extra: u32| {
            let selector = Pattern::exactly(&envelope).selector();
            [envelope.context.0, selector, u64::from(envelope.note) | u64::from(extra) << 32]
        };
        let (kind, words) = match self {
            Self::Eager(envelope) => (EAGER, addressed(envelope, 0)),
            Self::Synchronous(envelope, send) => (1, addressed(envelope, send.0)),
            Self::First(envelope, length) => (2, addressed(envelope, length)),
            Self::More => (3, [0; 3]),
            Self::Offer(envelope) => (4, addressed(envelope, 0)),
            Self::Accept { send, receive, len } => (5, [send.0, receive.0, len]),
            Self::Data { receive } => (6, [receive.0, 0, 0]),
            Self::Finished { send } => (7, [send.0, 0, 0]),
            Self::Matched { send } => (8, [send.0.into(), 0, 0]),
            Self::Retract { send } => (9, [send.0.into(), 0, 0]),
            Self::Retracted { send } => (10, [send.0.into(), 0, 0]),
            Self::Credit(bytes) => (11, [bytes, 0, 0]),
            Self::Active(envelope, service) => (12, addressed(envelope, service.0.into())),
            Self::Granted { send, grant: Grant([a, b]) } => (32, [send.0, a, b]),
        };
        Header { kind, words }
    }

    #[inline(always)]
    pub fn decode(header: Header) -> Option<Self> {
        let (envelope, [first, second, third]) = (envelope_of(&header), header.words);
        let extra = (third >> 32) as u32;
        Some(match header.kind {
            EAGER => Self::Eager(envelope),
            1 => Self::Synchronous(envelope, Slot(extra)),
            2 => Self::First(envelope, extra),
            3 => Self::More,
            4 => Self::Offer(envelope),
            5 => Self::Accept { send: Token(first), receive: Token(second), len: third },
            6 => Self::Data { receive: Token(first) },
            7 => Self::Finished { send: Token(first) },
            8 => Self::Matched { send: Slot(first as u32) },
            9 => Self::Retract { send: Slot(first as u32) },
            10 => Self::Retracted { send: Slot(first as u32) },
            11 => Self::Credit(first),
            12 => Self::Active(envelope, Service(extra as u8)),
            32 => Self::Granted { send: Token(first), grant: Grant([second, third]) },
            _ => return None,
        })
    }
}
