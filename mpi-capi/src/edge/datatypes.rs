//! Converts datatype handles and the buffers that they describe.

use core::ffi::c_void;
use std::collections::btree_map::Entry;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{Buffer, Error, ErrorClass, Result, error};
use mpi_dataloop::{Constructor, Datatype, Kind, Predefined};
use mpi_handles::locked;

use super::{insert, lookup};
use crate::abi;
use crate::state::{DATATYPES, DerivedType, KINDS};

/// A datatype that is fit for communication.
#[derive(Clone, Copy)]
pub enum Committed {
    /// A predefined type without gaps, and its size.
    Dense(Predefined, usize),
    Other(&'static Datatype),
}

impl Committed {
    #[inline(always)]
    pub fn get(self) -> &'static Datatype {
        match self {
            Self::Dense(named, _) => Datatype::predefined(named),
            Self::Other(datatype) => datatype,
        }
    }
}

impl Deref for Committed {
    type Target = Datatype;

    #[inline(always)]
    fn deref(&self) -> &Datatype {
        self.get()
    }
}

/// The object behind a handle that the program made.
pub fn derived_type(handle: abi::Datatype) -> Result<&'static DerivedType> {
    lookup(&DATATYPES, handle, ErrorClass::Type)
}

/// Any datatype, committed or not.
pub fn datatype(handle: abi::Datatype) -> Result<&'static Datatype> {
    match abi::predefined_datatype(handle) {
        Some(named) => Ok(Datatype::predefined(named)),
        None => Ok(&derived_type(handle)?.datatype),
    }
}

#[inline(always)]
pub fn committed(handle: abi::Datatype) -> Result<Committed> {
    match abi::dense_datatype(handle) {
        Some((named, size)) => Ok(Committed::Dense(named, size)),
        None => committed_other(handle).map(Committed::Other),
    }
}

/// As [`committed`], but programs pass `MPI_DATATYPE_NULL` for a message of no items.
#[inline(always)]
pub fn counted(handle: abi::Datatype, count: &usize) -> Result<Committed> {
    match abi::dense_datatype(handle) {
        Some((named, size)) => Ok(Committed::Dense(named, size)),
        None => counted_other(handle, *count).map(Committed::Other),
    }
}

#[cold]
#[inline(never)]
fn counted_other(handle: abi::Datatype, count: usize) -> Result<&'static Datatype> {
    let is_absent = count == 0 && handle == abi::MPI_DATATYPE_NULL;
    committed_other(if is_absent { abi::MPI_BYTE } else { handle })
}

#[cold]
#[inline(never)]
fn committed_other(handle: abi::Datatype) -> Result<&'static Datatype> {
    if !DATATYPES.contains(abi::Opaque::pooled(handle)) {
        return datatype(handle);
    }
    let derived = derived_type(handle)?;
    if !derived.committed.load(Relaxed) {
        return Err(error!(Type, "the datatype is not committed: call MPI_Type_commit first"));
    }
    Ok(&derived.datatype)
}

#[cold]
pub fn datatype_error(cause: mpi_dataloop::Error) -> Error {
    use mpi_dataloop::Error::{Malformed, Short, TooDeep};
    let class = match cause {
        TooDeep | Malformed(_) => ErrorClass::Type,
        Short { .. } => ErrorClass::Truncate,
        _ => ErrorClass::Arg,
    };
    Error::new(class, cause)
}

/// A handle for what a constructor made.
#[inline]
pub fn new_datatype(datatype: Datatype) -> Result<abi::Datatype> {
    insert(&DATATYPES, DerivedType::new(datatype, false))
}

/// A handle for a datatype that the library hands back: the fixed one of a predefined type, or
/// else a new, committed one that the program must free.
pub fn datatype_handle(datatype: &Datatype) -> Result<abi::Datatype> {
    match *datatype.constructor() {
        Constructor::Named(named) => Ok(abi::datatype_handle(named)),
        Constructor::F90(kind) => kind_handle(kind),
        _ => insert(&DATATYPES, DerivedType::new(datatype.clone(), true)),
    }
}

/// The one handle of a Fortran 90 kind.
pub fn kind_handle(kind: Kind) -> Result<abi::Datatype> {
    match locked(&KINDS).entry(kind) {
        Entry::Occupied(known) => Ok(*known.get()),
        Entry::Vacant(entry) => {
            let datatype = Datatype::new(Constructor::F90(kind)).map_err(datatype_error)?;
            Ok(*entry.insert(insert(&DATATYPES, DerivedType::new(datatype, true))?))
        }
    }
}

/// Whether a buffer argument is `MPI_IN_PLACE`.
#[inline(always)]
pub fn is_in_place(address: *const c_void) -> bool {
    address == abi::MPI_IN_PLACE
}

/// Null and the special addresses of both ABIs all lie within two of zero.
#[inline(always)]
pub fn is_ordinary(address: *const c_void) -> bool {
    address.addr().wrapping_add(2) > 4
}

/// The memory of `count` items at `address`.
#[inline(always)]
pub fn buffer(
    address: *const c_void,
    count: usize,
    datatype: Committed,
) -> Result<Buffer<'static>> {
    match datatype {
        Committed::Dense(_, size) if is_ordinary(address) && count >> 48 == 0 => {
            Ok(Buffer::bytes(address.cast(), count * size))
        }
        // Made here rather than returned from the cold call, it can stay in registers.
        _ => {
            check_buffer(address, count, datatype.get())?;
            Ok(Buffer::new(address.cast(), count, datatype.get()))
        }
    }
}

#[cold]
#[inline(never)]
fn check_buffer(address: *const c_void, count: usize, datatype: &Datatype) -> Result<()> {
    let item = datatype.size().max(datatype.extent().unsigned_abs());
    if count.checked_mul(item).is_none_or(|bytes| bytes > isize::MAX as usize) {
        return Err(error!(Count, "{count} items of {item} bytes are more than memory can hold"));
    }
    if count > 0 && datatype.size() > 0 {
        if is_in_place(address) {
            return Err(error!(Buffer, "MPI_IN_PLACE is not allowed here"));
        }
        // MPI_BOTTOM is null too, but goes with a datatype that holds addresses.
        if address.is_null() && datatype.true_lb() == 0 {
            return Err(error!(Buffer, "the buffer is null, but the count is {count}"));
        }
    }
    Ok(())
}
