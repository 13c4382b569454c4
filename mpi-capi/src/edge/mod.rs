//! The border between C and Rust: the conversions that the table's kinds name, and the way back for errors.

mod boundary;
pub mod codes;
mod comms;
mod datatypes;
mod handlers;
mod numbers;
mod objects;
mod pointers;

pub use boundary::*;
pub use comms::*;
pub use datatypes::*;
pub use handlers::*;
pub use numbers::*;
pub use objects::*;
pub use pointers::*;
