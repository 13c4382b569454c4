//! The cycle of a checkpoint: hold, drain, close, and connect again.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier};
use std::thread;

use mpi_adi::{Buffer, Device, Endpoint, Mode, OtherJobs, Settings};
use mpi_device_ch3::Ch3;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{CONTEXT, bytes, drive, envelope, pair, seeded, tagged};

const RANKS: usize = 3;
/// A length for each protocol.
const LENGTHS: [usize; 6] = [0, 9, 20_000, 100_000, 200_000, 1_500_000];

fn over_tcp() -> Vec<Arc<Ch3>> {
    Ch3::threads(RANKS, &Settings::default().with("FERRY_TRANSPORTS", "tcp")).unwrap()
}

/// Takes every device through a cycle, each from a thread of its own.
fn cycle(devices: &[Arc<Ch3>]) {
    let (barrier, drained) = (Barrier::new(devices.len()), AtomicUsize::new(0));
    let follow = |device: &Ch3| {
        let mut hold = device.hold().unwrap();
        barrier.wait();
        hold.drain();
        drained.fetch_add(1, SeqCst);
        while drained.load(SeqCst) < devices.len() {
            hold.drain();
            thread::yield_now();
        }
        hold.close();
        barrier.wait();
        hold.reopen().unwrap();
    };
    thread::scope(|scope| devices.iter().for_each(|device| _ = scope.spawn(|| follow(device))));
}

proptest! {
    #![proptest_config(seeded(24))]

    /// The devices are given single turns between cycles, so that these meet every stage of a message.
    #[test]
    fn messages_at_any_stage_arrive_whole_and_in_order(
        messages in vec((0..RANKS, 1..RANKS, 0..LENGTHS.len(), any::<bool>()), 1..8),
        rounds in vec(vec(0..RANKS, 0..4), 1..5),
    ) {
        let devices = over_tcp();
        let data: Vec<_> = messages.iter().enumerate().map(|(seed, each)| bytes(LENGTHS[each.2], seed)).collect();
        let mut into: Vec<_> = data.iter().map(|data| vec![0u8; data.len()]).collect();
        let mut requests = Vec::new();
        let mut receive = |index: usize| {
            let (from, step, _, _) = messages[index];
            let (device, buffer) = (&devices[(from + step) % RANKS], Buffer::of_mut(&mut into[index]));
            // SAFETY: the vector outlives the request.
            (device, unsafe { device.start_receive(None, tagged(from as u32), buffer) })
        };
        for (&(from, step, _, synchronous), data) in messages.iter().zip(&data) {
            let to = Endpoint(((from + step) % RANKS) as u32);
            let mode = if synchronous { Mode::Synchronous } else { Mode::Standard };
            // SAFETY: the vector outlives the request.
            let send = unsafe { devices[from].start_send(to, envelope(from as u32), Buffer::of(data), mode) };
            requests.extend(send.map(|send| (&devices[from], send)));
        }
        let mut unposted = 0..messages.len();
        for turns in rounds {
            for rank in turns {
                requests.extend(unposted.next().map(&mut receive));
                devices[rank].progress(CONTEXT);
            }
            cycle(&devices);
        }
        requests.extend(unposted.map(&mut receive));
        requests.into_iter().for_each(|(device, request)| _ = drive(&devices, device, request));
        prop_assert!(into == data);
    }
}

#[test]
fn ranks_that_wait_or_send_meanwhile_go_on() {
    let (devices, over) = (over_tcp(), AtomicBool::new(false));
    let pass_round = |rank: usize| {
        let (device, next) = (&devices[rank], Endpoint(((rank + 1) % RANKS) as u32));
        for lap in 0.. {
            let length = LENGTHS[1 + lap % 5];
            let mut data = bytes(length, lap);
            let receive = |data: &mut [u8]| {
                // SAFETY: it returns when the message is there.
                unsafe { device.receive(None, tagged(0), Buffer::of_mut(data)) };
                assert!(data[1..] == bytes(length, lap)[1..]);
            };
            data[0] = over.load(SeqCst).into();
            (rank > 0).then(|| receive(&mut data));
            // SAFETY: the vector outlives the request.
            let send =
                unsafe { device.start_send(next, envelope(0), Buffer::of(&data), Mode::Standard) };
            send.map(|send| device.wait(send));
            (rank == 0).then(|| receive(&mut data));
            if data[0] == 1 {
                return;
            }
        }
    };
    thread::scope(|scope| {
        (0..RANKS).for_each(|rank| _ = scope.spawn(move || pass_round(rank)));
        for _ in 0..40 {
            cycle(&devices);
        }
        over.store(true, SeqCst);
    });
}

#[test]
fn a_rank_that_has_closed_or_opened_a_port_is_not_held() {
    let [closed, sociable] = pair(2, &[]);
    drop(closed.hold().unwrap());
    closed.close();
    assert!(closed.hold().err().unwrap().cause().contains("MPI_Finalize"));
    sociable.card().unwrap();
    assert!(sociable.hold().err().unwrap().cause().contains("another job"));
}

#[test]
fn a_device_that_is_to_be_held_does_without_infiniband() {
    let setting =
        mpi_device_ch3::SETTINGS.iter().find(|each| each.name == "FERRY_TRANSPORTS").unwrap();
    for (given, left) in [(setting.default, "shm,tcp"), ("ib,tcp", "tcp"), ("shm", "shm")] {
        let settings = Ch3::for_checkpoints(Settings::default().with(setting.name, given));
        assert_eq!(settings.unwrap().text(setting), left);
    }
}
