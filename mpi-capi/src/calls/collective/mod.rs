//! Collective communication.

mod moves;
mod neighbours;
mod reductions;
pub mod shortcuts;

pub use moves::*;
pub use neighbours::*;
pub use reductions::*;

use mpi_adi::{Error, Result, error};
use mpi_coll::{Blocks, Root};

use crate::state::Comm;

/// What a rank does in a rooted collective.
struct Role {
    is_root: bool,
    /// Whether it is among those that the root serves, as a root itself is within one group.
    is_member: bool,
}

#[inline(always)]
fn role(comm: &Comm, root: Root) -> Result<Role> {
    let inter = comm.is_inter();
    match root {
        Root::Rank(root) if root.0 < comm.peers().size() => {
            Ok(Role { is_root: !inter && root == comm.rank(), is_member: true })
        }
        Root::Caller | Root::Sibling if inter => {
            Ok(Role { is_root: root == Root::Caller, is_member: false })
        }
        _ => Err(root.refused(comm.peers().size())),
    }
}

/// The blocks of a side, if it matters on this rank.
#[inline(always)]
fn blocks_if(matters: bool, blocks: impl FnOnce() -> Result<Blocks>) -> Result<Blocks> {
    if matters { blocks() } else { Ok(Blocks::default()) }
}

/// Refuses a block to send that starts where one to receive does.
#[inline(always)]
fn require_apart(send: mpi_adi::Buffer<'_>, receive: mpi_adi::Buffer<'_>) -> Result<()> {
    let same = send.contiguous().is_some() && send.contiguous() == receive.contiguous();
    if same && !send.is_empty() && !receive.is_empty() { Err(aliased()) } else { Ok(()) }
}

#[cold]
fn aliased() -> Error {
    error!(Buffer, "sendbuf and recvbuf are the same memory: pass MPI_IN_PLACE for that")
}
