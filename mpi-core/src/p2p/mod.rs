//! Point-to-point communication, as methods of [`Comm`](crate::Comm).
//!
//! The methods whose names end in `_raw` take a [`Buffer`](mpi_adi::Buffer) and share one contract:
//! its memory stays valid until the operation is complete, and until then nothing else writes it
//! or, for a receive, reads it. The others take slices or vectors of plain data and are safe.

mod address;
mod buffered;
mod checked;
mod deferred;
mod exchange;
mod partitioned;
mod probe;
mod receive;
mod send;
mod slices;
mod spread;

pub use address::{Destination, MAX_TAG};
pub use buffered::SendBuffer;
pub use checked::{Typed, is_unbuffered};
pub use exchange::{Incoming, Outgoing};
pub use partitioned::{PartitionedReceive, PartitionedSend};
pub use probe::Message;
pub use send::SendMode;
pub use slices::Transfer;
pub(crate) use spread::Spread;
