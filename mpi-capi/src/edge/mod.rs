//! The border between C and Rust: the conversions that the table's kinds name, and the way back for errors.

mod blocks;
mod boundary;
pub mod codes;
mod comms;
mod data;
mod datatypes;
mod forms;
mod handlers;
mod infos;
mod messages;
mod numbers;
mod objects;
mod ops;
mod pointers;
mod requests;
mod statuses;
mod windows;

pub use blocks::*;
pub use boundary::*;
pub use comms::*;
pub use data::*;
pub use datatypes::*;
pub use forms::*;
pub use handlers::*;
pub use infos::*;
pub use messages::*;
pub use numbers::*;
pub use objects::*;
pub use ops::*;
pub use pointers::*;
pub use requests::*;
pub use statuses::*;
pub use windows::*;
