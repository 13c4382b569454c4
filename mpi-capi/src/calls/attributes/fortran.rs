//! The calls of the Fortran library, whose callbacks and values differ from C's.

use core::ffi::{c_int, c_void};
use std::mem::transmute;

use mpi_adi::Result;
use mpi_attr::foreign::{Convention, Copier, FortranCopy, FortranDelete};
use mpi_attr::{Handle, Kind, Value};
use mpi_handles::Storage;

use super::{HasAttributes, Object, register};
use crate::abi;
use crate::edge::Slot;

type Subroutine = *mut c_void;

/// A predefined keyval is odd in C, and one more in Fortran.
pub fn fortran_key(keyval: c_int) -> Result<Handle> {
    let own = Handle::from_raw(keyval).storage() == Storage::Builtin && keyval % 2 == 0;
    super::key(keyval - c_int::from(own))
}

fn callbacks<I>(
    copy: Subroutine,
    delete: Subroutine,
) -> (Copier<FortranCopy<I>>, Option<FortranDelete<I>>) {
    // SAFETY: each is null or the address of a subroutine.
    let (copy, delete) = unsafe {
        (
            transmute::<Subroutine, Option<FortranCopy<I>>>(copy),
            transmute::<Subroutine, Option<FortranDelete<I>>>(delete),
        )
    };
    (copy.map_or(Copier::Null, Copier::User), delete)
}

fn create(kind: Kind, copy: Subroutine, delete: Subroutine, extra: isize) -> Result<c_int> {
    let (copy, delete) = callbacks(copy, delete);
    register(kind, Convention::Fortran90(copy, delete, extra))
}

pub fn comm_create_keyval_fortran(
    copy: Subroutine,
    delete: Subroutine,
    extra: isize,
) -> Result<c_int> {
    create(Kind::Comm, copy, delete, extra)
}

pub fn type_create_keyval_fortran(
    copy: Subroutine,
    delete: Subroutine,
    extra: isize,
) -> Result<c_int> {
    create(Kind::Datatype, copy, delete, extra)
}

pub fn win_create_keyval_fortran(
    copy: Subroutine,
    delete: Subroutine,
    extra: isize,
) -> Result<c_int> {
    create(Kind::Win, copy, delete, extra)
}

pub fn keyval_create_fortran(copy: Subroutine, delete: Subroutine, extra: c_int) -> Result<c_int> {
    let (copy, delete) = callbacks(copy, delete);
    register(Kind::Comm, Convention::Fortran77(copy, delete, extra))
}

pub fn set_attr_fortran<H: HasAttributes>(
    object: Object<H>,
    key: Handle,
    value: isize,
) -> Result<()> {
    object.set(key, Value::from_aint(value))
}

pub fn attr_put_fortran(comm: Object<abi::Comm>, key: Handle, value: c_int) -> Result<()> {
    comm.set(key, Value::from_int(value))
}

pub fn get_attr_fortran<H: HasAttributes>(
    object: Object<H>,
    key: Handle,
    value: Slot<isize>,
) -> Result<bool> {
    Ok(object.read(key, Value::to_aint)?.map(|found| value.store(found)).is_some())
}
