//! The usual access: one run of memory that loads and stores reach.

use mpi_adi::{Buffer, Device, Rank};

use crate::action::{Access, Action, Tail};
use crate::state::{Member, Permit};
use crate::{Update, Window};

/// Bytes of a target that have passed every check, so that an access to them cannot fail.
#[derive(Clone, Copy)]
pub struct Run<'w> {
    member: &'w Member,
    start: *mut u8,
    len: usize,
}

impl<D: Device> Window<D> {
    /// `len` bytes at `displacement`, if there are any, they are inside a part that is mapped here,
    /// and an epoch is open for it. The `_raw` calls serve every other case.
    #[inline(always)]
    pub fn run(&self, rank: Rank, displacement: isize, len: usize) -> Option<Run<'_>> {
        let member = self.state.members.get(rank.index())?;
        let offset = displacement.cast_unsigned().checked_mul(member.unit)?;
        let room = member.size.checked_sub(offset)?;
        let start = member.mapped?.as_ptr().wrapping_add(offset);
        let is_open =
            self.general_permit.get() != Permit::None || member.permit.get() != Permit::None;
        (len.wrapping_sub(1) < room && is_open).then_some(Run { member, start, len })
    }
}

/// Each pointer must lead to as many bytes as the run has, which do not overlap it.
#[expect(clippy::missing_safety_doc, reason = "they share the contract above")]
impl Run<'_> {
    /// Copies `data` to the run.
    #[inline(always)]
    pub unsafe fn put(self, data: *const u8) {
        // SAFETY: the caller's promise.
        unsafe { self.access(Action::Put, data, data) }
    }

    /// Copies the run to `result`.
    #[inline(always)]
    pub unsafe fn get(self, result: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { self.access(Action::Get, result, result) }
    }

    /// Combines `data` into the run, which must be whole elements of `update`.
    #[inline(always)]
    pub unsafe fn accumulate(self, data: *const u8, update: Update) {
        // SAFETY: the caller's promise.
        unsafe { self.access(Action::Accumulate(update), data, data) }
    }

    /// As [`accumulate`](Self::accumulate), and gives the elements as they were before.
    #[inline(always)]
    pub unsafe fn get_accumulate(self, data: *const u8, result: *mut u8, update: Update) {
        // SAFETY: the caller's promise.
        unsafe { self.access(Action::GetAccumulate(update), data, result) }
    }

    #[inline(always)]
    unsafe fn access(self, action: Action, operand: *const u8, result: *const u8) {
        let len = self.len;
        let (operand, result) = (Tail::of_raw(operand, len), Tail::of_raw(result, len));
        // SAFETY: the caller's promise.
        unsafe { self.execute(&Access { action, operand, result, len }) }
    }

    #[inline(always)]
    pub(crate) unsafe fn execute(self, access: &Access<'_>) {
        // SAFETY: the caller's promise, and the run is inside the window.
        unsafe { execute(self.member, access, Buffer::bytes(self.start, self.len)) }
    }
}

/// # Safety
/// As for [`Access::execute`], less the lock.
#[inline(always)]
pub(crate) unsafe fn execute(to: &Member, access: &Access<'_>, target: Buffer<'_>) {
    let _guard = to.control().filter(|_| access.action.is_atomic()).map(|control| control.update());
    // SAFETY: the caller's promise; a mapped member has a control block.
    unsafe { access.execute(Tail(target, 0)) };
}
