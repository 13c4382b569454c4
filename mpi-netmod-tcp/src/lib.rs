#![doc = include_str!("../README.md")]

mod address;
mod chores;
mod lender;
mod netmod;
pub mod protocol;
mod readers;
mod socket;
mod switchboard;
mod writers;

pub use netmod::{SETTINGS, Tcp};
