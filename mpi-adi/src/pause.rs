//! What a checkpoint asks of a netmod.

use crate::Secret;

/// A [`Netmod`](crate::Netmod) that can give up every connection and port for a while.
pub trait Pausable {
    /// Hangs up on every peer and dials no more: frames and transfers find no room. Peers that have
    /// not paused yet may still call, so go on polling until all of them are drained.
    fn pause(&self);

    /// Stops listening. The netmod must be drained. Grants that it has given stay good.
    fn stop_listening(&self);

    /// Dials again when asked to, and takes `secret` for the job's. Call `listen` next.
    fn resume(&self, secret: Secret);
}
