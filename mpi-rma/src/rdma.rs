//! Puts and gets that the network makes without their target's help.
//!
//! Accumulates never go this way. An adapter's atomics are not atomic against the target's CPU,
//! which applies the operations and datatypes that adapters lack.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use mpi_adi::{Buffer, Device, Direction, RemoteAccess, Span, Ticket};

use crate::Window;
use crate::action::{Access, Action};
use crate::state::Member;

impl<D: Device> Window<D> {
    /// Starts an access between two runs, if the network can. `remote` is in the member's addresses.
    ///
    /// # Safety
    /// The operand must be readable now, and the result writable until it has arrived.
    pub(crate) unsafe fn try_rdma(
        &self,
        to: &Member,
        remote: Buffer<'_>,
        access: &Access<'_>,
    ) -> bool {
        let (direction, local) = match access.action {
            Action::Put => (Direction::Put, access.operand),
            Action::Get => (Direction::Get, access.result),
            _ => return false,
        };
        let (Some(local), Some(remote)) = (local.contiguous(), remote.contiguous()) else {
            return false;
        };
        let local = Span { address: local.expose_provenance(), len: access.len };
        let access = RemoteAccess { direction, local, lease: to.lease, address: remote.addr() };
        // SAFETY: the caller's promise, and a put is waited for here.
        let Some(ticket) = (unsafe { self.device().start_access(to.endpoint, access) }) else {
            return false;
        };
        self.messaged.store(true, Relaxed);
        to.ticket.fetch_max(if direction == Direction::Get { ticket.0 } else { 0 }, Relaxed);
        if direction == Direction::Put {
            to.puts.fetch_add(1, Relaxed);
            self.await_ticket(to, ticket);
        }
        true
    }

    fn await_ticket(&self, to: &Member, ticket: Ticket) {
        if ticket != Ticket::default() {
            self.wait(|| self.device().is_accessed(to.endpoint, ticket));
        }
    }

    /// Waits for the gets from `members` and, if `remotely`, until the puts are in their memory.
    pub(crate) fn settle_rdma<'m>(
        &self,
        members: impl Iterator<Item = &'m Member> + Clone,
        remotely: bool,
    ) {
        let members = members.filter(|member| member.lease != 0);
        for to in members.clone().filter(|_| remotely) {
            let puts = to.puts.load(Relaxed);
            if to.flushed_puts.load(Acquire) < puts {
                // SAFETY: a flush has no memory.
                let flush = unsafe { self.device().start_access(to.endpoint, Default::default()) };
                to.ticket.fetch_max(flush.unwrap_or_default().0, Relaxed);
                // A thread that finds these puts flushed must also find the ticket to wait for.
                to.flushed_puts.fetch_max(puts, Release);
            }
        }
        members.for_each(|to| self.await_ticket(to, Ticket(to.ticket.load(Relaxed))));
    }
}
