//! One collective in progress on one rank: how it waits, and how it fails.
//!
//! Algorithms have no error paths. Once a call is broken its transfers are cancelled or skipped,
//! so the algorithm runs to its end at once and leaves no transfer pointing into its memory.

use std::cell::Cell;
use std::task::{Context, Poll};

use mpi_adi::{Buffer, Error, ErrorClass, Result};

use crate::Team;
use crate::circle::Peer;
use crate::ledger::Record;
use crate::memory::copy;
use crate::signature::Mismatch;

/// Fruitless looks before a wait starts to read the clock.
const CARELESS_LOOKS: u32 = 8;

pub struct Call<'a, T> {
    pub team: &'a T,
    pub record: Record,
    mismatch: Cell<Option<Mismatch>>,
    /// The first error that does not stop the algorithm.
    complaint: Cell<Option<Error>>,
}

/// How long one wait has lasted.
#[derive(Default)]
pub struct Patience {
    looks: u32,
    probes: u32,
    due_ms: u64,
}

impl Patience {
    #[inline(always)]
    pub fn is_fresh(&self) -> bool {
        self.looks == 0
    }
}

impl<'a, T: Team> Call<'a, T> {
    #[inline(always)]
    pub fn new(team: &'a T, record: Record) -> Self {
        Self { team, record, mismatch: Cell::new(None), complaint: Cell::new(None) }
    }

    /// Whether its caller has nothing else to do.
    #[inline(always)]
    pub fn blocks(&self) -> bool {
        !self.record.ours.signature.is_nonblocking()
    }

    /// The mismatch that has broken the call.
    #[inline(always)]
    pub fn mismatch(&self) -> Option<Mismatch> {
        self.mismatch.get()
    }

    #[inline(always)]
    pub fn is_broken(&self) -> bool {
        self.mismatch().is_some()
    }

    #[cold]
    pub fn break_off(&self, mismatch: Mismatch) {
        if !self.is_broken() {
            self.mismatch.set(Some(mismatch));
            self.team.ledger().note_failure(self.record.context, self.record.tag, mismatch);
        }
    }

    /// Notes that a block has the wrong size. The call goes on, so that no other rank is stuck.
    #[cold]
    pub fn wrong_size(&self, sender: u32, sent: usize, expected: usize) {
        let class = if sent > expected { ErrorClass::Truncate } else { ErrorClass::NotSame };
        let me = self.record.ours.rank;
        let cause = format_args!(
            "mismatched sizes: rank {sender} sent {sent} bytes where rank {me} expected {expected}"
        );
        self.complaint.set(self.complaint.take().or(Some(Error::new(class, cause))));
    }

    /// Checks the block that this rank sends to itself.
    #[inline(always)]
    pub fn own_block_fits(&self, from: Buffer<'_>, into: Buffer<'_>) -> bool {
        if from.len() != into.len() {
            self.wrong_size(self.record.ours.rank, from.len(), into.len());
        }
        from.len() == into.len()
    }

    /// Delivers the block that this rank sends to itself.
    #[inline(always)]
    pub fn keep_own_block(&self, from: Buffer<'_>, into: Buffer<'_>) {
        self.own_block_fits(from, into);
        copy(from, into);
    }

    #[inline(always)]
    pub fn finish(&self) -> Result<()> {
        match (self.mismatch(), self.complaint.take()) {
            (None, None) => Ok(()),
            (_, Some(error)) => Err(error),
            (Some(mismatch), None) => Err(mismatch.into()),
        }
    }

    /// Counts a fruitless look for something from `peer`. It is ready if that breaks the call.
    #[inline(always)]
    pub fn idle(&self, peer: Peer, patience: &mut Patience, cx: &Context<'_>) -> Poll<()> {
        if patience.is_fresh() {
            // A new wait means that the algorithm has advanced since the last.
            cx.waker().wake_by_ref();
        }
        if patience.looks < CARELESS_LOOKS {
            patience.looks += 1;
            return Poll::Pending;
        }
        self.suspect(peer, patience);
        if self.is_broken() { Poll::Ready(()) } else { Poll::Pending }
    }

    #[inline(never)]
    fn suspect(&self, peer: Peer, patience: &mut Patience) {
        let (ledger, device) = (self.team.ledger(), self.team.device());
        if let Some(mismatch) = ledger.failure(&self.record) {
            return self.mismatch.set(Some(mismatch));
        }
        let now = coarse_ms();
        if patience.probes > 0 {
            *ledger.awaited.lock() = Some((self.record.context, peer.endpoint(self.team), now));
        }
        if ledger.patience_ms == 0 || now < patience.due_ms {
            return;
        }
        if patience.due_ms != 0 {
            if let Some(mismatch) = self.record.find_stray(device) {
                return self.break_off(mismatch);
            }
            self.record.ask(device, peer.endpoint(self.team));
            patience.probes += 1;
        }
        patience.due_ms = now + (ledger.patience_ms << patience.probes.min(4));
    }
}

/// A clock that costs a few nanoseconds and ticks every few milliseconds.
pub(crate) fn coarse_ms() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut now) };
    now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000
}
