//! The random value that the ranks of one job share.

use std::{fmt, io};

use crate::{Error, Result};

/// What a process proves to show that it belongs to a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Secret(pub [u8; 32]);

impl Secret {
    /// Where a job's key-value space holds it.
    pub(crate) const KEY: &str = "ferry-secret";

    /// Draws a new secret from the kernel.
    pub fn generate() -> Result<Self> {
        let mut bytes = [0; 32];
        // SAFETY: the pointer and the length describe `bytes`.
        match unsafe { libc::getentropy(bytes.as_mut_ptr().cast(), bytes.len()) } {
            0 => Ok(Self(bytes)),
            _ => Err(Error::system("draw a random secret")(io::Error::last_os_error())),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Secret(..)")
    }
}
