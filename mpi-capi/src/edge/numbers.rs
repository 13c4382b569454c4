//! Converts integers between C's types and Rust's.

use core::ffi::c_int;
use std::fmt::Display;

use mpi_adi::{Result, error};

use crate::abi;

#[inline(always)]
pub fn boolean(value: c_int) -> Result<bool> {
    Ok(value != 0)
}

#[inline(always)]
pub fn flag(value: bool) -> Result<c_int> {
    Ok(value.into())
}

/// A number of items.
#[inline(always)]
pub fn count(value: impl Into<i64>) -> Result<usize> {
    let value = value.into();
    usize::try_from(value).map_err(|_| error!(Count, "{value} is negative"))
}

/// A size that is not a count in the standard's sense.
pub fn length(value: c_int) -> Result<usize> {
    usize::try_from(value).map_err(|_| error!(Arg, "{value} is negative"))
}

/// A result that must fit its C type.
#[inline]
pub fn narrow<T: TryInto<C> + Copy + Display, C>(value: T) -> Result<C> {
    value.try_into().map_err(|_| error!(ValueTooLarge, "{value} does not fit its type"))
}

/// A result that is `MPI_UNDEFINED` if there is none or it does not fit.
#[inline]
pub fn or_undefined<C: TryFrom<usize> + From<c_int>>(value: impl Into<Option<usize>>) -> Result<C> {
    Ok(value.into().and_then(|value| value.try_into().ok()).unwrap_or(abi::MPI_UNDEFINED.into()))
}
