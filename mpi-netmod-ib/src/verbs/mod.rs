//! A real adapter as a [`Fabric`], through libibverbs.

mod datagrams;
mod domain;
mod export;
mod objects;
mod ports;

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::{io, ptr};

use ibverbs::{ibv_access_flags as Access, ibv_wc, ibv_wc_opcode};
use ibverbs_sys::{self as sys, ibv_qp_attr_mask as Mask, ibv_qp_state as State};
use mpi_adi::Span;
use slab::Slab;

use self::datagrams::{DATAGRAM, Datagrams, SLOTS};
use self::domain::{Domain, post_receive, scatter};
use self::objects::{Owned, check};
use self::ports::Choice;
use crate::fabric::{
    Completion, Fabric, Facts, Needs, Outcome, Pair, Port, Region, Rights, SHORT, Verb, Work,
};

const SIGNALED: u32 = sys::ibv_send_flags::IBV_SEND_SIGNALED.0;
const SOLICITED: u32 = sys::ibv_send_flags::IBV_SEND_SOLICITED.0;
const INLINE: u32 = sys::ibv_send_flags::IBV_SEND_INLINE.0;
/// One less than verbs allows, since Soft-RoCE takes that to mean for ever.
const RETRIES: u8 = 6;
/// For ever: a receiver that is not ready is only busy.
const NOT_READY_RETRIES: u8 = 7;
/// 0.64 ms, in the code for the pause after a receiver was not ready.
const NOT_READY_PAUSE: u8 = 12;

/// Its fields are in the order in which they must be destroyed.
pub struct Verbs {
    pairs: Slab<Owned<sys::ibv_qp>>,
    datagrams: Datagrams,
    receives: Owned<sys::ibv_srq>,
    completions: Owned<sys::ibv_cq>,
    channel: Owned<sys::ibv_comp_channel>,
    domain: Arc<Domain>,
    facts: Facts,
}

/// # Safety
/// `text` must be a string that lasts.
unsafe fn text(text: *const std::ffi::c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

impl Verbs {
    fn open(choice: Choice, needs: Needs) -> io::Result<Self> {
        let (device, context) = (choice.device, choice.context.raw());
        let entries = (needs.completions + 2 * SLOTS).min(device.max_cqe as usize);
        let receives = needs.receives.min(device.max_srq_wr as usize).min(entries / 2);
        let granted = Needs { receives, completions: entries - 2 * SLOTS, ..needs };
        let mut shape = sys::ibv_srq_init_attr::default();
        (shape.attr.max_wr, shape.attr.max_sge) = (receives as u32, 1);
        let domain = Arc::new(Domain::new(choice)?);
        // SAFETY: each object is made from living ones, and given its own counterpart.
        let (channel, completions, receives) = unsafe {
            let channel =
                Owned::new(sys::ibv_create_comp_channel(context), sys::ibv_destroy_comp_channel)?;
            let made =
                sys::ibv_create_cq(context, entries as i32, ptr::null_mut(), channel.raw(), 0);
            let completions = Owned::new(made, sys::ibv_destroy_cq)?;
            let made = sys::ibv_create_srq(domain.protection.raw(), &raw mut shape);
            let receives = Owned::new(made, sys::ibv_destroy_srq)?;
            (channel, completions, receives)
        };
        // Only trying tells how much a device takes inline.
        let takes =
            |inline: &usize| domain.make_pair(&completions, Some(&receives), *inline).is_ok();
        let inline = [SHORT, 128, 64, 32].into_iter().find(takes).unwrap_or(0);
        let datagrams = Datagrams::new(&domain, domain.make_pair(&completions, None, 0)?)?;
        let choice = &domain.choice;
        let port = Port {
            link: choice.link(),
            mtu: choice.port.active_mtu as u8,
            reads: device.max_qp_rd_atom.min(device.max_qp_init_rd_atom).min(16) as u16,
            lid: choice.port.lid.into(),
            pair: datagrams.number(),
            gid: choice.gid,
        };
        let facts = Facts { port, inline, longest: choice.port.max_msg_sz as usize, granted };
        let verbs =
            Self { pairs: Slab::new(), datagrams, receives, completions, channel, domain, facts };
        for descriptor in verbs.descriptors() {
            // SAFETY: the call takes no pointers.
            check(unsafe { libc::fcntl(descriptor.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
        }
        Ok(verbs)
    }

    fn translate(&mut self, done: &ibv_wc) -> Option<Completion> {
        if done.wr_id() & DATAGRAM != 0 {
            return self.datagrams.complete(&self.domain, done).map(Completion::Datagram);
        }
        // After an error only the id, the status, the vendor's code and the pair are filled in.
        let outcome = match done.error() {
            Some((status, vendor)) => {
                // SAFETY: the name of any status is a constant.
                let name = unsafe { text(sys::ibv_wc_status_str(status)) };
                let device = &self.domain.choice.name;
                Outcome::Failed(format!(
                    "status {status} ({name}) on {device}, vendor code {vendor:#x}"
                ))
            }
            None => match done.opcode() {
                ibv_wc_opcode::IBV_WC_RECV => Outcome::Received(done.len()),
                ibv_wc_opcode::IBV_WC_RECV_RDMA_WITH_IMM => {
                    Outcome::Announced(u32::from_be(done.imm_data))
                }
                _ => Outcome::Done,
            },
        };
        Some(Completion::Request { pair: done.qp_num, id: done.wr_id(), outcome })
    }
}

impl Fabric for Verbs {
    fn facts(&self) -> Facts {
        self.facts
    }

    unsafe fn register(&mut self, memory: Span, rights: Rights) -> io::Result<Region> {
        // SAFETY: the caller's promise.
        unsafe { self.domain.register(memory, rights) }
    }

    fn create_pair(&mut self) -> io::Result<Pair> {
        let pair =
            self.domain.make_pair(&self.completions, Some(&self.receives), self.facts.inline)?;
        let attributes = sys::ibv_qp_attr {
            port_num: self.domain.choice.number,
            qp_access_flags: (Access::IBV_ACCESS_REMOTE_WRITE | Access::IBV_ACCESS_REMOTE_READ).0,
            ..Default::default()
        };
        let mask = [Mask::IBV_QP_PKEY_INDEX, Mask::IBV_QP_PORT, Mask::IBV_QP_ACCESS_FLAGS];
        pair.advance(State::IBV_QPS_INIT, attributes, &mask)?;
        Ok(Pair { number: pair.number(), slot: self.pairs.insert(pair) })
    }

    fn connect(
        &mut self,
        pair: &Pair,
        port: &Port,
        number: u32,
        [sq_psn, rq_psn]: [u32; 2],
    ) -> io::Result<()> {
        let (own, pair) = (self.facts.port, &self.pairs[pair.slot]);
        // Each try lasts 4096 ns times a power of two, and this takes the nearest.
        let units = self.facts.granted.timeout.as_nanos() / u128::from(RETRIES + 1) / 4096;
        let attributes = sys::ibv_qp_attr {
            ah_attr: self.domain.choice.route(port),
            path_mtu: own.mtu.min(port.mtu).into(),
            dest_qp_num: number,
            rq_psn,
            sq_psn,
            max_dest_rd_atomic: own.reads as u8,
            max_rd_atomic: own.reads.min(port.reads) as u8,
            min_rnr_timer: NOT_READY_PAUSE,
            timeout: (units * 3 / 2).max(2).ilog2().min(31) as u8,
            retry_cnt: RETRIES,
            rnr_retry: NOT_READY_RETRIES,
            ..Default::default()
        };
        let to_receive = [
            Mask::IBV_QP_AV | Mask::IBV_QP_PATH_MTU | Mask::IBV_QP_DEST_QPN | Mask::IBV_QP_RQ_PSN,
            Mask::IBV_QP_MAX_DEST_RD_ATOMIC | Mask::IBV_QP_MIN_RNR_TIMER,
        ];
        let to_send = [
            Mask::IBV_QP_SQ_PSN | Mask::IBV_QP_MAX_QP_RD_ATOMIC,
            Mask::IBV_QP_TIMEOUT | Mask::IBV_QP_RETRY_CNT | Mask::IBV_QP_RNR_RETRY,
        ];
        pair.advance(State::IBV_QPS_RTR, attributes, &to_receive)?;
        pair.advance(State::IBV_QPS_RTS, attributes, &to_send)
    }

    fn destroy_pair(&mut self, pair: Pair) {
        self.pairs.remove(pair.slot);
    }

    unsafe fn post(&mut self, pair: &Pair, work: Work) -> io::Result<()> {
        use sys::ibv_wr_opcode::*;
        let (opcode, remote, flags) = match work.verb {
            Verb::Send => (IBV_WR_SEND, None, 0),
            Verb::Solicit => (IBV_WR_SEND, None, SOLICITED),
            Verb::Write(to) => (IBV_WR_RDMA_WRITE, Some(to), 0),
            Verb::Announce(to, _) => (IBV_WR_RDMA_WRITE_WITH_IMM, Some(to), 0),
            Verb::Read(from) => (IBV_WR_RDMA_READ, Some(from), 0),
        };
        let (mut piece, has_bytes) =
            (scatter(work.local, work.key.unwrap_or(0)), work.local.len > 0);
        let inline = if work.key.is_none() && has_bytes { INLINE } else { 0 };
        let mut request = sys::ibv_send_wr {
            wr_id: work.id,
            sg_list: &raw mut piece,
            // To some devices a piece of no bytes has 2 GiB.
            num_sge: has_bytes.into(),
            opcode,
            send_flags: flags | inline | if work.signaled { SIGNALED } else { 0 },
            ..Default::default()
        };
        if let Some(remote) = remote {
            (request.wr.rdma.remote_addr, request.wr.rdma.rkey) = (remote.address, remote.key);
        }
        if let Verb::Announce(_, number) = work.verb {
            request.__bindgen_anon_1.imm_data = number.to_be();
        }
        // SAFETY: the caller's promise.
        unsafe { self.domain.post(&self.pairs[pair.slot], &mut request) }
    }

    unsafe fn post_receive(&mut self, id: u64, into: Span, key: u32) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            post_receive(self.domain.calls.receive_shared, self.receives.raw(), id, into, key)
        }
    }

    fn send_datagram(&mut self, to: &Port, bytes: &[u8]) -> io::Result<()> {
        self.datagrams.send(&self.domain, to, bytes)
    }

    fn poll(&mut self, completions: &mut Vec<Completion>) -> bool {
        let mut room = [const { MaybeUninit::<ibv_wc>::uninit() }; 16];
        // SAFETY: the queue is alive, and the call fills as many entries as it says. It fails only
        // with a queue that has failed, which `take_events` reports.
        let found = unsafe {
            let (queue, most) = (self.completions.raw(), room.len() as i32);
            let count = (self.domain.calls.poll)(queue, most, room.as_mut_ptr().cast());
            room[..count.max(0) as usize].assume_init_ref()
        };
        completions.extend(found.iter().filter_map(|done| self.translate(done)));
        found.len() == room.len()
    }

    fn request_event(&mut self, every: bool) -> io::Result<()> {
        // SAFETY: the queue is alive.
        check(unsafe { (self.domain.calls.notify)(self.completions.raw(), (!every).into()) })
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        // SAFETY: the channel and the context keep them open.
        unsafe {
            let both = [(*self.channel.raw()).fd, (*self.domain.choice.context.raw()).async_fd];
            both.map(|descriptor| BorrowedFd::borrow_raw(descriptor)).into()
        }
    }

    fn take_events(&mut self) -> io::Result<()> {
        let (mut queue, mut tag, mut event) =
            (ptr::null_mut(), ptr::null_mut(), Default::default());
        // SAFETY: the objects are alive, and each event is acknowledged once.
        unsafe {
            while sys::ibv_get_cq_event(self.channel.raw(), &raw mut queue, &raw mut tag) == 0 {
                sys::ibv_ack_cq_events(queue, 1);
            }
            while sys::ibv_get_async_event(self.domain.choice.context.raw(), &raw mut event) == 0 {
                let kind = event.event_type;
                sys::ibv_ack_async_event(&raw mut event);
                // What befalls a queue pair or the port shows in the next work request.
                if let sys::IBV_EVENT_CQ_ERR
                | sys::IBV_EVENT_SRQ_ERR
                | sys::IBV_EVENT_DEVICE_FATAL = kind
                {
                    return Err(io::Error::other(text(sys::ibv_event_type_str(kind))));
                }
            }
        }
        Ok(())
    }
}
