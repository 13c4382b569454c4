#![doc = include_str!("../README.md")]

mod bootstrap;
mod buffer;
pub mod copy;
mod device;
mod distance;
mod envelope;
mod error;
mod frame;
pub mod infiniband;
mod memory;
mod netmod;
mod other_jobs;
mod pause;
pub mod plugin;
mod pmi;
mod rdma;
mod room;
mod setting;
mod signals;

pub use bootstrap::{Bootstrap, ThreadBootstrap};
pub use buffer::{Buffer, KeptBuffer};
pub use device::{
    ActiveMessage, Claim, Completion, Device, Handler, Mode, Outcome, Poll, Request, Service, Step,
    Task,
};
pub use distance::Distance;
pub use envelope::{ContextId, Endpoint, Envelope, HostId, Pattern, Rank, Tag};
pub use error::{Error, ErrorClass, Result};
pub use frame::Header;
pub use memory::{Segment, SegmentId, Span};
pub use mpi_pmi::Secret;
pub use netmod::{Contact, Directory, Event, Grant, Netmod, ProcessName, Reach};
pub use other_jobs::{Card, OtherJobs};
pub use pause::Pausable;
pub use rdma::{Direction, Lease, Purpose, Rdma, RemoteAccess, Ticket};
pub use room::room_for;
pub use setting::{Declaration, Setting, SettingValue, Settings};
pub use signals::without_signals;
