//! Duplicating a communicator without waiting.

use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{Buffer, Device, Poll, Rank, Result, Tag};
use mpi_handles::locked;

use crate::context::{Grant, Lease};
use crate::relay::Branch;
use crate::request::{Request, Status, Turn};
use crate::{Channel, Comm};

/// A broadcast of a grant, for a duplicate whose original has no lease left.
struct Delivery<D: Device> {
    original: Comm<D>,
    copy: Comm<D>,
    tag: Tag,
    branch: Branch,
    /// Boxed, as it must not move while the device has it.
    grant: Box<[Grant; 1]>,
    pending: Vec<mpi_adi::Request>,
}

impl<D: Device> Comm<D> {
    /// Like [`dup`](Self::dup). The duplicate must not be used until the request is complete.
    pub fn start_dup(&self) -> Result<(Self, Request<D>)> {
        self.require_processes()?;
        if let Some(lease) = locked(&self.0.stock).take() {
            return Ok((self.child(lease, self.shape()), Request::COMPLETE));
        }
        let copy = self.child(Lease::PENDING, self.shape());
        let (everyone, position) = self.everyone();
        let mut delivery = Delivery {
            original: self.clone(),
            copy: copy.clone(),
            // Tag 0 belongs to the blocking calls.
            tag: Tag(1 + self.0.idups.fetch_add(1, Relaxed) % i32::MAX as u32),
            branch: Branch::new(&everyone, Rank(0), position),
            grant: Box::default(),
            pending: Vec::new(),
        };
        delivery.start();
        Ok((copy, Request::spawn(self.device(), self.context(), move |_| delivery.turn())))
    }
}

impl<D: Device> Delivery<D> {
    fn start(&mut self) {
        let relay = self.original.relay(Channel::Setup, self.tag);
        let Some(parent) = self.branch.parent else { return self.grant[0] = relay.runtime.issue() };
        let (device, into) = (self.original.device(), Buffer::of_mut(&mut *self.grant));
        // SAFETY: the grant is left alone until nothing is pending.
        self.pending
            .push(unsafe { device.start_receive(Some(parent), relay.pattern(parent), into) });
    }

    fn turn(&mut self) -> Turn {
        let (device, relay) =
            (self.original.device(), self.original.relay(Channel::Setup, self.tag));
        self.pending.retain(|&request| device.test(request) == Poll::Pending);
        if self.pending.is_empty() && self.copy.context() == Lease::PENDING.context() {
            let lease =
                relay.runtime.accept(self.grant[0], &[self.copy.group(), self.copy.peers()]);
            *locked(&self.copy.0.stock) = lease.stock();
            self.copy.0.context.store(lease.context().0, Relaxed);
            // SAFETY: the grant is not written again, and lives until nothing is pending.
            let send = |&child| unsafe { relay.start_send(child, &*self.grant) };
            self.pending.extend(self.branch.children.iter().filter_map(send));
        }
        if self.pending.is_empty() { Turn::Done(Ok(Status::EMPTY)) } else { Turn::Idle }
    }
}
