//! Makes the ranks of a collective call succeed or fail together.

use mpi_adi::{Device, Error, ErrorClass, Rank, Result, error};
use mpi_coll::{Root, Team};
use mpi_core::Comm;
use mpi_op::Op;

/// `mine`, unless it is a success and a rank has failed: then the error of the lowest such rank.
/// No rank returns before all have called.
pub fn agree<D: Device, T>(comm: &Comm<D>, mine: Result<T>) -> Result<T> {
    let mut first = [if mine.is_err() { comm.rank().0 } else { u32::MAX }];
    comm.allreduce(&mut first, Op::Min)?;
    let [first] = first;
    if first == u32::MAX {
        return mine;
    }
    let (class, cause) =
        mine.as_ref().err().map_or((ErrorClass::Io, ""), |e| (e.class(), e.cause()));
    let class = ErrorClass::ALL.iter().position(|&known| known == class).unwrap_or(usize::MAX);
    let (mut head, mut cause) = ([class, cause.len()], cause.as_bytes().to_vec());
    comm.bcast(&mut head, Root::Rank(Rank(first)))?;
    cause.resize(head[1], 0);
    comm.bcast(&mut cause, Root::Rank(Rank(first)))?;
    let class = ErrorClass::ALL.get(head[0]).copied().unwrap_or(ErrorClass::Other);
    let cause = String::from_utf8_lossy(&cause);
    mine.and_then(|_| Err(Error::new(class, format_args!("on rank {first}: {cause}"))))
}

/// Runs `action` on rank 0, and tells everybody how it went.
pub(crate) fn on_first<D: Device, T>(
    comm: &Comm<D>,
    action: impl FnOnce() -> Result<T>,
) -> Result<Option<T>> {
    agree(comm, (comm.rank() == Rank(0)).then(action).transpose())
}

/// Fails unless every rank has the same `value`. No rank returns before all have called.
pub(crate) fn require_same<D: Device>(comm: &Comm<D>, what: &str, value: u64) -> Result<()> {
    let mut highest = [value, !value];
    comm.allreduce(&mut highest, Op::Max)?;
    if highest[0] == !highest[1] {
        Ok(())
    } else {
        Err(error!(NotSame, "the ranks give different values for {what}"))
    }
}
