//! Everything that the library keeps for the whole process.

mod lifecycle;
mod pools;

pub use lifecycle::*;
pub use pools::*;
