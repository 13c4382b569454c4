//! Keeps the state of the line to each peer, and writes its outbox to it.

use std::sync::Arc;
use std::time::Duration;

use mpi_adi::{Directory, Endpoint, Span};
use rustc_hash::FxHashMap;
use rustix::io::Errno;
use slab::Slab;

use crate::chores::Chores;
use crate::lender::Lender;
use crate::protocol::{Next, Outbox, Piece, Seen, Signal, Violation};
use crate::socket::{Socket, describe};

/// The most that one peer is written in one go, so that the others and the reading get their turns.
const TURN: usize = 4 << 20;

#[derive(Default)]
pub enum Line {
    #[default]
    Idle,
    Dialing,
    Open(Arc<Socket>),
    /// Lost, or has said farewell.
    Gone,
}

/// How far this side has come in hanging up.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Parting {
    #[default]
    No,
    /// To be said once the transfers are over.
    Due(Signal),
    Said,
}

#[derive(Default)]
pub struct Peer {
    pub line: Line,
    pub outbox: Outbox,
    pub seen: Seen,
    pub parting: Parting,
    heard_goodbye: bool,
    /// Whether it is in [`Writers::unwritten`].
    listed: bool,
}

/// Memory that a peer may fill.
pub struct Landing {
    pub from: Endpoint,
    pub rest: Span,
    pub token: u64,
}

/// What the reading side has yet to learn.
pub enum News {
    Connected(Endpoint, Arc<Socket>),
    Disconnected(Endpoint),
    Sent(u64),
}

pub struct Writers {
    pub peers: FxHashMap<Endpoint, Peer>,
    /// The peers that may have something to write.
    pub unwritten: Vec<Endpoint>,
    pub landings: Slab<Landing>,
    pub news: Vec<News>,
    pub lender: Lender,
    /// While set, a lost peer is no news: this process is leaving too.
    pub closing: bool,
    pub directory: Arc<dyn Directory>,
    chores: Arc<Chores>,
}

impl Peer {
    #[inline]
    pub fn list(&mut self, name: Endpoint, unwritten: &mut Vec<Endpoint>) {
        if !std::mem::replace(&mut self.listed, true) {
            unwritten.push(name);
        }
    }

    pub fn socket(&self) -> Option<&Arc<Socket>> {
        if let Line::Open(socket) = &self.line { Some(socket) } else { None }
    }

    /// Returns how many bytes the socket took.
    fn write(
        &mut self,
        name: Endpoint,
        lender: &mut Lender,
        news: &mut Vec<News>,
    ) -> Result<usize, Errno> {
        let Line::Open(socket) = &self.line else { return Ok(0) };
        let mut total = 0;
        while total < TURN {
            if let Parting::Due(signal) = self.parting
                && !self.outbox.has_transfers()
            {
                self.outbox.signal(signal);
                self.parting = Parting::Said;
            }
            let written = match self.outbox.peek() {
                None => 0,
                Some(Next::Bytes { bytes, more }) => socket.write(bytes, more)?,
                Some(Next::Memory { span, lent }) => {
                    // SAFETY: the promise of `Netmod::try_transfer`.
                    let bytes = unsafe { std::slice::from_raw_parts(span.address as _, span.len) };
                    let lent = lent.then(|| lender.write(name, socket, bytes)).flatten();
                    lent.unwrap_or_else(|| socket.write(bytes, false))?
                }
            };
            if written == 0 {
                break;
            }
            total += written;
            news.extend(self.outbox.advance(written).map(News::Sent));
        }
        Ok(total)
    }
}

impl Writers {
    pub fn new(directory: Arc<dyn Directory>, chores: Arc<Chores>) -> Self {
        let (peers, unwritten, landings, news, lender) = Default::default();
        Self { peers, unwritten, landings, news, lender, closing: false, directory, chores }
    }

    /// Writes to one peer, and says whether anything moved.
    pub fn write(&mut self, name: Endpoint) -> bool {
        let Some(peer) = self.peers.get_mut(&name) else { return false };
        let written = peer.write(name, &mut self.lender, &mut self.news);
        match written {
            Ok(_) if !peer.outbox.is_empty() && peer.socket().is_some() => {
                peer.list(name, &mut self.unwritten);
            }
            Ok(_) if peer.heard_goodbye && peer.parting == Parting::Said => {
                self.disconnect(name, Line::Idle);
            }
            Ok(_) => {}
            // Whether it said farewell first is for the reading side to find.
            Err(Errno::PIPE | Errno::CONNRESET) if !peer.outbox.has_transfers() => {
                peer.outbox = Outbox::default();
            }
            Err(error) => self.lose(name, &describe(error)),
        }
        written != Ok(0)
    }

    /// Writes to every peer, and says whether anything moved.
    #[inline]
    pub fn write_all(&mut self) -> bool {
        let (mut moved, count) = (false, self.unwritten.len());
        for index in 0..count {
            let name = self.unwritten[index];
            self.peers.entry(name).and_modify(|peer| peer.listed = false);
            moved |= self.write(name);
        }
        self.unwritten.drain(..count);
        moved
    }

    pub fn connect(&mut self, name: Endpoint, socket: Socket) {
        if let Err(error) = socket.tune().and_then(|()| self.chores.add_connection(&socket, name)) {
            return self.lose(name, &describe(error));
        }
        let socket = Arc::new(socket);
        self.peers.entry(name).or_default().line = Line::Open(socket.clone());
        self.news.push(News::Connected(name, socket));
        self.write(name);
    }

    pub fn disconnect(&mut self, name: Endpoint, line: Line) {
        let old = self.peers.insert(name, Peer { line, ..Peer::default() });
        if let Some(Peer { line: Line::Open(socket), .. }) = old {
            self.chores.remove_connection(&socket);
            self.lender.forget(name);
            self.news.push(News::Disconnected(name));
        }
    }

    /// Forgets every peer.
    pub fn clear(&mut self) {
        let sockets = self.peers.values().filter_map(Peer::socket);
        sockets.for_each(|socket| self.chores.remove_connection(socket));
        *self = Self::new(self.directory.clone(), self.chores.clone());
    }

    #[cold]
    pub fn lose(&mut self, name: Endpoint, cause: &str) {
        self.disconnect(name, Line::Gone);
        self.landings.retain(|_, landing| landing.from != name);
        if !self.closing {
            self.directory.lost(name, cause);
        }
    }

    /// Starts to hang up on a peer, if there is a line to it.
    pub fn part(&mut self, name: Endpoint, signal: Signal) {
        let Some(peer) = self.peers.get_mut(&name) else { return };
        if matches!(peer.line, Line::Dialing | Line::Open(_))
            && (peer.parting == Parting::No || signal == Signal::Farewell)
        {
            peer.parting = Parting::Due(signal);
        }
        self.write(name);
    }

    /// Gives up the peers whose hosts have not answered for `timeout`.
    pub fn check_silence(&mut self, timeout: Duration) {
        let silent = self.peers.iter().filter_map(|(&name, peer)| {
            Some((name, peer.socket().filter(|socket| socket.is_silent(timeout))?.peer()?.ip()))
        });
        for (name, ip) in silent.collect::<Vec<_>>() {
            self.lose(name, &format!("{ip} has not answered for {timeout:?}"));
        }
    }

    /// Acts on a signal from a peer.
    pub fn hear(&mut self, name: Endpoint, signal: Signal) -> Result<(), Violation> {
        let peer = self.peers.entry(name).or_default();
        match signal {
            Signal::Receipt => {
                self.news.push(News::Sent(peer.outbox.receipt().ok_or(Violation::Unasked)?));
                peer.list(name, &mut self.unwritten);
            }
            Signal::Goodbye => {
                peer.heard_goodbye = true;
                self.part(name, Signal::Goodbye);
            }
            Signal::Farewell => {
                let awaited = self.landings.iter().any(|(_, landing)| landing.from == name);
                match awaited || peer.outbox.has_transfers() {
                    true => self.lose(name, "it ended in the middle of a message"),
                    false => self.disconnect(name, Line::Gone),
                }
            }
        }
        Ok(())
    }

    /// Where a piece goes, and the token of the landing if the piece is its last.
    pub fn land(&mut self, from: Endpoint, piece: Piece) -> Result<(Span, Option<u64>), Violation> {
        let landing = self.landings.get_mut(piece.key as usize);
        let fits = |landing: &&mut Landing| landing.from == from && piece.len <= landing.rest.len;
        let rest = &mut landing.filter(fits).ok_or(Violation::Unasked)?.rest;
        let span = Span { len: piece.len, ..*rest };
        *rest = Span { address: rest.address + piece.len, len: rest.len - piece.len };
        Ok((span, (rest.len == 0).then(|| self.landings.remove(piece.key as usize).token)))
    }
}
