//! An attribute's value as C and Fortran see it.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicIsize};

/// A value that remembers which language set it, so that each language reads it as the standard's
/// section on language interoperability says.
///
/// C reads a Fortran integer through a pointer, so those have an address of their own, which is
/// good until the last clone has gone.
#[derive(Clone, Debug)]
pub enum Value {
    /// A `void *` from C or C++.
    Address(usize),
    /// An `INTEGER(KIND=MPI_ADDRESS_KIND)` from `MPI_COMM_SET_ATTR` and its like.
    Aint(Arc<AtomicIsize>),
    /// An `INTEGER` from `MPI_ATTR_PUT`, or a predefined integer such as `MPI_TAG_UB`.
    Int(Arc<AtomicI32>),
}

impl Value {
    /// A value set in C or C++.
    #[inline]
    pub fn from_c(pointer: *mut c_void) -> Self {
        Self::Address(pointer.expose_provenance())
    }

    /// A value set as an address-sized integer.
    pub fn from_aint(value: isize) -> Self {
        Self::Aint(Arc::new(value.into()))
    }

    /// A value set as a default integer.
    pub fn from_int(value: i32) -> Self {
        Self::Int(Arc::new(value.into()))
    }

    /// What C reads: its own pointer, or a pointer to the `MPI_Aint` or `int`.
    #[inline]
    pub fn to_c(&self) -> *mut c_void {
        match self {
            Self::Address(address) => std::ptr::with_exposed_provenance_mut(*address),
            Self::Aint(value) => value.as_ptr().cast(),
            Self::Int(value) => value.as_ptr().cast(),
        }
    }

    /// What `MPI_COMM_GET_ATTR` reads in Fortran: an address as a number, an `INTEGER` sign-extended.
    pub fn to_aint(&self) -> isize {
        match self {
            Self::Address(address) => *address as isize,
            Self::Aint(value) => value.load(Relaxed),
            Self::Int(value) => value.load(Relaxed) as isize,
        }
    }

    /// What `MPI_ATTR_GET` reads in Fortran: the least significant part.
    pub fn to_int(&self) -> i32 {
        self.to_aint() as i32
    }
}
