#![doc = include_str!("../README.md")]

mod algebra;
pub mod check;
mod codes;
mod collective;
mod comm;
mod context;
mod derive;
mod dynamic;
mod group;
mod hardware;
mod hints;
mod idup;
mod info;
mod join;
mod member;
pub mod p2p;
mod process;
mod relay;
pub mod request;
mod session;
mod stopped;
mod thread_job;
mod threadcomm;
mod topology;

pub use algebra::{Likeness, RankRange};
pub use codes::ErrorCodes;
pub use comm::Comm;
pub use context::Channel;
pub use group::Group;
pub use hardware::{Resource, Sharing};
pub use hints::MEMORY_KINDS_KEY;
pub use info::Info;
pub use process::{Process, Startup, ThreadLevel};
pub use session::Session;
pub use stopped::Portrait;
pub use thread_job::ThreadJob;
pub use topology::{Axis, Cartesian, Edge, Graph, Layout, Link, Topology, balance_dims};

/// The settings that this crate reads.
pub const SETTINGS: &[mpi_adi::Declaration] = &[
    hints::MEMORY_KINDS.declaration,
    request::ASYNC_PROGRESS.declaration,
    dynamic::CONNECT_TIMEOUT.declaration,
];
