//! Checks an access and picks its path.

use std::ptr;

use mpi_adi::{Buffer, Device, Error, Rank, Result, error};
use mpi_core::request::Request;
use mpi_dataloop::{Class, Predefined};

use crate::action::{Access, Action, MAX_SWAP, Tail};
use crate::mapped::execute;
use crate::regions::footprint;
use crate::state::{Member, Permit};
use crate::{Flavor, Update, Window};

/// The target's side of an access.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The target.
    pub rank: Rank,
    /// Where the access starts, in the target's units; in a dynamic window, an address there.
    pub displacement: isize,
    /// How its bytes lie: a buffer at the address zero.
    pub layout: Buffer<'a>,
}

impl Place<'_> {
    /// One run of `len` bytes.
    #[inline(always)]
    pub fn bytes(rank: Rank, displacement: isize, len: usize) -> Self {
        Self { rank, displacement, layout: Buffer::bytes(ptr::null(), len) }
    }
}

/// `layout`, moved from the address zero to `address`.
#[inline(always)]
fn moved(layout: Buffer<'_>, address: usize) -> Buffer<'_> {
    let shift = |base: *mut u8| ptr::with_exposed_provenance(address.wrapping_add(base.addr()));
    match layout.contiguous() {
        Some(start) => Buffer::bytes(shift(start), layout.len()),
        None => {
            let (base, count, datatype) = layout.typed();
            Buffer::new(shift(base), count, datatype)
        }
    }
}

#[cold]
fn too_long(what: &str, len: usize, into: &str, room: usize) -> Error {
    error!(Truncate, "the {what} has {len} bytes, but the {into} has {room}")
}

/// These calls return once the operand may be changed. A result is there after the next flush or
/// the end of the epoch.
///
/// They are `unsafe` because a [`Buffer`] borrows nothing: an operand must be readable, a result
/// writable and left alone until it is there, and neither may overlap the bytes accessed.
#[expect(clippy::missing_safety_doc, reason = "they share the contract above")]
impl<D: Device> Window<D> {
    /// Copies `data` to `place`.
    #[inline(always)]
    pub unsafe fn put_raw(&self, data: Buffer<'_>, place: Place<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.store(Action::Put, data, place) }
    }

    /// Combines `data` into `place`, atomically for each element and after earlier such accesses.
    #[inline(always)]
    pub unsafe fn accumulate_raw(
        &self,
        data: Buffer<'_>,
        place: Place<'_>,
        update: Update,
    ) -> Result<()> {
        let data = if update.is_read() { Buffer::EMPTY } else { data };
        update.check_whole(data.len())?;
        // SAFETY: the caller's promise.
        unsafe { self.store(Action::Accumulate(update), data, place) }
    }

    /// Copies `place` to `result`.
    #[inline(always)]
    pub unsafe fn get_raw(&self, result: Buffer<'_>, place: Place<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.fetch(Action::Get, Buffer::EMPTY, result, place) }
    }

    /// As [`accumulate_raw`](Self::accumulate_raw), and gives the elements as they were before.
    #[inline(always)]
    pub unsafe fn get_accumulate_raw(
        &self,
        data: Buffer<'_>,
        result: Buffer<'_>,
        place: Place<'_>,
        update: Update,
    ) -> Result<()> {
        if !update.is_read() && data.len() != place.layout.len() {
            return Err(too_long("origin", data.len(), "target", place.layout.len()));
        }
        update.check_whole(place.layout.len())?;
        // SAFETY: the caller's promise.
        unsafe { self.fetch(Action::GetAccumulate(update), data, result, place) }
    }

    /// Atomically replaces one `element` by `new` if it equals `expected`, and gives its old value.
    #[inline(always)]
    pub unsafe fn compare_and_swap_raw(
        &self,
        [new, expected, result]: [*const u8; 3],
        element: Predefined,
        rank: Rank,
        displacement: isize,
    ) -> Result<()> {
        use Class::*;
        if !matches!(element.class(), Signed | Unsigned | Logical | Bytes | Text) {
            return Err(error!(Type, "{} is not an integer, logical or byte type", element.name()));
        }
        let (len, mut operand) = (element.size(), [0; 2 * MAX_SWAP]);
        // SAFETY: the caller's promise. The copies let the result overlap the other two.
        unsafe {
            mpi_adi::copy::small(new, operand[..len].as_mut_ptr(), len);
            mpi_adi::copy::small(expected, operand[len..2 * len].as_mut_ptr(), len);
            let place = Place::bytes(rank, displacement, len);
            self.fetch(
                Action::Swap,
                Buffer::of(&operand[..2 * len]),
                Buffer::bytes(result, len),
                place,
            )
        }
    }

    /// A request for the results of the accesses to `rank` so far.
    pub fn request(&self, rank: Rank) -> Result<Request<D>> {
        Ok(self.request_results(self.member(rank)?))
    }

    #[inline(always)]
    unsafe fn store(&self, action: Action, data: Buffer<'_>, place: Place<'_>) -> Result<()> {
        if data.len() > place.layout.len() {
            return Err(too_long("origin", data.len(), "target", place.layout.len()));
        }
        let (operand, result) = (Tail(data, 0), Tail(Buffer::EMPTY, 0));
        // SAFETY: the caller's promise.
        unsafe { self.issue(Access { action, operand, result, len: data.len() }, place) }
    }

    #[inline(always)]
    unsafe fn fetch(
        &self,
        action: Action,
        data: Buffer<'_>,
        result: Buffer<'_>,
        place: Place<'_>,
    ) -> Result<()> {
        let len = place.layout.len();
        if len > result.len() {
            return Err(too_long("target", len, "buffer for it", result.len()));
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.issue(
                Access { action, operand: Tail(data, 0), result: Tail(result, 0), len },
                place,
            )
        }
    }

    /// The usual case is a run of mapped memory.
    #[inline(always)]
    unsafe fn issue(&self, access: Access<'_>, place: Place<'_>) -> Result<()> {
        let is_run = place.layout.contiguous().is_some_and(|start| start.is_null())
            && place.layout.len() == access.len;
        // SAFETY: the caller's promise.
        unsafe {
            match self.run(place.rank, place.displacement, access.len).filter(|_| is_run) {
                Some(run) => run.execute(&access),
                None => self.issue_any(&access, &place)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn issue_any(&self, access: &Access<'_>, place: &Place<'_>) -> Result<()> {
        let to = self.member(place.rank)?;
        if self.permit(to) == Permit::None {
            return Err(error!(
                RmaSync,
                "no epoch is open for rank {}: begin one with a fence, a start or a lock",
                place.rank
            ));
        } else if access.len == 0 {
            return Ok(());
        }
        let offset = self.locate(to, place)?;
        // SAFETY: the caller's promise. The bytes are inside the window, or, in a dynamic one, either
        // found in a published region or checked by the target.
        unsafe {
            if let Some(mapped) = to.mapped {
                execute(
                    to,
                    access,
                    moved(place.layout, mapped.as_ptr().expose_provenance().wrapping_add(offset)),
                );
                return Ok(());
            }
            let remote = moved(place.layout, to.base.wrapping_add(offset));
            if to.lease != 0 && self.try_rdma(to, remote, access) {
                return Ok(());
            }
            let done = if self.prefers_single_copy(to, remote, access) {
                self.copy_once(to, remote, access)
            } else {
                0
            };
            self.send_access(to, remote, access, done);
        }
        Ok(())
    }

    /// The offset of `place` in bytes, if all of it is inside the member's part.
    fn locate(&self, to: &Member, place: &Place<'_>) -> Result<usize> {
        let Place { rank, displacement, layout } = *place;
        if self.flavor == Flavor::Dynamic {
            return Ok(displacement.cast_unsigned());
        } else if displacement < 0 {
            return Err(error!(Disp, "the displacement {displacement} is negative"));
        }
        let offset = displacement.checked_mul(to.unit.cast_signed()).map(isize::cast_unsigned);
        let inside = |offset: &usize| {
            footprint(moved(layout, *offset)).is_some_and(|bytes| bytes.end <= to.size)
        };
        offset.filter(inside).ok_or_else(|| {
            error!(
                RmaRange,
                "{} bytes at displacement {displacement} (in units of {}) reach outside the {} bytes of rank {rank}'s window",
                layout.len(), to.unit, to.size
            )
        })
    }
}
