//! Sizes, bounds and addresses.

use core::ffi::c_void;

use mpi_adi::Result;
use mpi_dataloop::Datatype;

use crate::abi::Status;

pub fn type_size(datatype: &Datatype) -> Result<usize> {
    Ok(datatype.size())
}

pub fn type_get_extent(datatype: &Datatype) -> Result<(isize, isize)> {
    Ok((datatype.lb(), datatype.extent()))
}

pub fn type_get_true_extent(datatype: &Datatype) -> Result<(isize, isize)> {
    Ok((datatype.true_lb(), datatype.true_extent()))
}

#[cfg(not(feature = "standard-abi"))]
pub fn type_extent(datatype: &Datatype) -> Result<isize> {
    Ok(datatype.extent())
}

#[cfg(not(feature = "standard-abi"))]
pub fn type_lb(datatype: &Datatype) -> Result<isize> {
    Ok(datatype.lb())
}

#[cfg(not(feature = "standard-abi"))]
pub fn type_ub(datatype: &Datatype) -> Result<isize> {
    Ok(datatype.ub())
}

pub fn get_elements(status: &Status, datatype: &Datatype) -> Result<Option<usize>> {
    Ok(datatype.elements_in(status.bytes() as usize))
}

/// `MPI_BOTTOM` is null, so an address is its own displacement.
pub fn get_address(location: *const c_void) -> Result<isize> {
    Ok(location.expose_provenance() as isize)
}

pub fn aint_add(base: isize, displacement: isize) -> isize {
    base.wrapping_add(displacement)
}

pub fn aint_diff(first: isize, second: isize) -> isize {
    first.wrapping_sub(second)
}
