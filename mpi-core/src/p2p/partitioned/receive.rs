//! The receiving side of partitioned communication.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use mpi_adi::{
    Buffer, Claim, Completion, ContextId, Device, Envelope, KeptBuffer, Pattern, Poll, Result,
    Step, Tag, error,
};
use mpi_handles::BiasedLock;

use super::{Terms, no_partition, partition_size, window};
use crate::request::{Ended, Failure, Operation, Phase, Request, Source, Status, still_active};
use crate::{Channel, Comm};

/// The operation behind the request of `MPI_Precv_init`.
pub struct PartitionedReceive(Arc<BiasedLock<Receiver>>);

/// What the request shares with the task that takes its messages.
struct Receiver {
    context: ContextId,
    into: KeptBuffer,
    partition_size: usize,
    pairing: Pairing,
    /// One item, on the heap for the device to fill.
    terms: Vec<Terms>,
    has_task: bool,
    is_active: bool,
    /// The bytes of this round that no message has been found for, once the terms are known.
    unclaimed: Option<usize>,
    parts: VecDeque<Part>,
    /// The bytes that have arrived in each partition.
    arrived: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Pairing {
    /// The source is `MPI_PROC_NULL`.
    Nobody,
    /// The receive of the terms.
    Awaited(mpi_adi::Request),
    /// The envelope that the terms came in.
    Made(Envelope),
}

/// One message on its way in.
struct Part {
    receive: mpi_adi::Request,
    offset: usize,
    len: usize,
    /// Where it lands first if it starts or ends inside an item with gaps.
    staged: Vec<u8>,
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
        let (partition_size, mut terms) =
            (partition_size(into, partitions)?, vec![Terms::default()]);
        let pairing = match self.origin(from, Some(tag))? {
            None => Pairing::Nobody,
            Some(origin) if origin.from.is_none() => {
                return Err(error!(Rank, "a partitioned receive cannot take MPI_ANY_SOURCE"));
            }
            Some(origin) => {
                let context = self.context_for(Channel::Partitioned);
                let pattern = Pattern::new(context, origin.pattern.source(), Some(tag));
                let room = Buffer::of_mut(&mut terms);
                // SAFETY: the task keeps the terms, and nothing reads them, until they have arrived.
                Pairing::Awaited(unsafe { self.device().start_receive(origin.from, pattern, room) })
            }
        };
        let this = PartitionedReceive(Arc::new(BiasedLock::new(Receiver {
            context: self.context(),
            into: into.keep(),
            partition_size,
            pairing,
            terms,
            has_task: false,
            is_active: false,
            unclaimed: None,
            parts: VecDeque::new(),
            arrived: vec![0; partitions as usize],
        })));
        this.keep_going(self.device());
        Ok(Request::new(this))
    }
}

impl PartitionedReceive {
    /// `MPI_Parrived`: makes progress, and says whether the program may read this partition.
    pub fn has_arrived<D: Device>(&self, device: &D, partition: u32) -> Result<bool> {
        let look = || -> Result<_> {
            let receiver = self.0.lock();
            let count = receiver.arrived.len();
            let bytes = receiver.arrived.get(partition as usize);
            let bytes = *bytes.ok_or_else(|| no_partition(partition, count))?;
            // An empty partition arrives with the whole message.
            let is_full = bytes > 0 && bytes == receiver.partition_size;
            Ok((is_full || receiver.phase() != Phase::Pending, receiver.context))
        };
        let (has_arrived, lane) = look()?;
        Ok(has_arrived || device.progress(lane) && look().is_ok_and(|again| again.0))
    }

    /// Makes sure of a task while the terms or a round's messages are due.
    fn keep_going<D: Device>(&self, device: &D) {
        if mem::replace(&mut self.0.lock().has_task, true) {
            // It may have gone idle before this round began.
            return device.wake(device.endpoint());
        }
        let shared = self.0.clone();
        device.spawn(Box::new(move |device| {
            let mut receiver = shared.lock();
            let has_advanced = receiver.advance(device);
            receiver.has_task = receiver.phase() == Phase::Pending
                || matches!(receiver.pairing, Pairing::Awaited(_));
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
}

impl Receiver {
    fn phase(&self) -> Phase {
        let is_drained = self.unclaimed == Some(0) && self.parts.is_empty();
        match self.is_active {
            false => Phase::Inactive,
            true if is_drained || matches!(self.pairing, Pairing::Nobody) => Phase::Complete,
            true => Phase::Pending,
        }
    }

    /// Takes whatever has come, and says whether anything had.
    fn advance<D: Device>(&mut self, device: &D) -> bool {
        if let Pairing::Awaited(receive) = self.pairing
            && let Poll::Ready(completion) = device.test(receive)
        {
            self.pairing = Pairing::Made(completion.envelope);
        }
        let (Pairing::Made(terms), true) = (self.pairing, self.is_active) else { return false };
        let pattern = Pattern::exactly(&Envelope { tag: Tag(terms.note), ..terms });
        // An empty message counts as one byte. Messages beyond the total are the next round's.
        let mut unclaimed = self.unclaimed.unwrap_or((self.terms[0].total as usize).max(1));
        let mut has_advanced = false;
        while unclaimed > 0
            && let Some((claim, found)) = device.claim(pattern)
        {
            unclaimed = unclaimed.saturating_sub(found.length.max(1));
            self.take(device, claim, found);
            has_advanced = true;
        }
        self.unclaimed = Some(unclaimed);
        while let Some(part) =
            self.parts.pop_front_if(|part| device.test(part.receive) != Poll::Pending)
        {
            self.record(&part);
            has_advanced = true;
        }
        has_advanced
    }

    fn take<D: Device>(&mut self, device: &D, claim: Claim, found: Completion) {
        let whole = self.into.get();
        let offset =
            (self.terms[0].partition as usize).saturating_mul(found.envelope.note as usize);
        let offset = offset.min(whole.len());
        let (len, mut staged) = (found.length.min(whole.len() - offset), Vec::<u8>::new());
        let room = window(whole, offset, len).unwrap_or_else(|| {
            staged.resize(len, 0);
            Buffer::bytes(staged.as_mut_ptr(), len)
        });
        // SAFETY: the promise made to `partitioned_receive_raw`; the part keeps what is staged.
        let receive = unsafe { device.start_receive_claimed(claim, room) };
        self.parts.push_back(Part { receive, offset, len, staged });
    }

    fn record(&mut self, part: &Part) {
        if !part.staged.is_empty() {
            // SAFETY: the promise made to `partitioned_receive_raw`; `take` kept it in bounds.
            unsafe { self.into.get().unpack(part.offset, &part.staged) };
        }
        let (mut at, end) = (part.offset, part.offset + part.len);
        while at < end {
            let partition = at / self.partition_size;
            let next = end.min((partition + 1) * self.partition_size);
            self.arrived[partition] += next - at;
            at = next;
        }
    }
}

impl<D: Device> Operation<D> for PartitionedReceive {
    fn context(&self) -> ContextId {
        self.0.lock().context
    }

    fn phase(&self, _: &D) -> Phase {
        self.0.lock().phase()
    }

    fn outcome(&self, _: &D) -> Ended {
        let receiver = self.0.lock();
        let Pairing::Made(envelope) = receiver.pairing else { return Ok(Status::NO_MESSAGE) };
        let (length, room) = (receiver.terms[0].total as usize, receiver.into.get().len());
        let envelope = Envelope { context: receiver.context, ..envelope };
        if length > room {
            return Err(Failure::truncated(
                envelope.context,
                envelope.source,
                envelope.tag,
                length,
                room,
            ));
        }
        Ok(Status::of_message(&envelope, length))
    }

    fn finish(&self, device: &D) -> Ended {
        self.0.lock().is_active = false;
        self.outcome(device)
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, device: &D) -> Result<()> {
        let mut receiver = self.0.lock();
        if receiver.is_active {
            return Err(still_active());
        }
        receiver.arrived.fill(0);
        (receiver.is_active, receiver.unclaimed) = (true, None);
        drop(receiver);
        self.keep_going(device);
        Ok(())
    }
}
