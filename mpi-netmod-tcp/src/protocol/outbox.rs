//! Orders what waits to be written to one connection.

use std::collections::VecDeque;

use mpi_adi::{Buffer, Header, Span};

use super::wire::{ALIGNMENT, HEAD, Head, MAX_PAYLOAD, PIECE, Piece, Signal};

/// No frame is accepted while this many bytes wait.
const ROOM: usize = 128 << 10;
/// The most of a transfer that a frame can find in front of it.
const LONGEST_PIECE: usize = 1 << 20;

/// What to write next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next<'a> {
    /// Heads and payloads.
    Bytes {
        /// The bytes.
        bytes: &'a [u8],
        /// Whether a piece follows at once.
        more: bool,
    },
    /// The program's memory.
    Memory {
        /// Where it is.
        span: Span,
        /// Whether it stays unchanged until the peer has it, so that it need not be copied.
        lent: bool,
    },
}

struct Transfer {
    key: u64,
    rest: Span,
    token: u64,
    lent: bool,
}

/// The piece of the first transfer that is being written.
#[derive(Clone, Copy)]
struct Gap {
    /// Where among the bytes it belongs.
    at: usize,
    left: usize,
}

/// Frames in order, with the pieces of transfers between them.
#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    written: usize,
    gap: Option<Gap>,
    transfers: VecDeque<Transfer>,
    /// The tokens of the lent transfers that are written and wait for their receipts.
    loans: VecDeque<u64>,
}

impl Outbox {
    /// The bytes of frames that wait.
    pub fn waiting(&self) -> usize {
        self.bytes.len() - self.written
    }

    /// Whether another frame should be accepted.
    pub fn has_room(&self) -> bool {
        self.waiting() < ROOM
    }

    /// Whether nothing is left to write.
    pub fn is_empty(&self) -> bool {
        self.waiting() == 0 && self.transfers.is_empty()
    }

    /// Whether some of the program's memory is still needed.
    pub fn has_transfers(&self) -> bool {
        !self.transfers.is_empty() || !self.loans.is_empty()
    }

    /// Adds a frame.
    ///
    /// # Panics
    /// If its kind is 128 or more, or its payload longer than [`MAX_PAYLOAD`].
    pub fn push(&mut self, header: Header, payload: &[u8]) {
        // SAFETY: the buffer is a slice.
        unsafe { self.pack(header, Buffer::of(payload), 0, payload.len()) }
    }

    /// Like [`push`](Self::push), with `len` bytes of `data` from `skip` on.
    ///
    /// # Safety
    /// Those bytes must be readable.
    #[inline]
    pub unsafe fn pack(&mut self, header: Header, data: Buffer<'_>, skip: usize, len: usize) {
        assert!(header.kind < PIECE && len <= MAX_PAYLOAD);
        self.bytes.reserve(HEAD + len + ALIGNMENT);
        self.bytes.extend_from_slice(&Head::Frame(header, len).encode());
        let start = self.bytes.len();
        // SAFETY: the caller's promise; packing fills the `len` bytes that are then counted.
        unsafe {
            data.pack(skip, &mut self.bytes.spare_capacity_mut()[..len]);
            self.bytes.set_len(start + len);
        }
        self.bytes.extend_from_slice(&[0; ALIGNMENT]);
        self.bytes.truncate(start + len.next_multiple_of(ALIGNMENT));
    }

    /// Adds a signal, for which there is always room.
    pub fn signal(&mut self, signal: Signal) {
        self.bytes.extend_from_slice(&Head::Signal(signal).encode());
    }

    /// Adds a transfer. If it is `lent`, a [`receipt`](Self::receipt) returns its token.
    ///
    /// # Panics
    /// If it is empty.
    pub fn transfer(&mut self, key: u64, data: Span, token: u64, lent: bool) {
        assert!(data.len > 0);
        self.transfers.push_back(Transfer { key, rest: data, token, lent });
    }

    /// What to write next.
    pub fn peek(&mut self) -> Option<Next<'_>> {
        let Some(&Transfer { key, rest, lent, .. }) = self.transfers.front() else {
            let bytes = &self.bytes[self.written..];
            return (!bytes.is_empty()).then_some(Next::Bytes { bytes, more: false });
        };
        let gap = *self.gap.get_or_insert_with(|| {
            let len = rest.len.min(LONGEST_PIECE);
            let piece = Piece { key, len, wants_receipt: lent && len == rest.len };
            self.bytes.extend_from_slice(&Head::Piece(piece).encode());
            Gap { at: self.bytes.len(), left: len }
        });
        Some(match &self.bytes[self.written..gap.at] {
            [] => Next::Memory { span: Span { len: gap.left, ..rest }, lent },
            bytes => Next::Bytes { bytes, more: true },
        })
    }

    /// `len` bytes of the last [`peek`](Self::peek) are written. Returns the token of a transfer
    /// whose memory is thereby free.
    pub fn advance(&mut self, len: usize) -> Option<u64> {
        match &mut self.gap {
            Some(gap) if gap.at == self.written => {
                gap.left -= len;
                self.gap.take_if(|gap| gap.left == 0);
                self.advance_transfer(len)
            }
            gap => {
                self.written += len;
                if self.written == self.bytes.len() || self.written >= ROOM {
                    self.bytes.drain(..self.written);
                    if let Some(gap) = gap {
                        gap.at -= self.written;
                    }
                    self.written = 0;
                }
                None
            }
        }
    }

    fn advance_transfer(&mut self, len: usize) -> Option<u64> {
        let rest = &mut self.transfers.front_mut()?.rest;
        *rest = Span { address: rest.address + len, len: rest.len - len };
        let done = self.transfers.pop_front_if(|transfer| transfer.rest.len == 0)?;
        if done.lent {
            self.loans.push_back(done.token);
        }
        (!done.lent).then_some(done.token)
    }

    /// A receipt has come. Returns the token of the transfer that it is for.
    pub fn receipt(&mut self) -> Option<u64> {
        self.loans.pop_front()
    }
}
