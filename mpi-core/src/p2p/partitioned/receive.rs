//! The receiving side of partitioned communication.
//!
//! A task takes a round's messages, so that they arrive whatever the program waits for. A thread
//! that waits for the round itself takes over, since a blocking receive is much quicker.

use std::mem;
use std::sync::Arc;

use mpi_adi::{
    Buffer, ContextId, Device, Endpoint, Envelope, Pattern, Poll, Result, Step, Tag, error,
};
use mpi_handles::BiasedLock;

use super::intake::{Intake, Target};
use super::{Terms, no_partition, partition_size};
use crate::request::{Ended, Failure, Operation, Phase, Request, Source, Status, still_active};
use crate::{Channel, Comm};

/// The operation behind the request of `MPI_Precv_init`.
pub struct PartitionedReceive {
    context: ContextId,
    receiver: Arc<BiasedLock<Receiver>>,
}

/// What the request shares with its task.
struct Receiver {
    target: Target,
    pairing: Pairing,
    has_task: bool,
    is_active: bool,
    /// A waiter has taken over this round.
    is_attended: bool,
}

enum Pairing {
    /// The source is `MPI_PROC_NULL`.
    Nobody,
    Awaited {
        receive: mpi_adi::Request,
        from: Option<Endpoint>,
        /// One item, on the heap for the device to fill.
        terms: Vec<Terms>,
    },
    Made(Intake),
}

impl<D: Device> Comm<D> {
    /// `MPI_Precv_init`: an inactive request for a [`PartitionedReceive`] into `into`.
    ///
    /// # Safety
    /// See [the module](crate::p2p); in each round it holds for a partition until it has arrived.
    pub unsafe fn partitioned_receive_raw(
        &self,
        into: Buffer<'_>,
        partitions: u32,
        from: Source,
        tag: Tag,
    ) -> Result<Request<D>> {
        let partition_size = partition_size(into, partitions)?;
        let origin = self.origin(from, Some(tag))?;
        let context = origin.map_or(self.context(), |origin| origin.pattern.context());
        let pairing = match origin {
            None => Pairing::Nobody,
            Some(origin) if origin.from.is_none() => {
                return Err(error!(Rank, "a partitioned receive cannot take MPI_ANY_SOURCE"));
            }
            Some(origin) => {
                let context = context.offset(Channel::Partitioned as u64);
                let pattern = Pattern::new(context, origin.pattern.source(), Some(tag));
                let (from, mut terms) = (origin.from, vec![Terms::default()]);
                let room = Buffer::of_mut(&mut terms);
                // SAFETY: the task keeps the terms, and nothing reads them, until they have arrived.
                let receive = unsafe { self.device().start_receive(from, pattern, room) };
                Pairing::Awaited { receive, from, terms }
            }
        };
        let receiver = Arc::new(BiasedLock::new(Receiver {
            target: Target {
                into: into.keep(),
                partition_size,
                arrived: vec![0; partitions as usize],
            },
            pairing,
            has_task: true,
            is_active: false,
            is_attended: false,
        }));
        let this = PartitionedReceive { context, receiver };
        this.spawn_task(self.device());
        Ok(Request::new(this))
    }
}

impl PartitionedReceive {
    /// `MPI_Parrived`: makes progress, and says whether the program may read this partition.
    pub fn has_arrived<D: Device>(&self, device: &D, partition: u32) -> Result<bool> {
        let look = || -> Result<_> {
            let mut receiver = self.receiver.lock();
            if receiver.is_attended {
                receiver.advance(device);
            }
            let Target { arrived, partition_size, .. } = &receiver.target;
            let bytes = arrived.get(partition as usize);
            let bytes = *bytes.ok_or_else(|| no_partition(partition, arrived.len()))?;
            // An empty partition arrives with the whole message.
            Ok(bytes > 0 && bytes == *partition_size || receiver.phase() != Phase::Pending)
        };
        Ok(look()? || device.progress(self.context) && look()?)
    }

    /// The task lasts while the terms are due, or the messages of a round that nobody attends.
    fn spawn_task<D: Device>(&self, device: &D) {
        let shared = self.receiver.clone();
        device.spawn(Box::new(move |device| {
            let mut receiver = shared.lock();
            let has_advanced = receiver.advance(device);
            receiver.has_task = receiver.phase() == Phase::Pending && !receiver.is_attended
                || matches!(receiver.pairing, Pairing::Awaited { .. });
            match receiver.has_task {
                true if has_advanced => Step::Advanced,
                true => Step::Idle,
                false => {
                    device.wake(device.endpoint());
                    Step::Done
                }
            }
        }));
    }

    /// Takes the round's short runs and heralds as they come, if the terms are known.
    fn attend<D: Device>(&self, device: &D) {
        let mut receiver = self.receiver.lock();
        let is_due = receiver.is_active && matches!(receiver.pairing, Pairing::Made(_));
        if !is_due || mem::replace(&mut receiver.is_attended, true) {
            return;
        }
        if receiver.has_task {
            drop(receiver);
            device.run_tasks();
            receiver = self.receiver.lock();
        }
        while let Pairing::Made(intake) = &mut receiver.pairing
            && let Some(next) = intake.next()
        {
            drop(receiver);
            // SAFETY: nobody else takes a message in a round that is attended.
            let found = unsafe { next.wait(device) };
            receiver = self.receiver.lock();
            if let Receiver { pairing: Pairing::Made(intake), target, .. } = &mut *receiver {
                intake.take(device, target, found);
            }
        }
        // Another thread may be watching the request.
        device.wake(device.endpoint());
    }
}

impl Receiver {
    #[inline]
    fn phase(&self) -> Phase {
        match &self.pairing {
            _ if !self.is_active => Phase::Inactive,
            Pairing::Nobody => Phase::Complete,
            Pairing::Made(intake) if intake.is_drained() => Phase::Complete,
            _ => Phase::Pending,
        }
    }

    /// Takes whatever has come, and says whether anything had.
    fn advance<D: Device>(&mut self, device: &D) -> bool {
        if let Pairing::Awaited { receive, from, terms } = &self.pairing
            && let Poll::Ready(completion) = device.test(*receive)
        {
            self.pairing = Pairing::Made(Intake::new(terms[0], *from, completion.envelope));
        }
        let (Pairing::Made(intake), true) = (&mut self.pairing, self.is_active) else {
            return false;
        };
        let has_taken = !self.is_attended && intake.poll(device, &mut self.target);
        intake.collect(device, &mut self.target) || has_taken
    }

    fn outcome(&self, context: ContextId) -> Ended {
        let Pairing::Made(intake) = &self.pairing else { return Ok(Status::NO_MESSAGE) };
        let (length, room) = (intake.terms.total as usize, self.target.into.get().len());
        let Envelope { source, tag, .. } = intake.envelope;
        if length > room {
            return Err(Failure::truncated(context, source, tag, length, room));
        }
        Ok(Status::of_message(&intake.envelope, length))
    }

    fn finish(&mut self, context: ContextId) -> Ended {
        (self.is_active, self.is_attended) = (false, false);
        self.outcome(context)
    }
}

impl<D: Device> Operation<D> for PartitionedReceive {
    fn context(&self) -> ContextId {
        self.context
    }

    fn phase(&self, _: &D) -> Phase {
        self.receiver.lock().phase()
    }

    fn outcome(&self, _: &D) -> Ended {
        self.receiver.lock().outcome(self.context)
    }

    fn finish(&self, _: &D) -> Ended {
        self.receiver.lock().finish(self.context)
    }

    fn wait(&self, device: &D) -> Ended {
        self.attend(device);
        device.wait_until(self.context, || {
            let mut receiver = self.receiver.lock();
            if receiver.phase() == Phase::Pending && receiver.is_attended {
                receiver.advance(device);
            }
            match receiver.phase() {
                Phase::Pending => None,
                Phase::Complete => Some(receiver.finish(self.context)),
                Phase::Inactive => Some(Ok(Status::EMPTY)),
            }
        })
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, device: &D) -> Result<()> {
        let mut receiver = self.receiver.lock();
        if mem::replace(&mut receiver.is_active, true) {
            return Err(still_active());
        }
        receiver.target.arrived.fill(0);
        if let Pairing::Made(intake) = &mut receiver.pairing {
            intake.restart();
        }
        let had_task = mem::replace(&mut receiver.has_task, true);
        drop(receiver);
        // A task may have gone idle before this round began.
        if had_task {
            device.wake(device.endpoint())
        } else {
            self.spawn_task(device)
        }
        Ok(())
    }
}
