//! Sums up a replay, in memory that does not grow with its length.

mod charts;
mod page;
mod summary;
mod table;
mod timeline;
mod units;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::timeline::{Shade, Timeline};
use crate::{Call, Cast, Family, Observer, Step};

/// Size class `n` has the lengths up to 4 to the power of `n` bytes.
const SIZE_CLASSES: usize = 33;
/// How many names of communicators are told apart.
const MOST_COMMUNICATORS: usize = 256;

/// An observer that finds where the time and the data went.
#[derive(Default)]
pub struct Profile {
    /// By process and name.
    calls: FxHashMap<(usize, usize), Use>,
    lives: FxHashMap<usize, Life>,
    timeline: Timeline,
    /// From one process to another.
    traffic: FxHashMap<(usize, usize), Volume>,
    /// Messages and accesses, then collectives.
    sizes: Vec<[u64; 2]>,
    /// Messages, then the time of collectives.
    communicators: FxHashMap<Rc<str>, (Volume, f64)>,
    delay: f64,
}

/// Times are in nanoseconds.
#[derive(Clone, Copy, Default)]
struct Use {
    calls: u64,
    time: f64,
    waiting: f64,
    bytes: Option<f64>,
}

/// From a process's first call to the end of its last.
#[derive(Clone, Copy)]
struct Life {
    start: u64,
    end: u64,
    in_mpi: f64,
    waiting: f64,
}

#[derive(Clone, Copy, Default)]
struct Volume {
    count: u64,
    bytes: f64,
}

impl Volume {
    fn add(&mut self, count: u64, bytes: f64) {
        self.count += count;
        self.bytes += bytes;
    }
}

impl Profile {
    fn call(&mut self, call: &Call, family: Family) {
        let (process, start, end) = (call.start.process, call.start.time, call.end);
        let (used, time) =
            (self.calls.entry((process, call.name)).or_default(), (end - start) as f64);
        used.calls += 1;
        used.time += time;
        if let Some(bytes) = call.bytes {
            *used.bytes.get_or_insert(0.0) += bytes as f64;
            if family == Family::Collective {
                self.size_class(bytes)[1] += 1;
            }
        }
        if let Some(sums) = call.communicator.as_ref().and_then(|name| self.communicator(name)) {
            sums.1 += time;
        }
        if !call.nested {
            let life =
                self.lives.entry(process).or_insert(Life { start, end, in_mpi: 0.0, waiting: 0.0 });
            (life.start, life.end) = (life.start.min(start), life.end.max(end));
            life.in_mpi += time;
            self.timeline.add(process, Shade::of(family), start..end, 1.0);
        }
    }

    fn transfer(&mut self, from: usize, to: usize, bytes: u64) {
        self.traffic.entry((from, to)).or_default().add(1, bytes as f64);
        self.size_class(bytes)[0] += 1;
    }

    fn size_class(&mut self, bytes: u64) -> &mut [u64; 2] {
        self.sizes.resize(SIZE_CLASSES, [0; 2]);
        let bits = u64::BITS - bytes.saturating_sub(1).leading_zeros();
        &mut self.sizes[bits.div_ceil(2) as usize]
    }

    fn communicator(&mut self, name: &Rc<str>) -> Option<&mut (Volume, f64)> {
        let fits =
            self.communicators.len() < MOST_COMMUNICATORS || self.communicators.contains_key(name);
        fits.then(|| self.communicators.entry(name.clone()).or_default())
    }
}

impl Observer for Profile {
    fn see(&mut self, cast: &Cast, step: &Step) {
        match *step {
            Step::Call(call) => self.call(call, cast.names[call.name].1),
            Step::Message(message) => {
                self.transfer(message.sent.process, message.to, message.bytes);
                if let Some(sums) = self.communicator(&message.communicator) {
                    sums.0.add(1, message.bytes as f64);
                }
            }
            Step::Access { from, to, bytes } => self.transfer(from, to, bytes),
            Step::Wait { name, start, end } => {
                let (process, time) = (start.process, (end - start.time) as f64);
                self.calls.entry((process, name)).or_default().waiting += time;
                self.lives.entry(process).and_modify(|life| life.waiting += time);
                self.timeline.add(process, Shade::of(cast.names[name].1), start.time..end, -1.0);
                self.timeline.add(process, Shade::Waiting, start.time..end, 1.0);
            }
            Step::Delay(time) => self.delay += time as f64,
            Step::Mark(..) => {}
        }
    }
}
