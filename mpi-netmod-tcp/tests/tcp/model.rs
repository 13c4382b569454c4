//! Runs a script of frames, transfers and short writes through an outbox and a decoder.

use std::collections::VecDeque;

use mpi_adi::{Header, Span};
use mpi_netmod_tcp::protocol::{Decoder, Item, MAX_PAYLOAD, Next, Outbox};

/// Everything that is sent is a part of this.
static SOURCE: std::sync::LazyLock<Vec<u8>> =
    std::sync::LazyLock::new(|| (0..3u32 << 20).map(|n| (n % 251) as u8).collect());

#[derive(Default)]
struct Channel {
    outbox: Outbox,
    decoder: Decoder,
    frames: VecDeque<(Header, &'static [u8])>,
    /// The key and the bytes yet to come of each transfer.
    transfers: VecDeque<(u64, &'static [u8])>,
    /// What is left of the current piece, and whether it wants a receipt.
    piece: (usize, bool),
    released: Vec<u64>,
}

impl Channel {
    /// Moves at most `most` bytes, and says whether there were any.
    fn write(&mut self, most: usize) -> bool {
        let bytes = match self.outbox.peek() {
            None => return false,
            Some(Next::Bytes { bytes, .. }) => bytes,
            Some(Next::Memory { span, .. }) => {
                &SOURCE[span.address - SOURCE.as_ptr() as usize..][..span.len]
            }
        };
        let bytes = bytes[..most.min(bytes.len())].to_vec();
        self.released.extend(self.outbox.advance(bytes.len()));
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            if self.piece.0 > 0 {
                self.store(rest.split_off(..self.piece.0.min(rest.len())).unwrap());
            } else {
                feed(&mut self.decoder, &mut rest);
                self.deliver();
            }
        }
        true
    }

    fn deliver(&mut self) {
        while let Some(item) = self.decoder.next_item().unwrap() {
            match item {
                Item::Frame(header, payload) => {
                    assert!(payload.as_ptr().addr().is_multiple_of(16));
                    assert!(self.frames.pop_front() == Some((header, payload)));
                }
                Item::Piece(piece) => {
                    assert_eq!(piece.key, self.transfers[0].0);
                    self.piece = (piece.len, piece.wants_receipt);
                    let first = self.decoder.take(piece.len).to_vec();
                    self.store(&first);
                }
                Item::Signal(signal) => panic!("nobody sent {signal:?}"),
            }
        }
    }

    fn store(&mut self, bytes: &[u8]) {
        assert!(self.transfers[0].1.split_off(..bytes.len()) == Some(bytes));
        self.transfers.pop_front_if(|transfer| transfer.1.is_empty());
        self.piece.0 -= bytes.len();
        if self.piece == (0, true) {
            self.released.push(self.outbox.receipt().unwrap());
        }
    }
}

fn feed(decoder: &mut Decoder, bytes: &mut &[u8]) {
    let space = decoder.space();
    assert!(!space.is_empty() && space.len() <= 256 << 10);
    let read = bytes.split_off(..space.len().min(bytes.len())).unwrap();
    space[..read.len()].copy_from_slice(read);
    decoder.filled(read.len());
}

/// All that is sent arrives once, whole and in order, and every transfer is released once.
pub fn check(script: &[u8]) {
    let (mut channel, mut tokens) = (Channel::default(), 0);
    for &[action, a, b] in script.as_chunks().0.iter().take(100) {
        let size = usize::from(a) << (b % 14) | usize::from(b >> 4);
        match action % 8 {
            0..3 if channel.outbox.has_room() => {
                let header = Header { kind: a / 2, words: [a.into(), b.into(), u64::MAX] };
                let payload = &SOURCE[b.into()..][..size.min(MAX_PAYLOAD)];
                channel.outbox.push(header, payload);
                channel.frames.push_back((header, payload));
            }
            3 => {
                let data = &SOURCE[a.into()..][..=size];
                let span = Span { address: data.as_ptr() as usize, len: data.len() };
                channel.outbox.transfer(!tokens, span, tokens, action & 8 != 0);
                channel.transfers.push_back((!tokens, data));
                tokens += 1;
            }
            _ => _ = channel.write(size + 1),
        }
    }
    while channel.write(usize::MAX) {}
    assert!(channel.frames.is_empty() && channel.transfers.is_empty());
    assert!(channel.outbox.is_empty() && !channel.outbox.has_transfers());
    channel.released.sort_unstable();
    assert!(channel.released.into_iter().eq(0..tokens));
}

/// Whatever the bytes are, the decoder ends in an error or in items within the limits.
pub fn survive(mut junk: &[u8]) {
    let mut decoder = Decoder::default();
    while !junk.is_empty() {
        feed(&mut decoder, &mut junk);
        loop {
            match decoder.next_item() {
                Err(_) => return,
                Ok(None) => break,
                Ok(Some(Item::Frame(header, payload))) => {
                    assert!(header.kind < 128 && payload.len() <= MAX_PAYLOAD);
                }
                Ok(Some(Item::Piece(piece))) => assert!(decoder.take(piece.len).len() <= piece.len),
                Ok(Some(Item::Signal(_))) => {}
            }
        }
    }
}
