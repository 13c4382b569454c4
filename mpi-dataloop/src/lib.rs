//! MPI datatypes: type maps, normalised loops, and pack and unpack from any byte.

mod constructor;
mod datatype;
mod error;
mod layout;
mod normalise;
mod predefined;
mod raw;
mod runs;
mod shape;
mod summary;

pub use constructor::{Constructor, Field, Order, Slab};
pub use datatype::{Datatype, MAX_DEPTH};
pub use error::Error;
pub use predefined::{Class, Predefined};
pub use runs::Runs;
