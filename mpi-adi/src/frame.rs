//! The unit in which transports move bytes.

/// Goes before a frame's payload. Its meaning is the device's; a transport only carries it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// What sort of frame this is. Transports keep 128 and above for themselves.
    pub kind: u8,
    /// Its arguments.
    pub words: [u64; 3],
}
