#![doc = include_str!("../README.md")]

mod collective;
mod comm;
mod context;
mod group;
pub mod p2p;
mod process;
mod relay;
pub mod request;
mod session;

pub use comm::Comm;
pub use context::Channel;
pub use group::Group;
pub use process::{JobId, Process, Startup, ThreadLevel};
pub use session::Session;
