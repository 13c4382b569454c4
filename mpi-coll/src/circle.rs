//! Messages among the ranks that one stage of a collective involves.

use std::pin::Pin;
use std::task::{Context, Poll};

use mpi_adi::{Buffer, Device, Endpoint, Envelope, Mode, Outcome, Pattern, Rank, Request};

use crate::call::{Call, Patience};
use crate::flat::spread::Batch;
use crate::memory::Run;
use crate::signature::Signature;
use crate::{Operator, Team};

/// A rank of the team, or of its remote group if the flag is set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Peer(pub u32);

impl Peer {
    const REMOTE: u32 = 1 << 31;

    #[inline(always)]
    pub fn local(rank: usize) -> Self {
        Self(rank as u32)
    }

    pub fn remote(rank: usize) -> Self {
        Self(rank as u32 | Self::REMOTE)
    }

    #[inline(always)]
    pub fn rank(self) -> Rank {
        Rank(self.0 & !Self::REMOTE)
    }

    #[inline(always)]
    pub fn endpoint(self, team: &impl Team) -> Endpoint {
        match self.0 & Self::REMOTE {
            0 => team.local_endpoint(self.rank()),
            _ => team.remote_endpoint(self.rank()),
        }
    }
}

/// Some ranks, numbered from 0.
pub struct Circle<'a, T> {
    pub call: &'a Call<'a, T>,
    pub size: usize,
    pub me: usize,
    pub peer: &'a dyn Fn(usize) -> Peer,
}

impl<T> Clone for Circle<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Circle<'_, T> {}

impl<'a, T: Team> Circle<'a, T> {
    /// The caller's whole group.
    #[inline(always)]
    pub fn whole(call: &'a Call<'a, T>) -> Self {
        let (size, me) = (call.team.local_size() as usize, call.team.local_rank().index());
        Self { call, size, me, peer: &Peer::local }
    }

    /// The member that is `distance` places on, going round.
    pub fn ahead(&self, distance: usize) -> usize {
        self.wrap(self.me + distance)
    }

    /// The member that is `distance` places back, going round.
    pub fn behind(&self, distance: usize) -> usize {
        self.wrap(self.me + self.size - distance)
    }

    /// The other members, in an order in which each has this one at the same place in its own.
    pub fn in_pairs(&self) -> impl Iterator<Item = usize> {
        let Self { size, me, .. } = *self;
        (0..size).map(move |round| (round + size - me) % size).filter(move |&other| other != me)
    }

    #[inline(always)]
    fn wrap(&self, place: usize) -> usize {
        debug_assert!(place < 2 * self.size);
        if place < self.size { place } else { place - self.size }
    }

    /// Starts a send.
    #[inline(always)]
    pub fn send<'b>(&self, to: usize, data: impl Into<Buffer<'b>>) -> Transfer<'a, T> {
        Transfer::send(self.call, (self.peer)(to), data.into())
    }

    /// Starts a receive of exactly as many bytes as `into` has.
    #[inline(always)]
    pub fn receive<'b>(&self, from: usize, into: impl Into<Buffer<'b>>) -> Transfer<'a, T> {
        Transfer::receive(self.call, (self.peer)(from), into.into())
    }

    /// Sends and receives at once.
    pub async fn shift<'b>(
        &self,
        to: usize,
        data: impl Into<Buffer<'b>>,
        from: usize,
        into: impl Into<Buffer<'b>>,
    ) {
        let (sent, received) = (self.send(to, data), self.receive(from, into));
        received.await;
        sent.await;
    }

    /// Combines this member's operand with `other`'s, the lower member's on the left.
    pub fn combine(&self, operator: &Operator, mine: Run, other: usize, theirs: Run, out: Run) {
        let (left, right) = if self.me < other { (mine, theirs) } else { (theirs, mine) };
        if !self.call.is_broken() {
            operator.combine(left, right, out);
        }
    }
}

/// A send or a receive that has started.
#[must_use = "its memory is in use until it has been awaited"]
pub struct Transfer<'a, T> {
    call: &'a Call<'a, T>,
    peer: Peer,
    request: Option<Request>,
    expected: usize,
    cancelled: bool,
    patience: Patience,
}

impl<'a, T: Team> Transfer<'a, T> {
    fn new(call: &'a Call<'a, T>, peer: Peer, request: Option<Request>, expected: usize) -> Self {
        Self { call, peer, request, expected, cancelled: false, patience: Patience::default() }
    }

    /// Adds it to `batch`, unless it needs no waiting for.
    #[inline(always)]
    pub fn join(self, batch: &mut Batch<'a, T>) {
        if self.request.is_some() {
            batch.push(self);
        }
    }

    #[inline(always)]
    fn send(call: &'a Call<'a, T>, to: Peer, data: Buffer<'_>) -> Self {
        let (team, record) = (call.team, &call.record);
        // The receiver sees the sender as remote exactly when the sender sees it so.
        let source = Rank(record.ours.rank | to.0 & Peer::REMOTE);
        let note = record.ours.signature.0;
        let envelope = Envelope { context: team.inbox(to.rank()), source, tag: record.tag, note };
        // SAFETY: a buffer is valid until its transfer has been awaited; see `memory`.
        let start = || unsafe {
            team.device().start_send(to.endpoint(team), envelope, data, Mode::Standard)
        };
        Self::new(call, to, if call.is_broken() { None } else { start() }, 0)
    }

    fn receive(call: &'a Call<'a, T>, from: Peer, into: Buffer<'_>) -> Self {
        let (team, record) = (call.team, &call.record);
        let pattern = Pattern::new(record.context, Some(Rank(from.0)), Some(record.tag));
        // SAFETY: a buffer is valid until its transfer has been awaited; see `memory`.
        let start =
            || unsafe { team.device().start_receive(Some(from.endpoint(team)), pattern, into) };
        Self::new(call, from, (!call.is_broken()).then(start), into.len())
    }
}

impl<T: Team> Future for Transfer<'_, T> {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.request.map_or(Poll::Ready(()), |request| self.look(request, cx))
    }
}

impl<T: Team> Transfer<'_, T> {
    fn look(&mut self, request: Request, cx: &Context<'_>) -> Poll<()> {
        let Self { call, peer, expected, .. } = *self;
        let mut may_expect = call.blocks() && self.patience.is_fresh();
        loop {
            match call.team.device().test(request) {
                mpi_adi::Poll::Ready(done) if done.outcome == Outcome::Received => {
                    let (rank, signature) = (peer.rank().0, Signature(done.envelope.note));
                    if let Some(mismatch) = call.record.compare(rank, signature) {
                        call.break_off(mismatch);
                    } else if done.length != expected {
                        call.wrong_size(rank, done.length, expected);
                    }
                    return Poll::Ready(());
                }
                mpi_adi::Poll::Ready(_) | mpi_adi::Poll::Unknown => return Poll::Ready(()),
                mpi_adi::Poll::Pending if self.cancelled => return Poll::Pending,
                mpi_adi::Poll::Pending if std::mem::take(&mut may_expect) => {
                    call.team.device().expect(Some(peer.endpoint(call.team)), call.record.context);
                }
                mpi_adi::Poll::Pending => {
                    if !call.is_broken() {
                        std::task::ready!(call.idle(peer, &mut self.patience, cx));
                    }
                    call.team.device().cancel(request);
                    self.cancelled = true;
                }
            }
        }
    }
}
