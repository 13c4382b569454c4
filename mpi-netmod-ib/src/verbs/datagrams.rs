//! The unreliable queue pair on which connections are arranged.

use std::collections::hash_map::Entry;
use std::io;

use ibverbs_sys::{self as sys, ibv_qp_attr_mask as Mask, ibv_qp_state as State};
use mpi_adi::Span;
use rustc_hash::FxHashMap;

use super::domain::{Domain, post_receive, scatter};
use super::objects::Owned;
use crate::buffers::Pages;
use crate::fabric::{Port, Region, Rights, SHORT};

/// Marks the id of a datagram's request, whose other bits are its slot.
pub const DATAGRAM: u64 = 1 << 63;
/// The slots for receiving, and as many again for sending.
pub const SLOTS: usize = 64;
/// A received datagram follows the room for a global routing header.
const ROUTING: usize = 40;
const SLOT: usize = 64 + SHORT;
/// Any number below 2^31 that all of Ferry's processes use.
const QUEUE_KEY: u32 = 0x0fe7_7100;

pub struct Datagrams {
    pair: Owned<sys::ibv_qp>,
    routes: FxHashMap<Port, Owned<sys::ibv_ah>>,
    region: Region,
    pages: Pages,
    idle: Vec<usize>,
}

impl Datagrams {
    pub fn new(domain: &std::sync::Arc<Domain>, pair: Owned<sys::ibv_qp>) -> io::Result<Self> {
        let attributes = sys::ibv_qp_attr {
            port_num: domain.choice.number,
            qkey: QUEUE_KEY,
            ..Default::default()
        };
        let first = [Mask::IBV_QP_PKEY_INDEX, Mask::IBV_QP_PORT, Mask::IBV_QP_QKEY];
        pair.advance(State::IBV_QPS_INIT, attributes, &first)?;
        pair.advance(State::IBV_QPS_RTR, attributes, &[])?;
        pair.advance(State::IBV_QPS_RTS, attributes, &[Mask::IBV_QP_SQ_PSN])?;
        let pages = Pages::new(2 * SLOTS * SLOT)?;
        // SAFETY: the pages are for this alone, and outlive the region.
        let region = unsafe { domain.register(pages.0, Rights::Local) }?;
        let idle = (SLOTS..2 * SLOTS).collect();
        let datagrams = Self { pair, routes: FxHashMap::default(), region, pages, idle };
        (0..SLOTS).try_for_each(|slot| datagrams.receive(domain, slot)).map(|()| datagrams)
    }

    pub fn number(&self) -> u32 {
        self.pair.number()
    }

    fn slot(&self, slot: usize) -> Span {
        Span { address: self.pages.0.address + slot * SLOT, len: SLOT }
    }

    fn start(&self, slot: usize) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.slot(slot).address)
    }

    fn receive(&self, domain: &Domain, slot: usize) -> io::Result<()> {
        let (id, key) = (DATAGRAM | slot as u64, self.region.local);
        // SAFETY: the slot is left alone until its completion.
        unsafe { post_receive(domain.calls.receive, self.pair.raw(), id, self.slot(slot), key) }
    }

    /// A datagram for which there is no room counts as lost.
    pub fn send(&mut self, domain: &Domain, to: &Port, bytes: &[u8]) -> io::Result<()> {
        assert!(bytes.len() <= SHORT, "the datagram is too long");
        // The processes of one host share a route.
        let ah = match self.routes.entry(Port { pair: 0, ..*to }) {
            Entry::Occupied(known) => known.get().raw(),
            Entry::Vacant(new) => {
                let mut route = domain.choice.route(to);
                // SAFETY: the domain is alive, and the functions are a pair.
                new.insert(unsafe {
                    let made = sys::ibv_create_ah(domain.protection.raw(), &raw mut route);
                    Owned::new(made, sys::ibv_destroy_ah)
                }?)
                .raw()
            }
        };
        let Some(slot) = self.idle.pop() else { return Ok(()) };
        let mut piece = scatter(Span { len: bytes.len(), ..self.slot(slot) }, self.region.local);
        let mut request = sys::ibv_send_wr {
            wr_id: DATAGRAM | slot as u64,
            sg_list: &raw mut piece,
            num_sge: 1,
            opcode: sys::ibv_wr_opcode::IBV_WR_SEND,
            send_flags: super::SIGNALED | super::SOLICITED,
            ..Default::default()
        };
        (request.wr.ud.ah, request.wr.ud.remote_qpn) = (ah, to.pair);
        request.wr.ud.remote_qkey = QUEUE_KEY;
        // SAFETY: the slot is idle, holds so many bytes, and is left alone until its completion.
        unsafe {
            self.start(slot).copy_from(bytes.as_ptr(), bytes.len());
            domain.post(&self.pair, &mut request).inspect_err(|_| self.idle.push(slot))
        }
    }

    /// Takes a completion, and returns the datagram if it brought one.
    pub fn complete(&mut self, domain: &Domain, done: &ibverbs::ibv_wc) -> Option<Vec<u8>> {
        let slot = (done.wr_id() & !DATAGRAM) as usize;
        if slot >= SLOTS {
            self.idle.push(slot);
            return None;
        }
        // SAFETY: the adapter is done with the slot.
        let bytes = unsafe { std::slice::from_raw_parts(self.start(slot), SLOT) };
        let datagram =
            done.is_valid().then(|| bytes.get(ROUTING..done.len())).flatten().map(Vec::from);
        // A queue pair in error would flush the receive again at once.
        if done.error().is_none_or(|error| error.0 != sys::ibv_wc_status::IBV_WC_WR_FLUSH_ERR) {
            _ = self.receive(domain, slot);
        }
        datagram
    }
}
