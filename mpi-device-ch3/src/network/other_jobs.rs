//! The `OtherJobs` trait, as dispatch to the book and the netmod.

use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{Card, Directory, Endpoint, OtherJobs, ProcessName, Reach, Result, Secret};

use super::address;
use crate::Ch3;

impl OtherJobs for Ch3 {
    fn name(&self, peer: Endpoint) -> ProcessName {
        self.peers.network.book.name(peer)
    }

    fn endpoint_of(&self, name: ProcessName) -> Option<Endpoint> {
        self.peers.network.book.endpoint(name)
    }

    fn card(&self) -> Result<Card> {
        self.peers.network.sociable.store(true, Relaxed);
        let mut card = self.peers.listen(Reach::Network)?;
        // Other jobs come by TCP if there is any, and a port's name has room for only one address.
        if let tcp @ [_, ..] = address::split(&card.contact.address).tcp {
            card.contact.address = tcp.into();
        }
        Ok(card)
    }

    fn admit(&self, secret: Secret, admitted: bool) {
        if let Some(netmod) = self.peers.network.netmod() {
            netmod.admit(secret, admitted);
        }
    }

    fn learn(&self, card: Card, lasting: bool) -> Option<Endpoint> {
        let (peer, network) = (self.endpoint_of(card.contact.name)?, &self.peers.network);
        if network.book.is_foreign(peer) {
            network.sociable.store(true, Relaxed);
            network.book.learn(peer, card, lasting);
            network.netmod()?.revive(peer);
        }
        Some(peer)
    }

    fn set_connected(&self, peer: Endpoint, connected: bool) {
        self.peers.network.book.set_connected(peer, connected);
        if let Some(netmod) = self.peers.network.netmod().filter(|_| !connected) {
            netmod.hang_up(Some(peer));
        }
    }

    fn loss(&self, peer: Endpoint) -> Option<String> {
        self.peers.network.book.loss(peer)
    }
}
