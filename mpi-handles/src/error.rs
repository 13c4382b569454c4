//! Why a pool refused a call.

use crate::{Handle, Kind, Storage};

/// Why a [`Pool`](crate::Pool) refused a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The handle is the null handle of the pool's kind.
    #[error("the {0} is null")]
    Null(Kind),
    /// The handle cannot have come from a pool of this kind.
    #[error("{0} is no {1} handle")]
    Forged(Handle, Kind),
    /// The handle has the right form, but names nothing now.
    #[error("the {1} {0} was freed, or never made")]
    Freed(Handle, Kind),
    /// The slot that a predefined handle needs holds another object.
    #[error("the slot for the predefined {1} {0} is taken")]
    Taken(Handle, Kind),
    /// The memory or the 26-bit indices have run out.
    #[error("there is no room for another {0}")]
    Exhausted(Kind),
}

impl Error {
    /// Says why `handle` is not in a pool of `kind`.
    #[cold]
    pub(crate) fn missing(handle: Handle, kind: Kind) -> Self {
        if handle == Handle::null(kind) {
            Self::Null(kind)
        } else if handle.kind() != Some(kind) || handle.storage() == Storage::Null {
            Self::Forged(handle, kind)
        } else {
            Self::Freed(handle, kind)
        }
    }
}
