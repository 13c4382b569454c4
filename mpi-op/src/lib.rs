#![doc = include_str!("../README.md")]

mod complex;
mod element;
mod kernel;
mod located;
mod loops;
mod real;
mod table;

pub use element::{Element, Op};
pub use kernel::Kernel;
