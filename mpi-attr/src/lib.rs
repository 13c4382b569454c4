//! Keyvals and attribute lists with MPI's copy and delete callbacks.
//!
#![doc = include_str!("../README.md")]

mod attributes;
mod entries;
pub mod foreign;
mod keyvals;
mod value;

pub use attributes::Attributes;
pub use keyvals::{Callbacks, Error, KeyError, Keyvals};
pub use mpi_handles::{Handle, Kind};
pub use value::Value;
