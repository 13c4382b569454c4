//! Puts, gets and atomic updates.

use core::ffi::{c_int, c_void};
use std::ptr;

use mpi_adi::{Buffer, Error, Rank, Result, error};
use mpi_dataloop::{Datatype, Predefined};
use mpi_op::Op;
use mpi_rma::{Place, Update};

use crate::abi;
use crate::edge::{self, Argument, Committed, Operation};
use crate::state::{Request, WinObject};

/// `None` is `MPI_PROC_NULL`. The window checks any other rank.
#[inline(always)]
pub fn target(rank: c_int) -> Result<Option<Rank>> {
    Ok((rank != abi::MPI_PROC_NULL).then_some(Rank(rank as u32)))
}

#[inline(always)]
pub fn update_op(handle: abi::Op) -> Result<Op> {
    match edge::op(handle)? {
        Operation::Predefined(op) => Ok(op),
        Operation::User(_) => Err(error!(Op, "one-sided calls take only predefined operations")),
    }
}

#[inline(always)]
fn place(
    rank: Option<Rank>,
    displacement: isize,
    count: usize,
    datatype: Committed,
) -> Result<Option<Place<'static>>> {
    let layout = match datatype {
        Committed::Dense(_, size) if count >> 48 == 0 => Buffer::bytes(ptr::null(), count * size),
        _ => any_layout(count, datatype.get())?,
    };
    Ok(rank.map(|rank| Place { rank, displacement, layout }))
}

#[cold]
fn any_layout(count: usize, datatype: &Datatype) -> Result<Buffer<'_>> {
    datatype
        .packed_size(count)
        .and(datatype.footprint(count))
        .map_err(edge::datatype_error)
        .argument("target_count")?;
    Ok(Buffer::new(ptr::null(), count, datatype))
}

/// `op` on the elements of the target's datatype.
#[inline(always)]
fn update(op: Op, datatype: Committed) -> Result<Update> {
    let element = match datatype {
        Committed::Dense(named, _) => named,
        Committed::Other(datatype) => element_of(datatype, op)?,
    };
    Update::new(op, element).argument("op")
}

#[cold]
fn element_of(datatype: &Datatype, op: Op) -> Result<Predefined> {
    match datatype.element() {
        Some(element) => Ok(element),
        // Without data any type will do that has the operation, and these two look at none.
        None if datatype.size() == 0 && matches!(op, Op::MinLoc | Op::MaxLoc) => {
            Ok(Predefined::TwoInteger)
        }
        None if datatype.size() == 0 || matches!(op, Op::Replace | Op::NoOp) => {
            Ok(Predefined::Uint8)
        }
        None => Err(error!(Type, "the target's datatype is made of several predefined types")),
    }
}

#[inline(always)]
fn named(datatype: Committed) -> Result<()> {
    match datatype {
        Committed::Other(other) if !other.is_predefined() => Err(not_predefined()),
        _ => Ok(()),
    }
}

#[cold]
fn not_predefined() -> Error {
    error!(Type, "argument datatype: the call takes only a predefined datatype")
}

pub fn put(
    origin: *const c_void,
    count: usize,
    datatype: Committed,
    rank: Option<Rank>,
    displacement: isize,
    target_count: usize,
    target_type: Committed,
    win: &WinObject,
) -> Result<()> {
    let Some(place) = place(rank, displacement, target_count, target_type)? else { return Ok(()) };
    let data = edge::buffer(origin, count, datatype).argument("origin_addr")?;
    // SAFETY: MPI asks the same of the program.
    unsafe { win.put_raw(data, place) }
}

pub fn get(
    origin: *mut c_void,
    count: usize,
    datatype: Committed,
    rank: Option<Rank>,
    displacement: isize,
    target_count: usize,
    target_type: Committed,
    win: &WinObject,
) -> Result<()> {
    let Some(place) = place(rank, displacement, target_count, target_type)? else { return Ok(()) };
    let result = edge::buffer(origin, count, datatype).argument("origin_addr")?;
    // SAFETY: MPI asks the same of the program.
    unsafe { win.get_raw(result, place) }
}

pub fn accumulate(
    origin: *const c_void,
    count: usize,
    datatype: Committed,
    rank: Option<Rank>,
    displacement: isize,
    target_count: usize,
    target_type: Committed,
    op: Op,
    win: &WinObject,
) -> Result<()> {
    let Some(place) = place(rank, displacement, target_count, target_type)? else { return Ok(()) };
    if op == Op::NoOp {
        return Err(error!(Op, "MPI_NO_OP is only for the calls that fetch"));
    }
    let data = edge::buffer(origin, count, datatype).argument("origin_addr")?;
    // SAFETY: MPI asks the same of the program.
    unsafe { win.accumulate_raw(data, place, update(op, target_type)?) }
}

pub fn get_accumulate(
    origin: *const c_void,
    count: impl Into<i64>,
    datatype: abi::Datatype,
    result: *mut c_void,
    result_count: usize,
    result_type: Committed,
    rank: Option<Rank>,
    displacement: isize,
    target_count: usize,
    target_type: Committed,
    op: Op,
    win: &WinObject,
) -> Result<()> {
    let Some(place) = place(rank, displacement, target_count, target_type)? else { return Ok(()) };
    let data = if op == Op::NoOp {
        Buffer::EMPTY
    } else {
        let count = edge::count(count.into()).argument("origin_count")?;
        let datatype = edge::committed(datatype).argument("origin_datatype")?;
        edge::buffer(origin, count, datatype).argument("origin_addr")?
    };
    let result = edge::buffer(result, result_count, result_type).argument("result_addr")?;
    // SAFETY: MPI asks the same of the program.
    unsafe { win.get_accumulate_raw(data, result, place, update(op, target_type)?) }
}

pub fn fetch_and_op(
    origin: *const c_void,
    result: *mut c_void,
    datatype: Committed,
    rank: Option<Rank>,
    displacement: isize,
    op: Op,
    win: &WinObject,
) -> Result<()> {
    named(datatype)?;
    let Some(place) = place(rank, displacement, 1, datatype)? else { return Ok(()) };
    let data =
        edge::buffer(origin, usize::from(op != Op::NoOp), datatype).argument("origin_addr")?;
    let result = edge::buffer(result, 1, datatype).argument("result_addr")?;
    // SAFETY: MPI asks the same of the program.
    unsafe { win.get_accumulate_raw(data, result, place, update(op, datatype)?) }
}

#[inline(always)]
pub fn compare_and_swap(
    origin: *const c_void,
    compare: *const c_void,
    result: *mut c_void,
    datatype: Committed,
    rank: Option<Rank>,
    displacement: isize,
    win: &WinObject,
) -> Result<()> {
    named(datatype)?;
    let Some(rank) = rank else { return Ok(()) };
    edge::buffer(origin, 1, datatype).argument("origin_addr")?;
    edge::buffer(compare, 1, datatype).argument("compare_addr")?;
    edge::buffer(result, 1, datatype).argument("result_addr")?;
    let element = datatype.element().ok_or_else(not_predefined)?;
    let values = [origin.cast(), compare.cast(), result.cast_const().cast()];
    // SAFETY: MPI asks the same of the program.
    unsafe { win.compare_and_swap_raw(values, element, rank, displacement) }
}

fn results(rank: Option<Rank>, win: &WinObject) -> Result<Request> {
    rank.map_or(Ok(Request::COMPLETE), |rank| win.request(rank))
}

pub fn rput(
    origin: *const c_void,
    count: usize,
    datatype: Committed,
    rank: Option<Rank>,
    displacement: isize,
    target_count: usize,
    target_type: Committed,
    win: &WinObject,
) -> Result<Request> {
    put(origin, count, datatype, rank, displacement, target_count, target_type, win)
        .map(|()| Request::COMPLETE)
}

pub fn rget(
    origin: *mut c_void,
    count: usize,
    datatype: Committed,
    rank: Option<Rank>,
    displacement: isize,
    target_count: usize,
    target_type: Committed,
    win: &WinObject,
) -> Result<Request> {
    get(origin, count, datatype, rank, displacement, target_count, target_type, win)?;
    results(rank, win)
}

pub fn raccumulate(
    origin: *const c_void,
    count: usize,
    datatype: Committed,
    rank: Option<Rank>,
    displacement: isize,
    target_count: usize,
    target_type: Committed,
    op: Op,
    win: &WinObject,
) -> Result<Request> {
    accumulate(origin, count, datatype, rank, displacement, target_count, target_type, op, win)
        .map(|()| Request::COMPLETE)
}

pub fn rget_accumulate(
    origin: *const c_void,
    count: impl Into<i64>,
    datatype: abi::Datatype,
    result: *mut c_void,
    result_count: usize,
    result_type: Committed,
    rank: Option<Rank>,
    displacement: isize,
    target_count: usize,
    target_type: Committed,
    op: Op,
    win: &WinObject,
) -> Result<Request> {
    get_accumulate(
        origin,
        count,
        datatype,
        result,
        result_count,
        result_type,
        rank,
        displacement,
        target_count,
        target_type,
        op,
        win,
    )?;
    results(rank, win)
}
