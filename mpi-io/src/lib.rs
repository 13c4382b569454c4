//! MPI-IO over any device.
//!
#![doc = include_str!("../README.md")]

mod access;
mod aggregate;
mod aggregator;
mod agreement;
mod coverage;
mod disk;
mod file;
mod hints;
mod independent;
mod mode;
mod page_cache;
mod pieces;
mod places;
mod pointer;
mod representation;
mod stage;
mod strategy;
mod transfers;
mod view;
mod worker;

pub use access::{Direction, Items, Transfer};
pub use agreement::agree;
pub use disk::delete;
pub use file::{File, Whence};
pub use mode::Mode;
pub use representation::{Conversion, Representation};
pub use transfers::At;
pub use view::View;
