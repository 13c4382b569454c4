//! The sending side of partitioned communication.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{Buffer, ContextId, Device, Envelope, KeptBuffer, Mode, Poll, Result, Tag, error};
use mpi_handles::BiasedLock;

use super::{Terms, no_partition, partition_size, window};
use crate::p2p::address::Route;
use crate::p2p::{Destination, MAX_TAG};
use crate::request::{Ended, Operation, Phase, Request, Status, still_active};
use crate::{Channel, Comm};

/// The operation behind the request of `MPI_Psend_init`.
pub struct PartitionedSend {
    context: ContextId,
    route: Option<Route>,
    data: KeptBuffer,
    partition_size: usize,
    round: BiasedLock<Round>,
}

struct Round {
    is_active: bool,
    is_ready: Vec<bool>,
    unready: usize,
    sends: Vec<mpi_adi::Request>,
}

impl<D: Device> Comm<D> {
    /// `MPI_Psend_init`: an inactive request for a [`PartitionedSend`] of `data`.
    ///
    /// # Safety
    /// See [the module](crate::p2p); it holds for each partition from when it is marked ready.
    pub unsafe fn partitioned_send_raw(
        &self,
        data: Buffer<'_>,
        partitions: u32,
        to: Destination,
        tag: Tag,
    ) -> Result<Request<D>> {
        let (partition_size, mut route) = (partition_size(data, partitions)?, self.route(to, tag)?);
        if let Some(route) = &mut route {
            let pair =
                MAX_TAG.0 + 1 + self.0.runtime.partitioned_sends.fetch_add(1, Relaxed) % MAX_TAG.0;
            let terms = [Terms { total: data.len() as u64, partition: partition_size as u64 }];
            route.envelope.context = route.envelope.context.offset(Channel::Partitioned as u64);
            route.envelope.note = pair;
            // SAFETY: the terms are there.
            unsafe { self.start_copy(*route, Buffer::of(&terms), Mode::Standard) }?
                .free(self.device())?;
            route.envelope.tag = Tag(pair);
        }
        let is_ready = vec![false; partitions as usize];
        let round =
            BiasedLock::new(Round { is_active: false, is_ready, unready: 0, sends: Vec::new() });
        let (context, data) = (self.context(), data.keep());
        Ok(Request::new(PartitionedSend { context, route, data, partition_size, round }))
    }
}

impl PartitionedSend {
    /// `MPI_Pready_range`: these partitions may leave. On an error none does.
    pub fn ready<D: Device>(&self, device: &D, partitions: RangeInclusive<u32>) -> Result<()> {
        let (mut round, (first, last)) = (self.round.lock(), partitions.into_inner());
        if !round.is_active {
            return Err(error!(Request, "the request is not active: call MPI_Start first"));
        } else if first > last {
            return Err(error!(Arg, "the range from {first} to {last} is empty"));
        }
        let count = round.is_ready.len();
        let marks = round.is_ready.get_mut(first as usize..=last as usize);
        let marks = marks.ok_or_else(|| no_partition(last, count))?;
        if let Some(twice) = marks.iter().position(|is_ready| *is_ready) {
            return Err(error!(
                Arg,
                "partition {} is already marked ready",
                first as usize + twice
            ));
        }
        marks.fill(true);
        let count = marks.len();
        round.unready -= count;
        self.send(device, &mut round, first, count);
        Ok(())
    }

    fn send<D: Device>(&self, device: &D, round: &mut Round, first: u32, count: usize) {
        let size = self.partition_size;
        // An empty message still has to arrive, once.
        if let Some(Route { to, envelope }) = self.route.filter(|_| size > 0 || round.unready == 0)
        {
            let part = window(self.data.get(), first as usize * size, count * size);
            let (part, envelope) =
                (part.expect("partitions have whole items"), Envelope { note: first, ..envelope });
            // SAFETY: the promise made to `partitioned_send_raw`.
            round.sends.extend(unsafe { device.start_send(to, envelope, part, Mode::Standard) });
        }
        if round.unready == 0 {
            device.wake(device.endpoint());
        }
    }
}

impl<D: Device> Operation<D> for PartitionedSend {
    fn context(&self) -> ContextId {
        self.context
    }

    fn phase(&self, device: &D) -> Phase {
        let mut round = self.round.lock();
        while round.sends.pop_if(|send| device.test(*send) != Poll::Pending).is_some() {}
        match round.is_active {
            false => Phase::Inactive,
            true if round.unready == 0 && round.sends.is_empty() => Phase::Complete,
            true => Phase::Pending,
        }
    }

    fn outcome(&self, _: &D) -> Ended {
        Ok(Status::NO_MESSAGE)
    }

    fn finish(&self, device: &D) -> Ended {
        self.round.lock().is_active = false;
        self.outcome(device)
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, device: &D) -> Result<()> {
        let mut round = self.round.lock();
        if round.is_active {
            return Err(still_active());
        }
        round.is_ready.fill(false);
        (round.is_active, round.unready) = (true, round.is_ready.len());
        if round.unready == 0 {
            self.send(device, &mut round, 0, 0);
        }
        Ok(())
    }

    fn free(&self, device: &D) -> Result<()> {
        self.round.lock().sends.drain(..).for_each(|send| device.release(send));
        Ok(())
    }
}
