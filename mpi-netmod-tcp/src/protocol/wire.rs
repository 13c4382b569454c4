//! The head that goes before everything on a connection.
//!
//! It has 32 little-endian bytes: the kind, three zeros, the payload's length, and three words. A
//! frame's payload is padded to a multiple of 16; the bytes of a piece follow its head unpadded.

use mpi_adi::Header;

/// The longest payload of a frame.
pub const MAX_PAYLOAD: usize = 64 << 10;
pub(super) const HEAD: usize = 32;
pub(super) const ALIGNMENT: usize = 16;

pub(super) const PIECE: u8 = 128;
const RECEIPT: u8 = 129;
const GOODBYE: u8 = 130;
const FAREWELL: u8 = 131;

/// Announces bytes that go straight into granted memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Names the grant.
    pub key: u64,
    /// How many bytes follow.
    pub len: usize,
    /// Whether the sender waits for a [`Signal::Receipt`] once they are stored.
    pub wants_receipt: bool,
}

/// What one netmod tells another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The oldest transfer that asked for this has been stored.
    Receipt,
    /// Only receipts will follow on this connection.
    Goodbye,
    /// This process is gone for good.
    Farewell,
}

/// Bytes that no netmod would send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// A payload past [`MAX_PAYLOAD`].
    #[error("it sent a frame of {0} bytes, and the limit is {MAX_PAYLOAD}")]
    Oversized(usize),
    /// A head that means nothing.
    #[error("it sent a malformed frame")]
    Malformed,
    /// A piece or a receipt that nothing here waits for.
    #[error("it sent data or a receipt that was not asked for")]
    Unasked,
}

pub(super) enum Head {
    Frame(Header, usize),
    Piece(Piece),
    Signal(Signal),
}

impl Head {
    #[inline]
    pub fn encode(&self) -> [u8; HEAD] {
        let (kind, len, words) = match *self {
            Self::Frame(header, len) => (header.kind, len, header.words),
            Self::Piece(Piece { key, len, wants_receipt }) => {
                (PIECE, 0, [key, len as u64, wants_receipt.into()])
            }
            Self::Signal(Signal::Receipt) => (RECEIPT, 0, [0; 3]),
            Self::Signal(Signal::Goodbye) => (GOODBYE, 0, [0; 3]),
            Self::Signal(Signal::Farewell) => (FAREWELL, 0, [0; 3]),
        };
        let first = u64::from(kind) | (len as u64) << 32;
        bytemuck::cast([first, words[0], words[1], words[2]].map(u64::to_le))
    }

    #[inline]
    pub fn decode(bytes: &[u8; HEAD]) -> Result<Self, Violation> {
        let [first, words @ ..] = bytemuck::cast::<_, [u64; 4]>(*bytes).map(u64::from_le);
        let kind = u8::try_from(first as u32).map_err(|_| Violation::Malformed)?;
        Ok(match (kind, (first >> 32) as usize, words) {
            (_, len, _) if len > MAX_PAYLOAD => return Err(Violation::Oversized(len)),
            (..PIECE, len, _) => Self::Frame(Header { kind, words }, len),
            (PIECE, 0, [key, len @ 1..=u64::MAX, receipt @ 0..=1]) => {
                Self::Piece(Piece { key, len: len as usize, wants_receipt: receipt == 1 })
            }
            (RECEIPT, 0, _) => Self::Signal(Signal::Receipt),
            (GOODBYE, 0, _) => Self::Signal(Signal::Goodbye),
            (FAREWELL, 0, _) => Self::Signal(Signal::Farewell),
            _ => return Err(Violation::Malformed),
        })
    }
}
