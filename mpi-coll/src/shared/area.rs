//! The layout of the memory that the members of a cell share.
//!
//! Members go through numbered steps, and each posts once in every step: it fills its payload and
//! then stores a stamp. Only its owner writes a stamp or a slot.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use bytemuck::Zeroable;
use mpi_adi::{Buffer, Device, Endpoint, Segment, SegmentId};
use mpi_dataloop::{Datatype, Predefined};
use mpi_op::Op;

use crate::circle::{Circle, Peer};
use crate::flat::{reduce, spread};
use crate::memory::Run;
use crate::reduction::Reduction;
use crate::signature::{Mismatch, Side, Signature};
use crate::{Collective, Operator, Team};

/// The most members of an area, each of which reads every other's stamp.
pub const MOST_RANKS: usize = 128;
/// The steps that pass before a stamp or a slot is used again.
pub const DEPTH: u32 = 8;
/// The payload that fits beside a stamp.
pub const INLINE: usize = 8;
/// The largest item that a reduction in shared memory takes.
const LARGEST_UNIT: usize = 1 << 10;
/// A stamp with its inline payload.
const POST: usize = 16;
/// Odd, so that a difference between two digests never cancels by itself.
const DIGEST_FACTOR: u32 = 0x9e37_79b1;

/// A step's number, and a digest of the signatures of all steps up to it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp(pub u64);

impl Stamp {
    #[inline(always)]
    pub fn step(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Whether it is from `step` or a later one.
    #[inline(always)]
    pub fn reaches(self, step: u32) -> bool {
        self.step().wrapping_sub(step) as i32 >= 0
    }

    #[inline(always)]
    pub fn next(self, signature: Signature) -> Self {
        let digest = (self.0 as u32).wrapping_mul(DIGEST_FACTOR).wrapping_add(signature.0);
        Self(u64::from(self.step().wrapping_add(1)) << 32 | u64::from(digest))
    }

    /// The signature of its step, given the stamp before it.
    fn signature(self, before: Self) -> Signature {
        Signature((self.0 as u32).wrapping_sub(before.next(Signature(0)).0 as u32))
    }
}

/// One member's mapping of an area, with its progress through the steps.
pub struct Area {
    pub size: usize,
    pub me: usize,
    /// The bytes that a member can post in one step.
    pub slot: usize,
    pub crowded: bool,
    pub members: Box<[(Peer, Endpoint)]>,
    /// This member's last stamp.
    pub last: Cell<Stamp>,
    /// A step that every member is known to have posted.
    pub reached: Cell<u32>,
    /// Members that have disagreed once are out of step for good.
    pub mismatch: Cell<Option<Mismatch>>,
    /// The bytes of all members' posts for two steps.
    row: usize,
    slots: *mut u8,
    segment: Segment,
    _permit: Arc<()>,
}

impl Area {
    /// Opens an area on every member of `circle`, or on none.
    pub async fn open<T: Team>(circle: &Circle<'_, T>) -> Option<Self> {
        let Circle { call, size, me, .. } = *circle;
        let (device, permit) = (call.team.device(), call.team.ledger().permit_area());
        let crowded = device.is_crowded();
        // A crowded member should get much done in each of its turns on a processor.
        let slot = (if crowded { 64 << 10 } else { 32 << 10 }).max(2 * size * LARGEST_UNIT);
        let row = (2 * size * POST).next_multiple_of(128);
        let posts = (row * DEPTH as usize / 2).next_multiple_of(4096);
        let len = posts + size * DEPTH as usize * slot;

        let create = || device.create_segment(len).ok();
        let mut segment = (me == 0 && permit.is_some()).then(create).flatten();
        let mut id = [segment.as_ref().map_or(SegmentId::zeroed(), Segment::id)];
        spread::bcast(circle, Buffer::of_mut(&mut id), 0).await;
        if me != 0 && permit.is_some() && id[0].len >= len as u64 && !call.is_broken() {
            segment = device.attach_segment(id[0]).ok();
        }
        let mut all_have_it = u8::from(segment.is_some());
        let vote = Run { start: &raw mut all_have_it, len: 1 };
        let operator =
            &Operator::predefined(Op::Min, Datatype::predefined(Predefined::Uint8)).ok()?;
        reduce::allreduce(circle, Reduction { operator, input: vote, output: vote }).await;

        let segment = segment.filter(|_| all_have_it == 1 && !call.is_broken())?;
        Some(Self {
            size,
            me,
            slot,
            crowded,
            members: (0..size)
                .map(circle.peer)
                .map(|peer| (peer, peer.endpoint(call.team)))
                .collect(),
            last: Cell::default(),
            reached: Cell::new(0),
            mismatch: Cell::new(None),
            row,
            slots: segment.as_ptr().wrapping_add(posts),
            segment,
            _permit: permit?,
        })
    }

    /// Whether a collective that a plan serves can run in an area.
    #[inline(always)]
    pub fn suits(collective: &Collective) -> bool {
        collective.operator.as_ref().is_none_or(|operator| operator.unit() <= LARGEST_UNIT)
    }

    /// Two members' posts for two steps share a cache line. Between a pair of ranks, the transfer
    /// that brings the other's post then also brings the right to write the next.
    #[inline(always)]
    fn post(&self, member: usize, step: u32) -> *mut u8 {
        debug_assert!(member < self.size);
        let step = (step % DEPTH) as usize;
        self.segment.as_ptr().wrapping_add(step / 2 * self.row + (member * 2 + step % 2) * POST)
    }

    #[inline(always)]
    pub fn stamp(&self, member: usize, step: u32) -> &AtomicU64 {
        // SAFETY: a post is aligned and within the segment, and starts with a stamp.
        unsafe { AtomicU64::from_ptr(self.post(member, step).cast()) }
    }

    /// Where `member` puts a payload of `len` bytes in `step`.
    #[inline(always)]
    pub fn payload(&self, member: usize, step: u32, len: usize) -> Run {
        if len <= INLINE {
            return Run { start: self.post(member, step).wrapping_add(size_of::<Stamp>()), len };
        }
        assert!(len <= self.slot);
        let index = member * DEPTH as usize + (step % DEPTH) as usize;
        Run { start: self.slots.wrapping_add(index * self.slot), len }
    }

    /// Finds the calls behind two different stamps that this member and another have for `step`.
    #[cold]
    pub fn diagnose(&self, member: usize, step: u32, ranks: u32) -> Mismatch {
        let side = |member: usize, step: u32| {
            let read = |step| {
                Some(Stamp(self.stamp(member, step).load(Acquire)))
                    .filter(|stamp| stamp.step() == step)
            };
            let signature = read(step)?.signature(read(step.wrapping_sub(1))?);
            Some(Side { rank: self.members[member].0.0, signature })
        };
        let steps = (0..DEPTH).rev().map(|back| step.wrapping_sub(back));
        let mut sides = steps.filter_map(|step| side(member, step).zip(side(self.me, step)));
        let unknown =
            |member: usize| Side { rank: self.members[member].0.0, signature: Signature(!0) };
        let found = sides.find(|(theirs, ours)| theirs.signature != ours.signature);
        let (theirs, ours) = found.unwrap_or((unknown(member), unknown(self.me)));
        Mismatch { theirs, ours, ranks }
    }

    /// Compares this member's last stamp with those that others have posted for the same step.
    pub fn audit(&self, ranks: u32) -> Option<Mismatch> {
        // Of two members that audit, at least one sees the other's stamp.
        fence(SeqCst);
        let last = self.last.get();
        let differs = |&member: &usize| {
            let theirs = Stamp(self.stamp(member, last.step()).load(Acquire));
            theirs.step() == last.step() && theirs != last
        };
        let member = (0..self.size).find(differs).filter(|_| self.mismatch.get().is_none())?;
        self.mismatch.set(Some(self.diagnose(member, last.step(), ranks)));
        self.mismatch.get()
    }
}
