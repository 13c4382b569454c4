//! Posting to an area, and waiting for the posts of others.
//!
//! A member that posts step `n` has finished reading every step before `n - 1`. That is all a
//! writer needs to know before it reuses a slot, so nothing is ever acknowledged.

use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;

use mpi_adi::{Buffer, Device};

use super::area::{Area, DEPTH, INLINE};
use super::moves::block_for;
use crate::Team;
use crate::call::{Call, Patience};
use crate::memory::Run;

/// Less than this is never worth a step of its own.
pub const ONE_STEP: usize = 4 << 10;
/// The least that a step carries of data that takes several.
const LEAST_PIECE: usize = 16 << 10;
/// The shortest copy for which streaming stores repay their fence.
const STREAM_FROM: usize = 4 << 10;
/// How often a crowded member looks before it gives up its processor: a few microseconds' worth.
const LINGER: usize = 200;

/// One call's use of an area. Its methods give `None` once the call is broken.
pub struct Board<'a, T> {
    call: &'a Call<'a, T>,
    pub(super) area: &'a Area,
}

/// How blocks of data are cut into steps.
#[derive(Clone, Copy)]
pub struct Cut {
    /// The longest block.
    pub len: usize,
    /// The bytes of each block that one step carries.
    pub piece: usize,
    /// The blocks that a member posts in a step.
    pub blocks: usize,
}

/// The posts of one step of a [`Cut`].
pub struct Step<'a> {
    area: &'a Area,
    number: u32,
    cut: Cut,
    /// The bytes of each block that earlier steps have carried.
    pub skip: usize,
}

impl Step<'_> {
    /// The bytes that it carries of a block that has `len` in all.
    #[inline(always)]
    pub fn bytes(&self, len: usize) -> Range<usize> {
        self.skip.min(len)..(self.skip + self.cut.piece).min(len)
    }

    /// Where `member` posts this step's bytes of its block `index`, which has `len` in all.
    #[inline(always)]
    pub fn piece(&self, member: usize, index: usize, len: usize) -> Run {
        let Cut { piece, blocks, .. } = self.cut;
        let payload = self.area.payload(member, self.number, piece * blocks);
        payload.part(index * piece..index * piece + self.bytes(len).len())
    }

    /// Posts this step's bytes of `data` as its one block.
    #[inline(always)]
    pub fn put(&self, data: Buffer<'_>) {
        let room = self.piece(self.area.me, 0, data.len());
        self.area.put(None, room, data, self.skip.min(data.len()));
    }

    /// Posts this step's bytes of `data` as its block for `reader`.
    #[inline(always)]
    pub fn put_for(&self, reader: usize, data: Buffer<'_>) {
        let room = self.piece(self.area.me, block_for(reader, self.area.me), data.len());
        self.area.put(Some(reader), room, data, self.skip.min(data.len()));
    }

    /// Copies this step's bytes of `member`'s block `index` into their place.
    #[inline(always)]
    pub fn take(&self, member: usize, index: usize, into: Buffer<'_>) {
        self.piece(member, index, into.len()).drain(into, self.skip.min(into.len()));
    }
}

impl Area {
    /// Fills part of this member's slot, for one reader or for all.
    #[inline(always)]
    pub(super) fn put(&self, reader: Option<usize>, room: Run, data: Buffer<'_>, skip: usize) {
        if room.len >= STREAM_FROM && self.seats.is_far(reader) {
            room.fill_streaming(data, skip);
        } else {
            room.fill(data, skip);
        }
    }

    /// Cuts `blocks` blocks, of at most `len` bytes, between units.
    #[inline(always)]
    pub(super) fn cut(&self, len: usize, blocks: usize, unit: usize) -> Cut {
        if len * blocks <= ONE_STEP {
            return Cut { len, piece: len, blocks };
        }
        // Several steps let a reader copy while its writer does, if both have a processor.
        let wanted = if self.crowded { len } else { (len / 4).max(LEAST_PIECE / blocks).min(len) };
        let grain = if 64usize.is_multiple_of(unit) { 64 } else { unit };
        let most = self.slot / blocks / grain * grain;
        Cut { len, piece: wanted.next_multiple_of(grain).min(most), blocks }
    }
}

impl<'a, T: Team> Board<'a, T> {
    #[inline(always)]
    pub fn new(call: &'a Call<'a, T>, area: &'a Area) -> Self {
        if let Some(mismatch) = area.mismatch.get() {
            call.break_off(mismatch);
        }
        Self { call, area }
    }

    /// The step that this member posted last.
    #[inline(always)]
    pub(super) fn last(&self) -> u32 {
        self.area.last.get().step()
    }

    /// Waits until `members` have posted `step`, which this member has posted.
    /// `expected` is the size of the payloads that it will then read.
    #[inline(always)]
    pub(super) fn posted(
        &self,
        mut members: Range<usize>,
        step: u32,
        expected: usize,
    ) -> impl Future<Output = Option<()>> {
        let Self { call, area } = *self;
        let (everyone, mut patience) = (members.len() == area.size, Patience::default());
        let ours = if step == self.last() { area.last.get() } else { area.seen(area.me, step) };
        poll_fn(move |cx| {
            while members.start < members.end {
                let member = members.start;
                if member != area.me {
                    if expected > INLINE {
                        prefetch(area.payload(member, step, expected).start);
                    }
                    let theirs = area.seen(member, step);
                    if theirs != ours {
                        if theirs.step() == step {
                            call.break_off(area.diagnose(member, step, call.record.ranks));
                            return Poll::Ready(self.give_up());
                        } else if !theirs.reaches(step) {
                            let peer = area.members[member].0;
                            return call.idle(peer, &mut patience, cx).map(|()| self.give_up());
                        }
                    }
                }
                members.start += 1;
            }
            if everyone && step.wrapping_sub(area.reached.get()) as i32 > 0 {
                area.reached.set(step);
            }
            Poll::Ready(Some(()))
        })
    }

    /// Says, without a wait, whether `members` have posted the last step and agree.
    #[inline(always)]
    pub(super) fn are_here(&self, members: Range<usize>) -> bool {
        let (area, ours, everyone) =
            (self.area, self.area.last.get(), members.len() == self.area.size);
        if area.alone && everyone {
            self.linger();
        }
        let here = members
            .into_iter()
            .all(|member| member == area.me || area.seen(member, ours.step()) == ours);
        if here && everyone {
            area.reached.set(ours.step());
        }
        here
    }

    /// Keeps the processor for a moment if all who share it have posted the last step. They could
    /// do nothing with it, and this member can then go on to its next collective in the same turn.
    #[inline(never)]
    fn linger(&self) {
        let (area, step) = (self.area, self.last());
        let mut late = (0..area.size).filter(|&member| !area.seen(member, step).reaches(step));
        if late.clone().any(|member| area.seats.shares_processor(member)) {
            return;
        }
        let mut looks = 0..LINGER;
        late.all(|member| {
            looks.any(|_| {
                std::hint::spin_loop();
                area.seen(member, step).reaches(step)
            })
        });
    }

    #[cold]
    fn give_up(&self) -> Option<()> {
        self.area.mismatch.set(self.call.mismatch());
        None
    }

    /// The step that all must have posted before this member fills its next, unless they have.
    #[inline(always)]
    pub(super) fn blocker(&self) -> Option<u32> {
        let (area, last) = (self.area, self.last());
        if last.wrapping_sub(area.reached.get()) < DEPTH - 2 {
            return None;
        }
        // Looking at a recent step spares the next few steps a look.
        let recent = last.wrapping_sub(1);
        let ours = area.seen(area.me, recent);
        if (0..area.size).all(|member| area.seen(member, recent) == ours) {
            area.reached.set(recent);
            return None;
        }
        Some(last.wrapping_sub(DEPTH - 3))
    }

    /// Publishes the next step, whose payload has `len` bytes.
    #[inline(always)]
    pub(super) fn post(&self, len: usize) {
        let (area, device) = (self.area, self.call.team.device());
        if area.crowded {
            area.seats.take_seat();
        }
        area.publish(area.last.get().next(self.call.record.ours.signature), len);
        for (member, &(_, endpoint)) in area.members.iter().enumerate() {
            if member != area.me {
                device.wake(endpoint);
            }
        }
    }

    /// `None` if the call must not touch the area.
    #[inline(always)]
    pub(super) fn enter(&self) -> Option<()> {
        if self.call.is_broken() { self.give_up() } else { Some(()) }
    }

    /// Goes through the steps of `cut`: fills each with `write`, and passes it to `read` once
    /// `sources` have posted it. Writing stays one step ahead of reading.
    #[inline(always)]
    pub(super) async fn stream(
        &self,
        cut: Cut,
        sources: Range<usize>,
        write: impl Fn(&Step<'_>),
        read: impl Fn(&Step<'_>),
    ) -> Option<()> {
        self.enter()?;
        let area = self.area;
        let mut unread = Step { area, number: self.last().wrapping_add(1), cut, skip: 0 };
        let (mut written, mut ahead) = (0, 0);
        loop {
            if ahead == 0 || (ahead == 1 && written < cut.len) {
                if let Some(step) = self.blocker() {
                    self.posted(0..area.size, step, 0).await?;
                }
                write(&Step { area, number: self.last().wrapping_add(1), cut, skip: written });
                self.post(cut.piece * cut.blocks);
                area.seats.count(self.last(), cut.piece * cut.blocks);
                (written, ahead) = (written + cut.piece, ahead + 1);
                continue;
            }
            if !sources.is_empty() {
                if !(ahead == 1 && self.are_here(sources.clone())) {
                    self.posted(sources.clone(), unread.number, cut.piece * cut.blocks).await?;
                }
                read(&unread);
            }
            (unread.number, unread.skip) = (unread.number.wrapping_add(1), unread.skip + cut.piece);
            if unread.skip >= cut.len {
                return Some(());
            }
            ahead -= 1;
        }
    }
}

/// Lets a payload's first line travel together with its stamp.
#[inline(always)]
fn prefetch(_line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_line.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
}
