//! Decides whether a collective access is worth an exchange between the ranks.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use mpi_adi::{Device, Result};
use mpi_coll::Team;
use mpi_core::Comm;

use crate::Direction;
use crate::access::Access;
use crate::aggregate::Plan;
use crate::hints::Policy;

/// Runs this long go straight to the system on one host, and to a file server.
const LONG_RUN: [u64; 2] = [16 << 10, 1 << 20];
/// On one host, sieving beats an exchange until it reads this many times the data.
const SIEVE_WASTE: u64 = 4;

/// What a rank tells all others of its access. Rank 0's hints count.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Outline {
    ready: u32,
    /// Another piece follows this one.
    more: u32,
    /// It is atomic or does not ascend, so it cannot be cut into windows.
    indivisible: u64,
    start: u64,
    end: u64,
    len: u64,
    runs: u64,
    window: u64,
    aggregators: u64,
    policy: u64,
}

pub(crate) enum Strategy {
    /// A rank has failed already.
    Abandon,
    Independent,
    TwoPhase(Plan),
}

/// The same strategy on every rank, and whether any has `more`. `access` is `None` on one that has
/// failed.
pub(crate) fn choose<D: Device>(
    comm: &Comm<D>,
    access: Option<&Access>,
    more: bool,
) -> Result<(Strategy, bool)> {
    let mut all = vec![Outline::default(); comm.size() as usize];
    comm.allgather(&[access.map_or(all[0], |access| outline(access, more))], &mut all)?;
    let Some(access) = access.filter(|_| all.iter().all(|rank| rank.ready != 0)) else {
        return Ok((Strategy::Abandon, false));
    };
    let more = all.iter().any(|rank| rank.more != 0);
    let Outline { window, aggregators, policy, .. } = all[0];
    all.retain(|rank| rank.len > 0);
    all.sort_unstable_by_key(|rank| rank.start);
    let sum = |of: fn(&Outline) -> u64| all.iter().map(of).fold(0, u64::saturating_add);
    let (len, remote) = (sum(|rank| rank.len), access.hints.hosts > 1);
    let interleaved = all.windows(2).any(|pair| pair[1].start < pair[0].end);
    let sieving_suffices = access.transfer.direction == Direction::Read
        && !remote
        && sum(|rank| rank.end - rank.start) / SIEVE_WASTE <= len;
    let gains = interleaved
        && len / sum(|rank| rank.runs) < LONG_RUN[usize::from(remote)]
        && !sieving_suffices;
    let wanted = policy == Policy::Enable as u64 || policy == Policy::Automatic as u64 && gains;
    let strategy = match all.first() {
        Some(first) if wanted && sum(|rank| rank.indivisible) == 0 => {
            Strategy::TwoPhase(Plan { start: first.start, window, aggregators })
        }
        _ => Strategy::Independent,
    };
    Ok((strategy, more))
}

fn outline(access: &Access, more: bool) -> Outline {
    let Access { selection, hints, .. } = access;
    let (Range { start, end }, reads) =
        (selection.span(), access.transfer.direction == Direction::Read);
    Outline {
        ready: 1,
        more: more.into(),
        indivisible: (access.atomic || !selection.is_ascending()).into(),
        start,
        end,
        len: selection.len as u64,
        runs: selection.run_count() as u64,
        window: hints.window,
        aggregators: hints.aggregators,
        policy: if reads { hints.aggregate_reads } else { hints.aggregate_writes } as u64,
    }
}
