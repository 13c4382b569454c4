//! Loom models of the rings and of the sleep hand-shake, on the very source that the crate uses.

use std::mem::MaybeUninit;
use std::ptr::slice_from_raw_parts_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use loom::sync::Arc;
use loom::thread;
use mpi_adi::Header;

#[allow(dead_code)]
#[path = "../src/bell.rs"]
mod bell;
#[allow(dead_code)]
#[path = "../src/ring.rs"]
mod ring;

use ring::{Body, Consumer, Control, Producer, Reservation, Ring, Signature, Slot};

/// Loom's stand-ins for `src/sync.rs`.
mod sync {
    use std::sync::atomic::Ordering::{Relaxed, SeqCst};

    pub use loom::cell::UnsafeCell;
    use loom::sync::atomic::fence;
    pub use loom::sync::atomic::{AtomicU32, AtomicU64};
    use loom::sync::{Condvar, Mutex};

    loom::lazy_static! {
        static ref KERNEL: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
    }

    /// Together, the waker's compiler fence and the sleeper's short nap act as two full fences.
    pub fn light_fence() {
        fence(SeqCst);
    }

    pub fn settle(_: &AtomicU32, _: u32) {
        fence(SeqCst);
    }

    /// Never times out, so that a lost wake-up is a deadlock, which loom reports.
    pub fn futex_wait(word: &AtomicU32, value: u32, _: std::time::Duration) {
        let queue = KERNEL.0.lock().unwrap();
        if word.load(Relaxed) == value {
            drop(KERNEL.1.wait(queue));
        }
    }

    pub fn futex_wake(_: &AtomicU32) {
        let _queue = KERNEL.0.lock().unwrap();
        KERNEL.1.notify_all();
    }

    pub fn boot() {
        let _ = &*KERNEL;
    }
}

fn model(scenario: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(scenario);
}

/// Runs `scenario` on a ring of two slots, so that three frames reuse one.
fn with_ring(scenario: impl FnOnce(Ring)) {
    let slot = || Slot {
        label: 0.into(),
        body: Body { words: [0; 3], inline: [MaybeUninit::new(0); ring::INLINE] }.into(),
    };
    let (control, slots, mut stage) = (Control::default(), [slot(), slot()], [0; 256]);
    let stage = slice_from_raw_parts_mut(stage.as_mut_ptr(), stage.len());
    // SAFETY: the parts are zeroed, and each scenario joins its threads.
    scenario(unsafe { Ring::new(&control, slots.as_slice(), stage) });
}

/// Odd frames are staged and even ones inline.
fn length(number: u8) -> usize {
    if number % 2 == 1 { 64 } else { 8 }
}

fn produce(source: u16, frames: u8, mut reserve: impl FnMut(usize) -> Option<Reservation>) {
    for number in 0..frames {
        let room = loop {
            match reserve(length(number)) {
                Some(room) => break room,
                None => thread::yield_now(),
            }
        };
        let header = Header { kind: number, words: [number.into(); 3] };
        room.publish(Signature::new(source, 0), header, |payload| {
            payload.fill(MaybeUninit::new(number))
        });
    }
}

/// Checks that each source's frames come whole and in order.
fn consume(ring: Ring, frames: [u8; 2]) {
    let (mut consumer, mut seen) = (Consumer::new(ring), [0; 2]);
    while seen != frames {
        let Some(frame) = consumer.peek() else {
            thread::yield_now();
            continue;
        };
        let number = seen[usize::from(frame.source)];
        seen[usize::from(frame.source)] += 1;
        assert_eq!(frame.header, Header { kind: number, words: [number.into(); 3] });
        assert_eq!(frame.payload, vec![number; length(number)]);
        if consumer.advance(length(number)) {
            consumer.report();
        }
    }
}

#[test]
fn a_private_ring_delivers_in_order_without_a_race() {
    model(|| {
        with_ring(|ring| {
            let producer = thread::spawn(move || {
                let mut producer = Producer::new(ring);
                produce(0, 4, |len| {
                    producer
                        .reserve(len)
                        .or_else(|| producer.refresh().then(|| producer.reserve(len))?)
                });
            });
            consume(ring, [4, 0]);
            producer.join().unwrap();
        });
    });
}

#[test]
fn a_shared_queue_keeps_each_producers_order_without_a_race() {
    model(|| {
        with_ring(|ring| {
            let start = |source| {
                thread::spawn(move || produce(source, 1, |len| ring.reserve_shared(source, len)))
            };
            let producers = [start(0), start(1)];
            consume(ring, [1, 1]);
            producers.into_iter().for_each(|producer| producer.join().unwrap());
        });
    });
    model(|| {
        with_ring(|ring| {
            let producer = thread::spawn(move || produce(0, 3, |len| ring.reserve_shared(0, len)));
            consume(ring, [3, 0]);
            producer.join().unwrap();
        });
    });
}

#[derive(Default)]
struct Rank {
    bell: bell::Bell,
    news: [sync::AtomicU32; 2],
}

impl Rank {
    fn tell(&self, item: usize) {
        self.news[item].store(1, Relaxed);
        self.bell.ring();
    }

    fn sleep_until_told(&self, item: usize) {
        let mut armed = None;
        while self.news[item].load(Relaxed) == 0 {
            armed = match armed {
                None => Some(self.bell.arm()),
                Some(armed) => self.bell.nap(armed, Duration::MAX),
            };
        }
    }
}

fn on_thread(rank: &Arc<Rank>, act: fn(&Rank)) -> thread::JoinHandle<()> {
    let rank = rank.clone();
    thread::spawn(move || act(&rank))
}

#[test]
fn a_sleeper_misses_neither_of_two_wakers() {
    model(|| {
        sync::boot();
        let rank = Arc::new(Rank::default());
        let wakers = [on_thread(&rank, |rank| rank.tell(0)), on_thread(&rank, |rank| rank.tell(1))];
        rank.sleep_until_told(0);
        rank.sleep_until_told(1);
        wakers.into_iter().for_each(|waker| waker.join().unwrap());
        assert!(rank.news.iter().all(|item| item.load(Relaxed) == 1));
    });
}

#[test]
fn two_sleepers_share_a_bell() {
    model(|| {
        sync::boot();
        let rank = Arc::new(Rank::default());
        let first = on_thread(&rank, |rank| rank.sleep_until_told(0));
        let second = on_thread(&rank, |rank| rank.sleep_until_told(0));
        rank.tell(0);
        assert!(first.join().is_ok() && second.join().is_ok());
    });
}
