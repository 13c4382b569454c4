#![doc = include_str!("../README.md")]

mod blocks;
mod call;
mod circle;
mod collective;
mod flat;
mod inter;
mod ledger;
mod levels;
mod memory;
mod operator;
mod plain;
mod plan;
mod reduction;
mod schedule;
mod shared;
mod signature;
pub mod sim;
mod team;
mod tree;

pub use blocks::Blocks;
pub use collective::{Collective, Kind, Root};
pub use ledger::{Ledger, SETTINGS};
pub use operator::{Number, Operator, UserFunction, element_of};
pub use plain::Plain;
pub use schedule::{Persistent, Posted, Progress, Schedule, TeamState};
pub use shared::Listed;
pub use team::{Neighbours, Team};
