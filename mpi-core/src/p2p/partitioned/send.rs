//! The sending side of partitioned communication.
//!
//! At a brisk [`Pace`], short partitions that adjoin are held, to leave as one run. A task sends
//! what is held as soon as the rank or its helper thread makes progress, so nothing waits for a
//! later call.

use std::cell::Cell;
use std::mem;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{
    Buffer, ContextId, Device, Envelope, Error, KeptBuffer, Mode, Poll, Result, Step, Tag, error,
};
use mpi_handles::BiasedLock;

use super::pace::Pace;
use super::{HERALD, SHORT, Terms, no_partition, partition_size, window};
use crate::p2p::address::Route;
use crate::p2p::{Destination, MAX_TAG};
use crate::request::{Ended, Operation, Phase, Request, Status, still_active};
use crate::{Channel, Comm};

/// The operation behind the request of `MPI_Psend_init`.
pub struct PartitionedSend {
    context: ContextId,
    sender: Arc<BiasedLock<Sender>>,
}

/// What the request shares with its task.
struct Sender {
    route: Option<Route>,
    data: KeptBuffer,
    partition_size: usize,
    is_active: bool,
    /// All true between rounds.
    is_ready: Vec<bool>,
    unready: usize,
    /// The partitions that are ready and have not left.
    held: Range<u32>,
    has_task: bool,
    has_helper: bool,
    pace: Pace,
    sends: Vec<mpi_adi::Request>,
    /// The payloads of heralds, by the first partition of their runs.
    heralds: Vec<Cell<u32>>,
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
        let sender = Arc::new(BiasedLock::new(Sender {
            route,
            data: data.keep(),
            partition_size,
            is_active: false,
            is_ready: vec![true; partitions as usize],
            unready: 0,
            held: 0..0,
            has_task: false,
            has_helper: false,
            pace: Pace::default(),
            sends: Vec::new(),
            heralds: vec![Cell::new(0); if data.len() > SHORT { partitions as usize } else { 0 }],
        }));
        Ok(Request::new(PartitionedSend { context: self.context_to(to), sender }))
    }
}

impl PartitionedSend {
    /// `MPI_Pready_range`: these partitions may leave. On an error none does.
    #[inline(always)]
    pub fn ready<D: Device>(&self, device: &D, partitions: RangeInclusive<u32>) -> Result<()> {
        let (sender, (first, last)) = (&mut *self.sender.lock(), partitions.into_inner());
        let is_first = sender.unready == sender.is_ready.len();
        let marks = sender.is_ready.get_mut(first as usize..last as usize + 1);
        let Some(marks) = marks.filter(|marks| !marks.is_empty() && !marks.contains(&true)) else {
            return Err(sender.refusal(first, last));
        };
        marks.fill(true);
        sender.hold(device, first..last + 1);
        sender.unready -= (last - first) as usize + 1;
        if sender.unready == 0 {
            sender.close(device);
            return Ok(());
        }
        let has_room = (sender.held.len() + 1) * sender.partition_size <= SHORT;
        if is_first && has_room {
            sender.pace.begin();
        }
        if !(has_room && sender.pace.is_brisk && sender.is_helped(device)) {
            sender.flush(device);
        } else if !mem::replace(&mut sender.has_task, true) {
            self.spawn_task(device);
        }
        Ok(())
    }

    #[inline(never)]
    fn spawn_task<D: Device>(&self, device: &D) {
        let shared = self.sender.clone();
        device.spawn(Box::new(move |device| {
            let mut sender = shared.lock();
            sender.flush(device);
            sender.has_task = false;
            Step::Done
        }));
    }
}

impl Sender {
    /// Whether what is held will leave even if the program makes no further call.
    #[inline(always)]
    fn is_helped<D: Device>(&mut self, device: &D) -> bool {
        self.has_helper = self.has_helper || device.need_helper().is_ok();
        self.has_helper
    }

    /// Adds a run to what is held, which leaves first unless the two adjoin.
    #[inline(always)]
    fn hold<D: Device>(&mut self, device: &D, run: Range<u32>) {
        if run.start == self.held.end {
            self.held.end = run.end;
        } else if run.end == self.held.start {
            self.held.start = run.start;
        } else {
            self.flush(device);
            self.held = run;
        }
    }

    /// Sends what is held, if that has any bytes.
    #[inline(always)]
    fn flush<D: Device>(&mut self, device: &D) {
        let run = mem::take(&mut self.held);
        if !run.is_empty() && self.partition_size > 0 {
            self.send(device, run);
        }
    }

    /// Sends the round's last run. An empty message has only this one.
    #[inline(never)]
    fn close<D: Device>(&mut self, device: &D) {
        let run = mem::take(&mut self.held);
        self.send(device, run);
        self.pace.end(self.is_ready.len() as u32);
        device.wake(device.endpoint());
    }

    #[inline(never)]
    fn send<D: Device>(&mut self, device: &D, run: Range<u32>) {
        let Some(Route { to, envelope }) = self.route else { return };
        let (first, size) = (run.start as usize, self.partition_size);
        let data = window(self.data.get(), first * size, run.len() * size);
        let data = data.expect("partitions have whole items");
        let mut send = |note, data| {
            let envelope = Envelope { note, ..envelope };
            // SAFETY: the promise made to `partitioned_send_raw`. A herald is set once in a round,
            // and outlives its send.
            if let Some(send) = unsafe { device.start_send(to, envelope, data, Mode::Standard) } {
                self.sends.push(send);
            }
        };
        if data.len() > SHORT {
            let herald = &self.heralds[first];
            herald.set(run.len() as u32);
            send(run.start | HERALD, Buffer::bytes(herald.as_ptr().cast(), size_of::<u32>()));
        }
        send(run.start, data);
    }

    /// Why these partitions cannot be marked ready.
    #[cold]
    fn refusal(&self, first: u32, last: u32) -> Error {
        if !self.is_active {
            return error!(Request, "the request is not active: call MPI_Start first");
        } else if last as usize >= self.is_ready.len() && first <= last {
            return no_partition(last, self.is_ready.len());
        }
        match (first..=last).find(|partition| self.is_ready[*partition as usize]) {
            Some(twice) => error!(Arg, "partition {twice} is already marked ready"),
            None => error!(Arg, "the range from {first} to {last} is empty"),
        }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        if !self.sends.is_empty() {
            // The round was abandoned, and the device may still read them.
            mem::forget(mem::take(&mut self.heralds));
        }
    }
}

impl<D: Device> Operation<D> for PartitionedSend {
    fn context(&self) -> ContextId {
        self.context
    }

    fn phase(&self, device: &D) -> Phase {
        let mut sender = self.sender.lock();
        while sender.sends.pop_if(|send| device.test(*send) != Poll::Pending).is_some() {}
        match sender.is_active {
            false => Phase::Inactive,
            true if sender.unready == 0 && sender.sends.is_empty() => Phase::Complete,
            true => Phase::Pending,
        }
    }

    fn outcome(&self, _: &D) -> Ended {
        Ok(Status::NO_MESSAGE)
    }

    fn finish(&self, device: &D) -> Ended {
        let mut sender = self.sender.lock();
        sender.is_active = false;
        if sender.has_task {
            drop(sender);
            device.run_tasks();
        }
        self.outcome(device)
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, device: &D) -> Result<()> {
        let sender = &mut *self.sender.lock();
        if mem::replace(&mut sender.is_active, true) {
            return Err(still_active());
        }
        sender.is_ready.fill(false);
        sender.unready = sender.is_ready.len();
        if sender.unready == 0 {
            sender.close(device);
        }
        Ok(())
    }

    fn free(&self, device: &D) -> Result<()> {
        let mut sender = self.sender.lock();
        sender.flush(device);
        sender.sends.iter().for_each(|send| device.release(*send));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mpi_adi::{Pattern, Rank};
    use mpi_device_ch3::Ch3;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::ThreadJob;
    use crate::p2p::PartitionedReceive;

    const PARTS: u32 = 12;

    /// Orders in which some neighbours follow each other, upwards and downwards.
    fn orders() -> impl Strategy<Value = Vec<u32>> {
        let runs = vec![vec![0, 1, 2, 3, 4], vec![7, 6, 5], vec![8], vec![9, 10], vec![11]];
        Just(runs).prop_shuffle().prop_map(|runs| runs.concat())
    }

    proptest! {
        #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        /// The pace is set here, since a test cannot count on being quick.
        #[test]
        fn held_partitions_arrive_without_the_later_ones(
            order in orders(),
            pause in 1..PARTS as usize,
            each in prop_oneof![0..9usize, 100..600usize],
        ) {
            ThreadJob::new(1).run(Ch3::threads, |process| {
                let (world, device) = (process.world(), process.device());
                let out: Vec<u32> = (1..).take(PARTS as usize * each).collect();
                let mut arrived = vec![0u32; out.len()];
                // SAFETY: both vectors are left alone until both requests are complete.
                let (mut send, mut receive) = unsafe {(
                    world.partitioned_send_raw(Buffer::of(&out), PARTS, Rank(0).into(), Tag(0))?,
                    world.partitioned_receive_raw(Buffer::of_mut(&mut arrived), PARTS, Rank(0).into(), Tag(0))?,
                )};
                for _ in 0..2 {
                    let sending: &PartitionedSend = send.as_view().downcast().unwrap();
                    let receiving: &PartitionedReceive = receive.as_view().downcast().unwrap();
                    let mut sender = sending.sender.lock();
                    (sender.pace.is_brisk, sender.pace.untimed) = (true, 1);
                    drop(sender);
                    send.start(device).and(receive.start(device))?;
                    let ready = |&part: &u32| sending.ready(device, part..=part);
                    order[..pause].iter().try_for_each(ready)?;
                    // Nobody but the helper makes progress meanwhile.
                    while !sending.sender.lock().held.is_empty() {
                        std::thread::sleep(std::time::Duration::from_micros(200));
                    }
                    while device.progress(world.context()) {}
                    for (step, &part) in order.iter().enumerate() {
                        assert_eq!(receiving.has_arrived(device, part)?, step < pause && each > 0);
                    }
                    order[pause..].iter().try_for_each(ready)?;
                    assert_eq!(receive.wait(device)?.count::<u32>(), out.len());
                    send.wait(device)?;
                    let any = Pattern::new(world.context_for(Channel::Partitioned), None, None);
                    assert_eq!(device.probe(any), None);
                }
                assert_eq!(arrived, out);
                Ok(())
            }).unwrap();
        }
    }
}
