//! What all ranks must agree on about a call, in the 32 bits that ride on every message.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Error, ErrorClass};

use crate::Kind;

/// The bits below the kind and the nonblocking flag, shared by the root and the size.
const ARGUMENT_BITS: u32 = 26;

/// A call's kind, form, root and size. A size that does not fit is hashed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Signature(pub u32);

#[inline(always)]
fn size_bits(kind: Kind, ranks: u32) -> u32 {
    let root_bits = u32::BITS - (ranks - 1).leading_zeros();
    if kind.is_rooted() { ARGUMENT_BITS - root_bits.min(20) } else { ARGUMENT_BITS }
}

impl Signature {
    /// `ranks` is more than any root, and the same on all ranks. A call has no `bytes` if its own
    /// arguments disagree about them.
    #[inline(always)]
    pub fn new(kind: Kind, nonblocking: bool, root: u32, bytes: Option<usize>, ranks: u32) -> Self {
        let bits = size_bits(kind, ranks);
        let hashed = 1 << (bits - 1);
        let size = match bytes {
            Some(bytes) if bytes < hashed => bytes,
            Some(bytes) => hashed | (bytes % (hashed - 1)),
            None => hashed | (hashed - 1),
        } as u32;
        let arguments = (root << bits | size) & ((1 << ARGUMENT_BITS) - 1);
        Self((kind as u32 * 2 + u32::from(nonblocking)) << ARGUMENT_BITS | arguments)
    }

    #[inline(always)]
    pub fn is_nonblocking(self) -> bool {
        (self.0 >> ARGUMENT_BITS) % 2 == 1
    }

    fn decode(self, ranks: u32) -> Option<Decoded> {
        let form = self.0 >> ARGUMENT_BITS;
        let kind = *Kind::ALL.get(form as usize / 2)?;
        let bits = size_bits(kind, ranks);
        let (arguments, hashed) = (self.0 - (form << ARGUMENT_BITS), 1 << (bits - 1));
        let size = arguments % (1 << bits);
        let bytes = match size {
            _ if size < hashed => Size::Exactly(size),
            _ if size < 2 * hashed - 1 => Size::AtLeast(hashed),
            _ => Size::Inconsistent,
        };
        Some(Decoded { kind, nonblocking: self.is_nonblocking(), root: arguments >> bits, bytes })
    }
}

#[derive(PartialEq, PartialOrd)]
enum Size {
    Inconsistent,
    Exactly(u32),
    AtLeast(u32),
}

struct Decoded {
    kind: Kind,
    nonblocking: bool,
    root: u32,
    bytes: Size,
}

impl fmt::Display for Decoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind.name() {
            name if self.nonblocking => write!(f, "MPI_I{}", name.to_lowercase())?,
            name => write!(f, "MPI_{name}")?,
        }
        if self.kind.is_rooted() {
            write!(f, " with root {}", self.root)?;
        }
        match self.bytes {
            Size::Inconsistent => write!(f, " with one size to send and another to receive"),
            Size::Exactly(0) => Ok(()),
            Size::Exactly(bytes) => write!(f, " for {bytes} bytes"),
            Size::AtLeast(least) => write!(f, " for at least {least} bytes"),
        }
    }
}

/// One rank's version of a call.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Side {
    pub rank: u32,
    pub signature: Signature,
}

/// Two ranks that made different calls at the same point.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Mismatch {
    pub theirs: Side,
    pub ours: Side,
    /// As given to [`Signature::new`].
    pub ranks: u32,
}

impl From<Mismatch> for Error {
    #[cold]
    fn from(Mismatch { theirs, ours, ranks }: Mismatch) -> Self {
        let (there, here) = (theirs.rank, ours.rank);
        let calls = theirs.signature.decode(ranks).zip(ours.signature.decode(ranks));
        let Some((theirs, ours)) = calls else {
            let cause = format_args!("ranks {there} and {here} have called different collectives");
            return Error::new(ErrorClass::NotSame, cause);
        };
        let only_size = (theirs.kind, theirs.nonblocking, theirs.root)
            == (ours.kind, ours.nonblocking, ours.root);
        let truncated = only_size && theirs.bytes > ours.bytes;
        Error::new(
            if truncated { ErrorClass::Truncate } else { ErrorClass::NotSame },
            format_args!(
                "mismatched {}: rank {there} called {theirs} where rank {here} called {ours}",
                if only_size { "sizes" } else { "collectives" }
            ),
        )
    }
}
