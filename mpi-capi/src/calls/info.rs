//! Info objects.

use core::ffi::{c_char, c_int};

use mpi_adi::{Error, ErrorClass, Result, error};
use mpi_core::Info;

use crate::abi::{self, Opaque};
use crate::edge::{self, Argument, Slot, StringOut};
use crate::state::{self, INFOS, InfoObject};

pub unsafe fn key<'a>(pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller's promise, which is `edge::string`'s.
    let key = unsafe { edge::string(pointer) }
        .map_err(|error| Error::new(ErrorClass::InfoKey, error.cause()))?;
    Info::check_key(key).map(|()| key)
}

pub unsafe fn value<'a>(pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: as above.
    unsafe { edge::string(pointer) }
        .map_err(|error| Error::new(ErrorClass::InfoValue, error.cause()))
}

/// Room for the longest key and its terminator.
pub unsafe fn key_room(pointer: *mut c_char) -> Result<StringOut> {
    // SAFETY: the caller's promise, which is `edge::string_out`'s.
    unsafe { edge::string_out(pointer, Info::MAX_KEY + 1) }
}

pub fn info_create() -> Result<Info> {
    Ok(Info::new())
}

/// The process knows its own arguments.
pub fn info_create_env(_argc: c_int, _argv: *mut *mut c_char) -> Result<Info> {
    Ok(state::launch_info())
}

pub fn info_dup(info: &InfoObject) -> Result<Info> {
    Ok(info.lock().clone())
}

pub fn info_free(info: &mut abi::Info) -> Result<()> {
    edge::info_object(*info)?;
    INFOS.remove(info.pooled()).map_err(|_| error!(Info, "MPI_INFO_ENV cannot be freed"))?;
    *info = abi::MPI_INFO_NULL;
    Ok(())
}

pub fn info_set(info: &InfoObject, key: &str, value: &str) -> Result<()> {
    info.lock().set(key, value)
}

pub fn info_delete(info: &InfoObject, key: &str) -> Result<()> {
    info.lock().delete(key)
}

/// `valuelen` does not count the terminator.
pub fn info_get(info: &InfoObject, key: &str, valuelen: usize, value: *mut c_char) -> Result<bool> {
    // SAFETY: MPI gives `value` that much room.
    let room = unsafe { edge::string_out(value, valuelen + 1) }.argument("value")?;
    Ok(info.lock().get(key).map(|found| room.store(found)).is_some())
}

pub fn info_get_string(
    info: &InfoObject,
    key: &str,
    buflen: &mut c_int,
    value: *mut c_char,
) -> Result<bool> {
    info.lock()
        .get(key)
        .map(|found| store_sized(found, buflen, value))
        .transpose()
        .map(|found| found.is_some())
}

/// Stores what fits in the `len` bytes at `room`, and sets `len` to the bytes that all of it needs.
pub fn store_sized(text: &str, len: &mut c_int, room: *mut c_char) -> Result<()> {
    // SAFETY: MPI gives `room` that many bytes.
    unsafe { edge::string_out(room, edge::length(*len)?) }?.store(text);
    *len = edge::narrow(text.len() + 1)?;
    Ok(())
}

pub fn info_get_valuelen(info: &InfoObject, key: &str, valuelen: Slot<c_int>) -> Result<bool> {
    Ok(info.lock().get(key).map(|found| valuelen.store(found.len() as c_int)).is_some())
}

pub fn info_get_nkeys(info: &InfoObject) -> Result<usize> {
    Ok(info.lock().iter().len())
}

pub fn info_get_nthkey(info: &InfoObject, n: usize, key: StringOut) -> Result<()> {
    let info = info.lock();
    let count = info.iter().len();
    let (found, _) =
        info.iter().nth(n).ok_or_else(|| error!(Arg, "there is no key {n} among {count}"))?;
    key.store(found);
    Ok(())
}
