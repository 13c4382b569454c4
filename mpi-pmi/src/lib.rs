#![doc = include_str!("../README.md")]

mod client;
mod error;
mod facts;
mod mapping;
mod secret;
mod value;
mod wire;

pub use client::Client;
pub use error::{Error, Result};
pub use facts::Facts;
pub use mapping::Mapping;
pub use secret::Secret;
