//! Turns the program's pointers into references.
//!
//! Every `unsafe fn` here has one contract, which is also MPI's: a pointer that is neither null nor
//! a special value leads to as many items as the call says, which stay there during the call.

use core::ffi::{CStr, c_char, c_void};
use std::borrow::Borrow;
use std::ptr::{self, NonNull};

use mpi_adi::{Error, Result, error};

use crate::abi::{self, Opaque, Status};

#[cold]
#[inline(never)]
fn null() -> Error {
    error!(Arg, "the pointer is null")
}

/// Room for one result, which may be uninitialised and may overlap an argument.
pub struct Slot<T>(NonNull<T>);

impl<T> Slot<T> {
    #[inline(always)]
    pub fn store(&self, value: T) {
        // SAFETY: the promise made to `result`.
        unsafe { self.0.write_unaligned(value) }
    }
}

#[inline(always)]
pub unsafe fn result<T>(pointer: *mut T) -> Result<Slot<T>> {
    NonNull::new(pointer).map(Slot).ok_or_else(null)
}

/// A `void *` that really is the address of a pointer.
pub unsafe fn address_result(pointer: *mut c_void) -> Result<Slot<*mut c_void>> {
    // SAFETY: the module's contract.
    unsafe { result(pointer.cast()) }
}

#[inline(always)]
pub unsafe fn by_reference<'a, T>(pointer: *const T) -> Result<&'a T> {
    // SAFETY: the module's contract.
    unsafe { pointer.as_ref() }.ok_or_else(null)
}

#[inline(always)]
pub unsafe fn in_out<'a, T>(pointer: *mut T) -> Result<&'a mut T> {
    // SAFETY: the module's contract.
    unsafe { pointer.as_mut() }.ok_or_else(null)
}

/// The handle behind a pointer that has not been checked yet.
pub unsafe fn peek<H: Opaque>(pointer: *const H) -> H {
    // SAFETY: the module's contract.
    unsafe { pointer.as_ref() }.copied().unwrap_or(H::NULL)
}

/// An array, which may be null if it is empty.
#[inline]
pub unsafe fn slice<'a, T>(pointer: *const T, len: impl Borrow<usize>) -> Result<&'a [T]> {
    // SAFETY: the module's contract.
    array(pointer.cast_mut(), *len.borrow()).map(|items| unsafe { items.as_ref() })
}

#[inline]
pub unsafe fn slice_mut<'a, T>(pointer: *mut T, len: impl Borrow<usize>) -> Result<&'a mut [T]> {
    // SAFETY: the module's contract.
    array(pointer, *len.borrow()).map(|mut items| unsafe { items.as_mut() })
}

#[inline(always)]
fn array<T>(pointer: *mut T, len: usize) -> Result<NonNull<[T]>> {
    if len > isize::MAX as usize / size_of::<T>() {
        return Err(error!(Count, "no array has {len} items"));
    }
    let start =
        if len == 0 { NonNull::dangling() } else { NonNull::new(pointer).ok_or_else(null)? };
    Ok(NonNull::slice_from_raw_parts(start, len))
}

/// A status to fill, unless the program ignores it.
#[inline(always)]
pub unsafe fn status_out<'a>(pointer: *mut Status) -> Result<Option<&'a mut Status>> {
    // SAFETY: the module's contract.
    (pointer != abi::MPI_STATUS_IGNORE).then(|| unsafe { in_out(pointer) }).transpose()
}

#[inline(always)]
pub unsafe fn statuses_out<'a>(
    pointer: *mut Status,
    len: impl Borrow<usize>,
) -> Result<Option<&'a mut [Status]>> {
    // SAFETY: the module's contract.
    (pointer != abi::MPI_STATUSES_IGNORE).then(|| unsafe { slice_mut(pointer, len) }).transpose()
}

/// A status that the call cannot do without.
pub unsafe fn status_in_out<'a>(pointer: *mut Status) -> Result<&'a mut Status> {
    // SAFETY: the module's contract.
    unsafe { status_out(pointer) }?.ok_or_else(ignored)
}

pub unsafe fn status_in<'a>(pointer: *const Status) -> Result<&'a Status> {
    if ptr::eq(pointer, abi::MPI_STATUS_IGNORE) {
        return Err(ignored());
    }
    // SAFETY: the module's contract.
    unsafe { by_reference(pointer) }
}

fn ignored() -> Error {
    error!(Arg, "MPI_STATUS_IGNORE is not a status")
}

pub unsafe fn c_string<'a>(pointer: *const c_char) -> Result<&'a CStr> {
    // SAFETY: the module's contract.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }).ok_or_else(null)
}

pub unsafe fn string<'a>(pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: the module's contract.
    let text = unsafe { c_string(pointer) }?;
    text.to_str().map_err(|_| error!(Arg, "{text:?} is not UTF-8"))
}

/// Room for a string and its terminator.
pub struct StringOut(NonNull<[u8]>);

impl StringOut {
    /// Stores as much of `text` as fits, and returns how many bytes that is.
    pub fn store(&self, text: impl AsRef<[u8]>) -> usize {
        let Some(room) = self.0.len().checked_sub(1) else { return 0 };
        let (text, start) = (text.as_ref(), self.0.cast::<u8>());
        let len =
            str::from_utf8(text).map_or(text.len().min(room), |s| s.floor_char_boundary(room));
        // SAFETY: the promise made to `string_out`; `len` is less than the capacity.
        unsafe {
            ptr::copy(text.as_ptr(), start.as_ptr(), len);
            start.add(len).write(0);
        }
        len
    }
}

/// `capacity` counts the terminator.
pub unsafe fn string_out(pointer: *mut c_char, capacity: impl TryInto<usize>) -> Result<StringOut> {
    array(pointer.cast(), capacity.try_into().unwrap_or(0)).map(StringOut)
}
