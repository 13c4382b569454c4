#![doc = include_str!("../README.md")]

mod checkpoint;
mod client;
mod error;
mod facts;
mod inquiries;
mod mapping;
mod names;
mod secret;
mod server;
mod spawn;
mod stall;
mod value;
mod wire;

pub use checkpoint::{Answer, Cue};
pub use client::{Client, Suspension};
pub use error::{Error, Result};
pub use facts::Facts;
pub use inquiries::Inquiries;
pub use mapping::Mapping;
pub use names::{NameAction, NameRequest, NameStore};
pub use secret::Secret;
pub use server::{Event, Job, Server, Stage};
pub use spawn::{Program, Spawn};
pub use stall::{Item, Queue, Stall, View};
