//! The border between C and Rust: the conversions that the table's kinds name, and the way back for errors.

mod boundary;
pub mod codes;
mod datatypes;
mod numbers;
mod objects;
mod pointers;

pub use boundary::*;
pub use datatypes::*;
pub use numbers::*;
pub use objects::*;
pub use pointers::*;
