//! One-sided communication.

mod accesses;
mod epochs;
mod windows;

pub use accesses::*;
pub use epochs::*;
pub use windows::*;
