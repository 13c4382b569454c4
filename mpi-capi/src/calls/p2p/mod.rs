//! Point-to-point communication.
//!
//! Every `unsafe fn` here has MPI's contract: the program leaves a buffer in place, and alone,
//! until its operation is complete.

mod buffers;
mod checked;
mod partitioned;
mod probes;
mod transfers;

pub use buffers::*;
pub use partitioned::*;
pub use probes::*;
pub use transfers::*;
