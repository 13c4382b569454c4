//! Brings together the members' calls of each collective, to find who waited.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::Step;
use crate::messages::Stay;

/// A communicator, told from the others that one split made by its first process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Venue {
    pub context: u64,
    pub leader: usize,
    pub members: usize,
}

/// For each process, the calls that not all members have been seen to make.
#[derive(Default)]
pub struct Meetings(FxHashMap<Venue, FxHashMap<usize, VecDeque<Rc<Stay>>>>);

impl Meetings {
    pub fn attend(&mut self, venue: Venue, call: Rc<Stay>, tell: &mut dyn FnMut(Step)) {
        let present = self.0.entry(venue).or_default();
        present.entry(call.start.process).or_default().push_back(call);
        if present.len() < venue.members {
            return;
        }
        let mut calls: Vec<_> = present.values_mut().filter_map(VecDeque::pop_front).collect();
        present.retain(|_, later| !later.is_empty());
        if present.is_empty() {
            self.0.remove(&venue);
        }
        calls.sort_unstable_by_key(|call| call.start.time);
        for call in &calls {
            // A member that left before another came did not wait for that one.
            let met = calls.partition_point(|other| other.start.time <= call.end);
            call.wait_until(calls[met - 1].start.time, tell);
        }
    }
}
