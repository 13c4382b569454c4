//! MPI's one-sided communication over any device.
//!
#![doc = include_str!("../README.md")]

mod action;
mod active;
mod control;
mod create;
mod hints;
mod host;
mod issue;
mod mapped;
mod origin;
mod passive;
mod rdma;
mod regions;
mod service;
mod single_copy;
mod slices;
mod state;
mod window;
mod wire;

pub use action::Update;
pub use control::Lock;
pub use hints::minimum_alignment;
pub use issue::Place;
pub use mapped::Run;
pub use service::Windows;
pub use window::{Flavor, Part, Window};
