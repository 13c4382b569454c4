#![doc = include_str!("../README.md")]

mod active;
mod arrival;
mod connection;
mod device;
mod helper;
mod index;
mod lane;
mod link;
mod matching;
mod network;
mod open;
mod operation;
mod own_sends;
mod packet;
mod peers;
mod pool;
mod progress;
mod queue;
mod receive;
mod rendezvous;
mod send;
mod shortcut;
mod staging;
mod stall;
mod stopped;
mod survey;
mod tasks;

pub use device::Ch3;
pub use matching::Matcher;
pub use mpi_netmod_tcp::SETTINGS as TCP_SETTINGS;
pub use network::Hold;
pub use open::SETTINGS;
pub use stall::Stall;
pub use survey::{Queue, Waiting};
