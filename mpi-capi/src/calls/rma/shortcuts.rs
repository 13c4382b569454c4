//! The [shortcuts](crate::calls::shortcuts) for accesses to mapped memory, with that module's contract.

use core::ffi::{c_int, c_void};

use mpi_adi::Rank;
use mpi_dataloop::Predefined;
use mpi_rma::{Run, Update};

use crate::abi::{self, Datatype, Opaque, Win};
use crate::calls::shortcuts::{Call, Count};
use crate::edge;
use crate::state::{WINDOWS, WinObject, require_active};

#[inline(always)]
fn window(handle: Win) -> Option<&'static WinObject> {
    // A window that was never freed outlives MPI_Finalize.
    require_active().ok()?;
    // SAFETY: as for `edge::lookup`.
    unsafe { WINDOWS.get_direct(handle.pooled()) }
}

/// The target's bytes and their type, if both sides have the same array of a type without gaps.
#[inline(always)]
fn plain<C: Count>(
    origin: *const c_void,
    here: (C, Datatype),
    (rank, displacement): (c_int, isize),
    there: (C, Datatype),
    win: Win,
) -> Option<(Run<'static>, Predefined)> {
    (here == there && edge::is_ordinary(origin)).then_some(())?;
    let (element, size) = abi::dense_datatype(here.1)?;
    let len = here.0.get()? * size;
    Some((window(win)?.run(Rank(rank as u32), displacement, len)?, element))
}

#[inline(always)]
pub unsafe fn put<C: Count>(
    origin: *const c_void,
    count: C,
    datatype: Datatype,
    rank: c_int,
    displacement: isize,
    target_count: C,
    target_type: Datatype,
    win: Win,
) -> Option<impl Call> {
    let (run, _) =
        plain(origin, (count, datatype), (rank, displacement), (target_count, target_type), win)?;
    Some(
        #[inline(always)]
        move || {
            // SAFETY: the module's contract.
            unsafe { run.put(origin.cast()) };
            Ok(())
        },
    )
}

#[inline(always)]
pub unsafe fn get<C: Count>(
    origin: *mut c_void,
    count: C,
    datatype: Datatype,
    rank: c_int,
    displacement: isize,
    target_count: C,
    target_type: Datatype,
    win: Win,
) -> Option<impl Call> {
    let (run, _) =
        plain(origin, (count, datatype), (rank, displacement), (target_count, target_type), win)?;
    Some(
        #[inline(always)]
        move || {
            // SAFETY: the module's contract.
            unsafe { run.get(origin.cast()) };
            Ok(())
        },
    )
}

#[inline(always)]
pub unsafe fn accumulate<C: Count>(
    origin: *const c_void,
    count: C,
    datatype: Datatype,
    rank: c_int,
    displacement: isize,
    target_count: C,
    target_type: Datatype,
    op: abi::Op,
    win: Win,
) -> Option<impl Call> {
    let (run, element) =
        plain(origin, (count, datatype), (rank, displacement), (target_count, target_type), win)?;
    let update = Update::defined(edge::predefined_op(op)?, element).filter(|it| !it.is_read())?;
    Some(
        #[inline(always)]
        move || {
            // SAFETY: the module's contract.
            unsafe { run.accumulate(origin.cast(), update) };
            Ok(())
        },
    )
}

#[inline(always)]
pub unsafe fn fetch_and_op(
    origin: *const c_void,
    result: *mut c_void,
    datatype: Datatype,
    rank: c_int,
    displacement: isize,
    op: abi::Op,
    win: Win,
) -> Option<impl Call> {
    let (run, element) = plain(origin, (1, datatype), (rank, displacement), (1, datatype), win)?;
    let update =
        Update::defined(edge::predefined_op(op)?, element).filter(|_| edge::is_ordinary(result))?;
    Some(
        #[inline(always)]
        move || {
            // SAFETY: the module's contract.
            unsafe { run.get_accumulate(origin.cast(), result.cast(), update) };
            Ok(())
        },
    )
}

#[inline(always)]
pub fn win_flush(rank: c_int, win: Win) -> Option<impl Call> {
    let win = window(win).filter(|win| win.flushes_at_once(Rank(rank as u32)))?;
    Some(
        #[inline(always)]
        move || super::win_sync(win),
    )
}
