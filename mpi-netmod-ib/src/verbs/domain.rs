//! The protection domain, in which memory is registered and queue pairs are made and given work.

use std::sync::Arc;
use std::{io, ptr};

use ibverbs::{ibv_access_flags as Access, ibv_qp_type, ibv_wc};
use ibverbs_sys as sys;
use mpi_adi::Span;

use super::datagrams::SLOTS;
use super::objects::{Owned, check};
use super::ports::Choice;
use crate::fabric::{DEPTH, Region, Rights};

pub type Post<Queue, Request> =
    unsafe extern "C" fn(*mut Queue, *mut Request, *mut *mut Request) -> i32;

/// The provider's data path, which the C header reaches through inline functions.
pub struct Calls {
    send: Post<sys::ibv_qp, sys::ibv_send_wr>,
    pub receive: Post<sys::ibv_qp, sys::ibv_recv_wr>,
    pub receive_shared: Post<sys::ibv_srq, sys::ibv_recv_wr>,
    pub poll: unsafe extern "C" fn(*mut sys::ibv_cq, i32, *mut ibv_wc) -> i32,
    pub notify: unsafe extern "C" fn(*mut sys::ibv_cq, i32) -> i32,
}

/// What every registration keeps alive.
pub struct Domain {
    pub protection: Owned<sys::ibv_pd>,
    pub choice: Choice,
    pub calls: Calls,
}

pub fn scatter(memory: Span, lkey: u32) -> sys::ibv_sge {
    sys::ibv_sge { addr: memory.address as u64, length: memory.len as u32, lkey }
}

/// # Safety
/// `queue` must be alive, and the memory writable until the completion.
#[inline]
pub unsafe fn post_receive<Queue>(
    post: Post<Queue, sys::ibv_recv_wr>,
    queue: *mut Queue,
    wr_id: u64,
    into: Span,
    key: u32,
) -> io::Result<()> {
    let mut piece = scatter(into, key);
    let mut request =
        sys::ibv_recv_wr { wr_id, next: ptr::null_mut(), sg_list: &raw mut piece, num_sge: 1 };
    // SAFETY: the caller's promise.
    check(unsafe { post(queue, &raw mut request, &mut ptr::null_mut()) })
}

impl Domain {
    pub fn new(choice: Choice) -> io::Result<Self> {
        // SAFETY: the context is alive, and the functions are a pair.
        let (ops, protection) = unsafe {
            let context = choice.context.raw();
            ((*context).ops, Owned::new(sys::ibv_alloc_pd(context), sys::ibv_dealloc_pd)?)
        };
        let calls = || {
            Some(Calls {
                send: ops.post_send?,
                receive: ops.post_recv?,
                receive_shared: ops.post_srq_recv?,
                poll: ops.poll_cq?,
                notify: ops.req_notify_cq?,
            })
        };
        Ok(Self { protection, choice, calls: calls().ok_or(io::ErrorKind::Unsupported)? })
    }

    /// # Safety
    /// As for [`Fabric::register`](crate::fabric::Fabric::register).
    pub unsafe fn register(self: &Arc<Self>, memory: Span, rights: Rights) -> io::Result<Region> {
        let flags = [
            Access::IBV_ACCESS_LOCAL_WRITE,
            Access::IBV_ACCESS_REMOTE_WRITE,
            Access::IBV_ACCESS_REMOTE_READ,
        ];
        let flags = flags[..rights as usize].iter().fold(0, |all, one| all | one.0.cast_signed());
        let start = ptr::with_exposed_provenance_mut(memory.address);
        // SAFETY: the caller's promise; the functions are a pair, and a region's keys never change.
        unsafe {
            let made = sys::ibv_reg_mr(self.protection.raw(), start, memory.len, flags);
            let owned = Owned::new(made, sys::ibv_dereg_mr)?;
            let guard = Box::new((owned, self.clone()));
            Ok(Region { local: (*made).lkey, remote: (*made).rkey, guard })
        }
    }

    /// # Safety
    /// What the request points to must be valid.
    #[inline]
    pub unsafe fn post(
        &self,
        pair: &Owned<sys::ibv_qp>,
        work: &mut sys::ibv_send_wr,
    ) -> io::Result<()> {
        // SAFETY: the caller's promise.
        check(unsafe { (self.calls.send)(pair.raw(), work, &mut ptr::null_mut()) })
    }

    /// A reliable queue pair if it has shared `receives`, or else one for datagrams.
    pub fn make_pair(
        &self,
        completions: &Owned<sys::ibv_cq>,
        receives: Option<&Owned<sys::ibv_srq>>,
        inline: usize,
    ) -> io::Result<Owned<sys::ibv_qp>> {
        let own = u32::from(receives.is_none());
        let mut attributes = sys::ibv_qp_init_attr {
            send_cq: completions.raw(),
            recv_cq: completions.raw(),
            srq: receives.map_or(ptr::null_mut(), Owned::raw),
            cap: sys::ibv_qp_cap {
                max_send_wr: receives.map_or(SLOTS, |_| DEPTH) as u32,
                max_recv_wr: own * SLOTS as u32,
                max_send_sge: 1,
                max_recv_sge: own,
                max_inline_data: inline as u32,
            },
            qp_type: receives.map_or(ibv_qp_type::IBV_QPT_UD, |_| ibv_qp_type::IBV_QPT_RC),
            ..Default::default()
        };
        // SAFETY: the queues are alive, and the functions are a pair.
        unsafe {
            let made = sys::ibv_create_qp(self.protection.raw(), &raw mut attributes);
            Owned::new(made, sys::ibv_destroy_qp)
        }
    }
}
