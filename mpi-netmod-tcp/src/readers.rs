//! Reads the connections, and hands on what arrives.

use std::sync::Arc;

use mpi_adi::{Endpoint, Event, Span};
use rustc_hash::FxHashMap;

use crate::netmod::Tcp;
use crate::protocol::{Decoder, Item, Signal, Violation};
use crate::socket::{Socket, describe};
use crate::writers::News;

/// Up to this many connections are simply read in turn. That saves a call for each message, while
/// epoll saves one for each idle connection.
const FEW: usize = 2;
/// The most reads of one connection in one poll.
const TURN: usize = 16;

pub type Sink<'a> = &'a mut dyn FnMut(Event<'_>);

#[derive(Default)]
pub struct Readers {
    all: FxHashMap<Endpoint, Reader>,
    /// Who sent last, and so is likely to send next.
    latest: Endpoint,
    /// Kept for its allocation.
    pub news: Vec<News>,
}

struct Reader {
    from: Endpoint,
    socket: Arc<Socket>,
    decoder: Decoder,
    piece: Option<Arriving>,
}

/// The piece that is being read.
struct Arriving {
    rest: Span,
    wants_receipt: bool,
    /// The token to report when it is whole.
    completes: Option<u64>,
}

impl Readers {
    /// Acts on the news, and says whether there was any.
    #[inline]
    pub fn learn(&mut self, sink: Sink<'_>) -> bool {
        let any = !self.news.is_empty();
        for news in self.news.drain(..) {
            match news {
                News::Connected(from, socket) => {
                    let reader = Reader { from, socket, decoder: Decoder::default(), piece: None };
                    self.all.insert(from, reader);
                }
                News::Disconnected(from) => _ = self.all.remove(&from),
                News::Sent(token) => sink(Event::Sent(token)),
            }
        }
        any
    }

    /// Says whether anything arrived.
    pub fn poll(&mut self, tcp: &Tcp, sink: Sink<'_>) -> bool {
        if self.all.len() <= FEW {
            return self.all.values_mut().fold(false, |any, reader| any | reader.poll(tcp, sink));
        }
        let mut any = self.all.get_mut(&self.latest).is_some_and(|reader| reader.poll(tcp, sink));
        tcp.chores.each_readable(|from| {
            if self.all.get_mut(&from).is_some_and(|reader| reader.poll(tcp, sink)) {
                (any, self.latest) = (true, from);
            }
        });
        any
    }
}

impl Reader {
    #[inline]
    fn poll(&mut self, tcp: &Tcp, sink: Sink<'_>) -> bool {
        self.read(tcp, sink).unwrap_or_else(|cause| {
            let writers = &mut tcp.state().writers;
            // The end of a connection that was closed by agreement is no loss.
            let current = writers.peers.get(&self.from).and_then(|peer| peer.socket());
            if current.is_some_and(|current| Arc::ptr_eq(current, &self.socket)) {
                writers.lose(self.from, &cause);
            }
            true
        })
    }

    fn read(&mut self, tcp: &Tcp, sink: Sink<'_>) -> Result<bool, String> {
        for turn in 0..TURN {
            let (asked, read) = match &self.piece {
                // SAFETY: the promise of `Netmod::expect`.
                Some(piece) => (piece.rest.len, unsafe { self.socket.read_into(piece.rest) }),
                None => {
                    let space = self.decoder.space();
                    (space.len(), self.socket.read(space))
                }
            };
            let len = read.map_err(describe)?;
            if len == 0 {
                return Ok(turn > 0);
            }
            let was_piece = self.piece.is_some();
            if was_piece {
                self.stored(len, tcp, sink);
            } else {
                self.decoder.filled(len);
                self.deliver(tcp, sink).map_err(|violation| violation.to_string())?;
            }
            // What has arrived should not wait for a read that finds nothing.
            if len < asked || was_piece && self.piece.is_none() {
                break;
            }
        }
        Ok(true)
    }

    fn deliver(&mut self, tcp: &Tcp, sink: Sink<'_>) -> Result<(), Violation> {
        let from = self.from;
        while let Some(item) = self.decoder.next_item()? {
            match item {
                Item::Frame(header, payload) => sink(Event::Frame { from, header, payload }),
                Item::Signal(signal) => tcp.state().writers.hear(from, signal)?,
                Item::Piece(piece) => {
                    let (rest, completes) = tcp.state().writers.land(from, piece)?;
                    let first = self.decoder.take(rest.len);
                    let len = first.len();
                    // SAFETY: the promise of `Netmod::expect`, and `land` has checked the length.
                    unsafe { (rest.address as *mut u8).copy_from(first.as_ptr(), len) };
                    let wants_receipt = piece.wants_receipt;
                    self.piece = Some(Arriving { rest, wants_receipt, completes });
                    self.stored(len, tcp, sink);
                }
            }
        }
        Ok(())
    }

    /// `len` more bytes of the piece are in place.
    fn stored(&mut self, len: usize, tcp: &Tcp, sink: Sink<'_>) {
        let whole = self.piece.take_if(|Arriving { rest, .. }| {
            *rest = Span { address: rest.address + len, len: rest.len - len };
            rest.len == 0
        });
        let Some(piece) = whole else { return };
        if piece.wants_receipt {
            let writers = &mut tcp.state().writers;
            let peer = writers.peers.entry(self.from).or_default();
            peer.outbox.signal(Signal::Receipt);
            peer.list(self.from, &mut writers.unwritten);
        }
        if let Some(token) = piece.completes {
            sink(Event::Received(token));
        }
    }
}
