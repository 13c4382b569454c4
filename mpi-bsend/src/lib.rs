//! The arena behind MPI's buffered sends.
//!
#![doc = include_str!("../README.md")]

mod arena;
mod holes;

pub use arena::{Arena, Error, Mark, Pending};

/// The most that a message takes beyond its own bytes, alignment included: the smallest
/// `MPI_BSEND_OVERHEAD` of the headers that programs are built with.
pub const OVERHEAD: usize = 88;

/// The alignment of every message.
pub const ALIGN: usize = 16;
