//! Slower forms of the calls, which find faults that a program might otherwise get away with.
//!
//! The methods of [`Comm`](crate::Comm) with `checked` in their names compare the type signatures
//! of both sides, never buffer a standard send, and notice a send buffer that changes before its
//! request is complete. All ranks of a job must use them for collectives, or none.

mod collective;
mod digest;
mod watched;

pub use collective::Declared;
pub(crate) use digest::Digest;
pub use watched::describe;
pub(crate) use watched::watch;
