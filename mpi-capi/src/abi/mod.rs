//! The numbers and layouts of the ABI that this build speaks, under their C names.
//!
//! Nothing outside this module depends on which ABI that is.

// The module mirrors a header: it has every name, whether or not the library itself reads it.
#![allow(dead_code)]

#[rustfmt::skip]
mod callbacks;
#[rustfmt::skip]
#[cfg_attr(not(feature = "standard-abi"), path = "mpich.rs")]
#[cfg_attr(feature = "standard-abi", path = "standard.rs")]
mod constants;
mod datatypes;
mod handles;
#[cfg(not(feature = "standard-abi"))]
mod objects;
mod status;

pub use callbacks::*;
pub use constants::*;
pub use datatypes::*;
pub use handles::*;
#[cfg(not(feature = "standard-abi"))]
pub use objects::*;
pub use status::*;

/// Whether this is the standard ABI.
pub const IS_STANDARD: bool = cfg!(feature = "standard-abi");

/// A pointer that only stands for something and is never followed.
const fn sentinel<T>(address: isize) -> *mut T {
    core::ptr::without_provenance_mut(address as usize)
}
