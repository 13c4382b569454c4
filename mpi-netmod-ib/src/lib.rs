#![doc = include_str!("../README.md")]

mod buffers;
mod chores;
mod engine;
pub mod fabric;
pub mod hello;
mod netmod;
mod packet;
mod registry;
pub mod ring;
#[cfg(feature = "verbs")]
mod verbs;

pub use netmod::Ib;
