//! Control variables: the settings, as the text that their environment variables would hold.

use core::ffi::{c_int, c_void};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use mpi_adi::{Declaration, Result};
use mpi_handles::locked;

use super::{Optional, Text, named, nth, refusal};
use crate::abi::{self, Opaque, TCvarHandle};
use crate::edge;
use crate::state::settings;

/// The characters of a value, with its terminator.
const CAPACITY: usize = 1024;

/// Handles are never used again.
struct Handles {
    last: usize,
    open: BTreeMap<usize, &'static Declaration>,
}

fn handles() -> MutexGuard<'static, Handles> {
    static HANDLES: Mutex<Handles> = Mutex::new(Handles { last: 0, open: BTreeMap::new() });
    locked(&HANDLES)
}

pub(super) fn close_handles() {
    handles().open.clear();
}

pub fn cvar(index: c_int) -> Result<&'static Declaration> {
    nth(settings::declarations(), index)
}

pub fn cvar_handle(handle: TCvarHandle) -> Result<&'static Declaration> {
    let setting = handles().open.get(&handle.value()).copied();
    setting.ok_or_else(|| refusal(abi::MPI_T_ERR_INVALID_HANDLE))
}

pub fn t_cvar_get_num() -> Result<usize> {
    Ok(settings::declarations().count())
}

pub fn t_cvar_get_index(name: &str) -> Result<usize> {
    named(settings::declarations().position(|setting| setting.name == name))
}

pub fn t_cvar_get_info(
    setting: &Declaration,
    name: Text,
    verbosity: Optional<c_int>,
    datatype: Optional<abi::Datatype>,
    enumtype: Optional<abi::TEnum>,
    description: Text,
    bind: Optional<c_int>,
    scope: Optional<c_int>,
) -> Result<()> {
    name.store(setting.name);
    verbosity.store(abi::MPI_T_VERBOSITY_USER_BASIC);
    datatype.store(abi::MPI_CHAR);
    enumtype.store(abi::MPI_T_ENUM_NULL);
    description.store(setting.help);
    bind.store(abi::MPI_T_BIND_NO_OBJECT);
    scope.store(abi::MPI_T_SCOPE_ALL_EQ);
    Ok(())
}

pub fn t_cvar_handle_alloc(index: c_int, _object: *mut c_void) -> Result<(TCvarHandle, usize)> {
    let (setting, Handles { last, open }) = (cvar(index)?, &mut *handles());
    *last += 1;
    open.insert(*last, setting);
    Ok((TCvarHandle::from_value(*last), CAPACITY))
}

pub fn t_cvar_handle_free(handle: &mut TCvarHandle) -> Result<()> {
    cvar_handle(*handle)?;
    handles().open.remove(&handle.value());
    *handle = abi::MPI_T_CVAR_HANDLE_NULL;
    Ok(())
}

pub unsafe fn t_cvar_read(setting: &Declaration, buffer: *mut c_void) -> Result<()> {
    // SAFETY: the tool has room for the count that came with the handle.
    unsafe { edge::string_out(buffer.cast(), CAPACITY) }?.store(settings::current().text(setting));
    Ok(())
}

pub unsafe fn t_cvar_write(setting: &Declaration, buffer: *const c_void) -> Result<()> {
    // SAFETY: the value of an `MPI_CHAR` variable is a terminated string.
    let changed = settings::change(setting, unsafe { edge::string(buffer.cast()) }?);
    if changed { Ok(()) } else { Err(refusal(abi::MPI_T_ERR_CVAR_SET_NEVER)) }
}
