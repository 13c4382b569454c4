//! Converts numbers and special addresses.

use std::ffi::c_void;
use std::{ptr, slice};

use crate::constants::*;
use crate::sentinels;

/// Any argument, as Fortran passes it.
pub type Address = *mut c_void;

pub const NULL: Address = ptr::null_mut();

unsafe extern "C" {
    safe static MPI_UNWEIGHTED: isize;
    safe static MPI_WEIGHTS_EMPTY: isize;
}

#[inline(always)]
pub unsafe fn value<T: Copy>(argument: Address) -> T {
    // SAFETY: the crate's contract.
    unsafe { argument.cast::<T>().read() }
}

#[inline(always)]
pub unsafe fn store<T>(argument: Address, value: T) {
    // SAFETY: the crate's contract.
    unsafe { argument.cast::<T>().write(value) }
}

/// A default integer for which C has a type as wide as a pointer.
pub unsafe fn widened(argument: Address) -> isize {
    // SAFETY: the crate's contract.
    unsafe { value::<i32>(argument) as isize }
}

/// A file handle, which is a pointer in C and so has no sign.
pub unsafe fn to_file(argument: Address) -> isize {
    // SAFETY: the crate's contract.
    unsafe { value::<u32>(argument) as isize }
}

/// A wide copy of a variable that the call may change, and the variable.
pub struct Wide(pub isize, pub Address);

impl Wide {
    pub fn address(&mut self) -> Address {
        (&raw mut self.0).cast()
    }
}

impl Drop for Wide {
    fn drop(&mut self) {
        // SAFETY: the crate's contract. A constant, which may be read-only, is not changed.
        unsafe {
            if value::<i32>(self.1) != self.0 as i32 {
                store(self.1, self.0 as i32);
            }
        }
    }
}

/// [`widened`], for an array.
pub struct Widened(Vec<isize>);

impl Widened {
    pub unsafe fn new(array: Address, count: Address) -> Self {
        // SAFETY: the crate's contract.
        let items = unsafe { integers(array, value(count)) };
        Self(items.iter().map(|item| *item as isize).collect())
    }

    pub fn address(&mut self) -> Address {
        self.0.as_mut_ptr().cast()
    }
}

unsafe fn integers<'a>(array: Address, count: i32) -> &'a mut [i32] {
    if count <= 0 {
        return &mut [];
    }
    // SAFETY: the crate's contract.
    unsafe { slice::from_raw_parts_mut(array.cast(), count as usize) }
}

/// C's value for whichever sentinel `argument` is, or else `argument`.
#[inline(always)]
fn translate<const N: usize>(argument: Address, specials: [([Address; 2], isize); N]) -> Address {
    for ([classic, f08], c) in specials {
        if argument == classic || argument == f08 {
            std::hint::cold_path();
            return ptr::without_provenance_mut(c as usize);
        }
    }
    argument
}

#[inline(always)]
pub fn buffer(argument: Address) -> Address {
    let specials = [
        (sentinels::bottom(), MPI_BOTTOM),
        (sentinels::in_place(), MPI_IN_PLACE),
        (sentinels::buffer_automatic(), MPI_BUFFER_AUTOMATIC),
    ];
    translate(argument, specials)
}

#[inline(always)]
pub fn to_status(argument: Address) -> Address {
    let one = (sentinels::status_ignore(), MPI_STATUS_IGNORE);
    translate(argument, [one, (sentinels::statuses_ignore(), MPI_STATUSES_IGNORE)])
}

pub fn to_weights(argument: Address) -> Address {
    let unweighted = (sentinels::unweighted(), MPI_UNWEIGHTED);
    translate(argument, [unweighted, (sentinels::weights_empty(), MPI_WEIGHTS_EMPTY)])
}

pub fn to_errcodes(argument: Address) -> Address {
    translate(argument, [(sentinels::errcodes_ignore(), MPI_ERRCODES_IGNORE)])
}

/// Room for a pointer that the program has no use for, and may have no room for.
pub struct Discarded(pub Address);

impl Discarded {
    pub fn address(&mut self) -> Address {
        (&raw mut self.0).cast()
    }
}

/// Puts `mpi_f08`'s `MPI_BUFFER_AUTOMATIC` in the place of C's.
pub unsafe fn detached(result: Address) {
    // SAFETY: the crate's contract.
    unsafe {
        if value::<isize>(result) == MPI_BUFFER_AUTOMATIC {
            store(result, sentinels::buffer_automatic()[1]);
        }
    }
}

/// Turns positions that a call has returned into Fortran's.
pub unsafe fn count_from_one(code: i32, indices: Address, count: i32) {
    // After any other error a list has not been stored, and nor has its length.
    if code == MPI_SUCCESS || code == MPI_ERR_IN_STATUS || count == 1 {
        // SAFETY: the crate's contract.
        for index in unsafe { integers(indices, count) } {
            *index = index.wrapping_add((*index != MPI_UNDEFINED).into());
        }
    }
}
