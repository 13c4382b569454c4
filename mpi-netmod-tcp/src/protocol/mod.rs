//! The protocol as plain state machines, which touch no socket and read no clock.

mod burst;
mod decoder;
pub mod handshake;
mod outbox;
mod wire;

pub use burst::{Burst, Seen};
pub use decoder::{Decoder, Item};
pub use outbox::{Next, Outbox};
pub use wire::{MAX_PAYLOAD, Piece, Signal, Violation};
