//! The transport under a connection.

use std::sync::Arc;

use mpi_adi::{Buffer, Endpoint, Header, Netmod};
use mpi_shm::{MAX_PAYLOAD, Sender};

use crate::peers::Peers;

/// Messages up to this length are never split.
const WHOLE: usize = 16 << 10;

pub enum Link {
    /// Shared memory. A rank has such a link to itself too, but never sends on it.
    Shared(Sender),
    Network {
        netmod: Arc<dyn Netmod>,
        peer: Endpoint,
        max_payload: usize,
        /// The frames sent less those received, wrapping.
        balance: u64,
    },
}

impl Link {
    pub fn open(peers: &Peers, lane: usize, peer: Endpoint) -> Self {
        if let Some(index) = peers.neighbour(peer) {
            return Self::Shared(peers.host.sender(lane, index));
        }
        let Some(netmod) = peers.network.netmod().filter(|_| lane == 0) else {
            peers.fail(format_args!("no transport reaches rank {peer}"))
        };
        // If the peer is lost, the card names its host, and the launcher may be out of reach by then.
        _ = peers.network.book.card(peer);
        Self::Network {
            netmod: netmod.clone(),
            peer,
            max_payload: netmod.max_payload(),
            balance: 0,
        }
    }

    #[inline(always)]
    pub fn shared(&mut self) -> Option<&mut Sender> {
        match self {
            Self::Shared(sender) => Some(sender),
            Self::Network { .. } => None,
        }
    }

    #[inline(always)]
    pub fn netmod(&self) -> Option<&Arc<dyn Netmod>> {
        match self {
            Self::Shared(_) => None,
            Self::Network { netmod, .. } => Some(netmod),
        }
    }

    /// The longest message that goes eagerly in one frame, waiting for room if it must.
    #[inline(always)]
    pub fn whole_limit(&self) -> usize {
        match self {
            Self::Shared(_) => WHOLE,
            Self::Network { max_payload, .. } => *max_payload,
        }
    }

    /// The size of frames that keeps both sides of a transfer of `len` bytes busy.
    pub fn chunk(&self, len: usize) -> usize {
        match self {
            // Each frame of streaming stores ends in a fence, so a far peer gets fewer.
            Self::Shared(sender) => (len / if sender.is_far() { 4 } else { 8 })
                .next_power_of_two()
                .clamp(8 << 10, MAX_PAYLOAD),
            Self::Network { max_payload, .. } => *max_payload,
        }
    }

    /// Whether `len` bytes in frames of `chunk` can all go now.
    pub fn has_room(&mut self, len: usize, chunk: usize) -> bool {
        match self {
            Self::Shared(sender) => sender.has_room(len, chunk),
            Self::Network { .. } => false,
        }
    }

    /// Sends a frame with `len` bytes of `data` from `skip` on, unless there is no room.
    ///
    /// # Safety
    /// Those bytes must be readable.
    #[inline(always)]
    pub unsafe fn try_send(
        &mut self,
        header: Header,
        data: Buffer<'_>,
        skip: usize,
        len: usize,
    ) -> bool {
        match self {
            // SAFETY: the caller's promise.
            Self::Shared(sender) => unsafe { sender.try_send(header, data, skip, len) },
            Self::Network { netmod, peer, balance, .. } => {
                // SAFETY: the caller's promise.
                let sent = unsafe { netmod.try_send(*peer, header, data, skip, len) };
                *balance = balance.wrapping_add(sent.into());
                sent
            }
        }
    }

    #[inline(always)]
    pub fn try_send_bytes(&mut self, header: Header, payload: &[u8]) -> bool {
        // SAFETY: it is a slice.
        unsafe { self.try_send(header, Buffer::of(payload), 0, payload.len()) }
    }
}
