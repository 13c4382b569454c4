//! What travels on a connection.

use bytemuck::{Pod, Zeroable};
use mpi_adi::Header;
use static_assertions::const_assert_eq;

/// The size of a [`Head`].
pub const HEAD: usize = 32;
/// The most payload in one packet.
pub const BODY: usize = 8 << 10;
/// The most payload in one frame.
pub const FRAME: usize = 32 << 10;

/// What a packet is for, and what its words hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A frame or its last part, with its header.
    Frame,
    /// An earlier part of a frame.
    Part,
    /// The sender will write the ring no more.
    Returned,
    /// The sender has nothing more for this connection.
    Goodbye,
    /// The sender is gone for good.
    Farewell,
    /// The next bytes of a transfer that could not be written directly: its landing.
    Piece,
    /// Only the counts in the head.
    Credit,
    /// The receiver may write a ring: its address and key.
    Offer,
    /// The receiver must return the ring.
    Recall,
    /// The next chunk of a landing is ready: the landing, and the key if it has one.
    Key,
    /// Asks for a window's key: its lease.
    Lookup,
    /// The answer: the lease, and the key if it has one.
    Found,
}

impl Sort {
    const ALL: [Self; 12] = {
        use Sort::*;
        [Frame, Part, Returned, Goodbye, Farewell, Piece, Credit, Offer, Recall, Key, Lookup, Found]
    };

    /// Whether it has a place in the order of frames. The others take effect as they arrive.
    pub fn is_ordered(self) -> bool {
        self as u8 <= Self::Farewell as u8
    }

    /// Whether it has a payload, and so needs a credit.
    pub fn has_body(self) -> bool {
        matches!(self, Self::Frame | Self::Part | Self::Piece)
    }
}

/// Goes before the payload. Its counts wrap.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    sort: u8,
    kind: u8,
    /// The ordered packets before this one, whichever way they went.
    pub serial: u16,
    /// In a receive buffer, the credits that it returns. In a ring, the length of the payload.
    pub count: u16,
    /// The lines that the sender has freed in its own ring.
    pub freed: u16,
    pub words: [u64; 3],
}

const_assert_eq!(size_of::<Head>(), HEAD);

impl Head {
    pub fn new(sort: Sort, first: u64, second: u64) -> Self {
        Self::carrying(sort, Header { kind: 0, words: [first, second, 0] })
    }

    pub fn carrying(sort: Sort, Header { kind, words }: Header) -> Self {
        Self { sort: sort as u8, kind, words, ..Self::default() }
    }

    /// For `Key` and `Found`.
    pub fn with_key(sort: Sort, subject: u64, key: Option<u32>) -> Self {
        Self::new(sort, subject, key.map_or(u64::MAX, u64::from))
    }

    pub fn key(&self) -> Option<u32> {
        self.words[1].try_into().ok()
    }

    pub fn sort(&self) -> Option<Sort> {
        Sort::ALL.get(usize::from(self.sort)).copied()
    }

    pub fn header(&self) -> Header {
        Header { kind: self.kind, words: self.words }
    }
}
