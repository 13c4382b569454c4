//! The chapter on datatypes.

mod constructors;
mod contents;
mod lifetime;
mod packing;
mod queries;
mod selection;

pub use constructors::*;
pub use contents::*;
pub use lifetime::*;
pub use packing::*;
pub use queries::*;
pub use selection::*;
