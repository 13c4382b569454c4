//! Making and freeing windows, and what is kept with them.

use core::ffi::{CStr, c_int, c_void};

use mpi_adi::{ErrorClass, Rank, Result, error};
use mpi_attr::{Kind, Value};
use mpi_core::Info;
use mpi_rma::{Flavor, Part};

use crate::abi::{self, Opaque};
use crate::calls::attributes::{clear_attributes, key};
use crate::calls::memory;
use crate::edge::{self, Argument, Slot, StringOut, Subject};
use crate::state::{
    self, CommObject, GroupObject, Handler, HandlerSlot, UserHandler, WINDOWS, WinObject, Window,
};

pub fn size(size: isize) -> Result<usize> {
    size.try_into().map_err(|_| error!(Size, "{size} is negative"))
}

pub fn unit(unit: impl TryInto<usize> + Copy + std::fmt::Display) -> Result<usize> {
    unit.try_into()
        .ok()
        .filter(|&unit| unit > 0)
        .ok_or_else(|| error!(Disp, "{unit} is not positive"))
}

fn register(window: Window) -> Result<abi::Win> {
    let (attributes, Part { base, size, unit }) = (state::no_attributes(Kind::Win), window.own());
    let flavor = match window.flavor() {
        Flavor::Create => abi::MPI_WIN_FLAVOR_CREATE,
        Flavor::Allocate => abi::MPI_WIN_FLAVOR_ALLOCATE,
        Flavor::Shared => abi::MPI_WIN_FLAVOR_SHARED,
        Flavor::Dynamic => abi::MPI_WIN_FLAVOR_DYNAMIC,
    };
    for (keyval, value) in [
        (abi::MPI_WIN_BASE, Value::from_c(base.cast())),
        (abi::MPI_WIN_SIZE, Value::from_aint(size as isize)),
        (abi::MPI_WIN_DISP_UNIT, Value::from_int(unit.try_into().unwrap_or(abi::MPI_UNDEFINED))),
        (abi::MPI_WIN_CREATE_FLAVOR, Value::from_int(flavor)),
        (abi::MPI_WIN_MODEL, Value::from_int(abi::MPI_WIN_UNIFIED)),
    ] {
        attributes.predefine(key(keyval)?.index(), value);
    }
    edge::insert(
        &WINDOWS,
        WinObject { window, errhandler: HandlerSlot::new(Handler::Default), attributes },
    )
}

pub fn win_create(
    base: *mut c_void,
    size: usize,
    unit: usize,
    info: Info,
    comm: &CommObject,
) -> Result<abi::Win> {
    let (part, home) = (Part { base: base.cast(), size, unit }, memory::segment_around(base));
    // SAFETY: MPI asks the same of the program.
    register(unsafe { state::window_maker(comm).create(comm, part, home.as_deref(), &info) }?)
}

pub fn win_allocate(
    size: usize,
    unit: usize,
    info: Info,
    comm: &CommObject,
    baseptr: Slot<*mut c_void>,
) -> Result<abi::Win> {
    let window = state::window_maker(comm).allocate(comm, size, unit, &info)?;
    baseptr.store(window.own().base.cast());
    register(window)
}

pub fn win_allocate_shared(
    size: usize,
    unit: usize,
    info: Info,
    comm: &CommObject,
    baseptr: Slot<*mut c_void>,
) -> Result<abi::Win> {
    let window = state::window_maker(comm).allocate_shared(comm, size, unit, &info)?;
    baseptr.store(window.own().base.cast());
    register(window)
}

pub fn win_create_dynamic(info: Info, comm: &CommObject) -> Result<abi::Win> {
    register(state::window_maker(comm).dynamic(comm, &info)?)
}

pub fn win_shared_query(
    win: &WinObject,
    rank: Option<Rank>,
    baseptr: Slot<*mut c_void>,
) -> Result<(usize, usize)> {
    let Part { base, size, unit } = win.shared(rank)?;
    baseptr.store(base.cast());
    Ok((size, unit))
}

pub fn win_attach(win: &WinObject, base: *mut c_void, size: usize) -> Result<()> {
    // SAFETY: MPI asks the same of the program.
    unsafe { win.attach(base.cast(), size) }
}

pub fn win_detach(win: &WinObject, base: *const c_void) -> Result<()> {
    win.detach(base.cast())
}

/// The callbacks come after the last access, since they may free the window's memory.
pub fn win_free(handle: &mut abi::Win) -> Result<()> {
    edge::win(*handle).argument("win")?.close()?;
    clear_attributes(*handle)?;
    edge::remove(&WINDOWS, handle, ErrorClass::Win).map(drop)
}

pub fn win_get_group(win: &WinObject) -> Result<GroupObject> {
    Ok(GroupObject::of(win.comm()))
}

pub fn win_set_info(win: &WinObject, info: Info) -> Result<()> {
    win.set_hints(&info)
}

pub fn win_get_info(win: &WinObject) -> Result<Info> {
    win.hints()
}

pub fn win_set_name(win: &WinObject, name: &CStr) -> Result<()> {
    win.comm().set_name(name.to_string_lossy().trim_end_matches(' '));
    Ok(())
}

pub fn win_get_name(win: abi::Win, name: StringOut) -> Result<usize> {
    if win == abi::MPI_WIN_NULL {
        return Ok(name.store(abi::Win::NULL_NAME));
    }
    Ok(name.store(edge::win(win).argument("win")?.comm().name()))
}

pub fn win_create_errhandler(
    function: Option<abi::WinErrhandlerFunction>,
) -> Result<abi::Errhandler> {
    edge::new_errhandler(function.map(UserHandler::Win))
}

pub fn win_set_errhandler(win: &WinObject, errhandler: Handler) -> Result<()> {
    let fits = |function| matches!(function, UserHandler::Win(_));
    edge::errhandler_for(errhandler, fits).map(|handler| win.errhandler.set(handler))
}

pub fn win_get_errhandler(win: &WinObject) -> Result<Handler> {
    Ok(win.errhandler.get())
}

pub fn win_call_errhandler(call: &str, win: abi::Win, errorcode: c_int) -> Result<()> {
    edge::win(win).argument("win")?;
    edge::call_errhandler(call, Subject::Win(win), errorcode)
}
