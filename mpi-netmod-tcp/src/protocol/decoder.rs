//! Cuts the bytes that arrive on a connection into items.

use bytemuck::{Pod, Zeroable};
use mpi_adi::Header;

use super::wire::{ALIGNMENT, HEAD, Head, Piece, Signal, Violation};

/// How much a quiet connection asks for at once, and how much a busy one.
const LEAST_READ: usize = 4 << 10;
const MOST_READ: usize = 128 << 10;

/// Something whole that has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// A frame, with a payload that is aligned to 16 bytes.
    Frame(Header, &'a [u8]),
    /// The head of a piece. Its first bytes may be here already: see [`Decoder::take`].
    Piece(Piece),
    /// A signal.
    Signal(Signal),
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
struct Block([u8; ALIGNMENT]);

/// Holds what has been read but not yet understood, in a buffer that grows with the traffic.
#[derive(Default)]
pub struct Decoder {
    blocks: Vec<Block>,
    start: usize,
    end: usize,
    /// The whole length of the frame that `start` is waiting for.
    awaited: usize,
    /// How much the next read should ask for.
    appetite: usize,
}

impl Decoder {
    /// Room for the next read. Call it only when [`next_item`](Self::next_item) has no more.
    pub fn space(&mut self) -> &mut [u8] {
        self.move_to_front();
        self.appetite = self.appetite.max(LEAST_READ);
        let limit = self.end.max(self.awaited) + self.appetite;
        if self.blocks.len() * ALIGNMENT < limit {
            self.blocks.resize(limit.div_ceil(ALIGNMENT), Block::zeroed());
        }
        &mut bytemuck::cast_slice_mut(&mut self.blocks)[self.end..limit]
    }

    /// The first `len` bytes of the [`space`](Self::space) have been filled.
    pub fn filled(&mut self, len: usize) {
        self.end += len;
        if len >= self.appetite {
            self.appetite = MOST_READ.min(self.appetite * 4);
        }
    }

    /// The next item, if all of it is here.
    #[inline]
    pub fn next_item(&mut self) -> Result<Option<Item<'_>>, Violation> {
        if !self.start.is_multiple_of(ALIGNMENT) {
            self.move_to_front();
        }
        let bytes = &bytemuck::cast_slice::<_, u8>(&self.blocks)[self.start..self.end];
        let Some(head) = bytes.first_chunk() else { return Ok(None) };
        let (item, len) = match Head::decode(head)? {
            Head::Frame(header, len) => {
                let whole = HEAD + len.next_multiple_of(ALIGNMENT);
                if bytes.len() < whole {
                    self.awaited = whole;
                    return Ok(None);
                }
                (Item::Frame(header, &bytes[HEAD..HEAD + len]), whole)
            }
            Head::Piece(piece) => {
                // Whatever is read together with the next piece's head has to be copied.
                self.appetite = LEAST_READ;
                (Item::Piece(piece), HEAD)
            }
            Head::Signal(signal) => (Item::Signal(signal), HEAD),
        };
        (self.start, self.awaited) = (self.start + len, 0);
        Ok(Some(item))
    }

    /// Removes at most `len` bytes of a piece. The rest are still in the socket.
    pub fn take(&mut self, len: usize) -> &[u8] {
        let start = self.start;
        self.start += len.min(self.end - start);
        &bytemuck::cast_slice(&self.blocks)[start..self.start]
    }

    fn move_to_front(&mut self) {
        if self.start > 0 {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.blocks);
            bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
    }
}
