//! One-sided communication.

mod accesses;
mod epochs;
pub mod shortcuts;
mod windows;

pub use accesses::*;
pub use epochs::*;
pub use windows::*;
