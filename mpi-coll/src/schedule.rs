//! Admitting a collective to its team's order, and driving its algorithm.
//!
//! An algorithm is an `async fn`. A blocking call polls it on the stack; any other boxes it.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use mpi_adi::{Buffer, Device, Result, Tag, error};

use crate::call::Call;
use crate::circle::Circle;
use crate::ledger::Record;
use crate::plan::Plan;
use crate::shared::{Area, Board, Brief, Listed};
use crate::signature::{Side, Signature};
use crate::{Collective, Kind, Operator, Plain, Root, Team, flat, inter, levels, shared};

/// The first tag of nonblocking collectives. Blocking ones are tagged with their count, below it.
const NONBLOCKING: u32 = 1 << 29;
/// The first tag of persistent collectives.
const PERSISTENT: u32 = 1 << 30;

/// What a team remembers between collectives. Making one costs nothing.
///
/// Its counters change only under the ledger's lock, except `finished`.
#[derive(Default)]
pub struct TeamState {
    calls: AtomicU32,
    prepared: AtomicU32,
    /// Grows with use, until a plan is worth making.
    credit: AtomicU32,
    /// Calls that follow the plan take turns; these count the turns.
    admitted: AtomicU32,
    finished: AtomicU32,
    /// The tag and signature of the last call, if it could have missed a mismatch, else zero.
    unsure: AtomicU64,
    plan: OnceLock<Box<Plan>>,
    /// Nonblocking calls keep an order of their own. Programs that run on MPICH start one before a
    /// blocking call on some ranks and after it on others.
    nonblocking: OnceLock<Box<TeamState>>,
}

/// A call's place in its team's order.
#[derive(Clone, Copy)]
struct Admission {
    record: Record,
    turn: Option<u32>,
}

/// The signature of a call whose arguments are sound, and the bytes that all ranks know it to move.
#[inline(always)]
fn sign<T: Team>(
    team: &T,
    collective: &Collective,
    nonblocking: bool,
) -> Result<(Signature, usize)> {
    use Kind::*;
    let Collective { kind, send, receive, .. } = collective;
    let (me, size, remote) = (team.local_rank(), team.local_size(), team.remote_group_size());
    let peers = remote.unwrap_or(size);
    let (root, is_root) = match collective.root {
        Root::Rank(_) if !kind.is_rooted() => (0, false),
        Root::Rank(root) if root.0 < peers => (root.0, remote.is_none() && root == me),
        Root::Caller | Root::Sibling if remote.is_some() && kind.is_rooted() => (me.0, true),
        root => return Err(root.refused(peers)),
    };
    if remote.is_some() && (matches!(kind, Scan | Exscan) || kind.is_neighbourly()) {
        return Err(error!(Comm, "this collective is not defined on an intercommunicator"));
    }
    let bytes = match kind {
        Bcast | Allreduce | Scan => receive.first().len(),
        Allgather | Alltoall if remote.is_none() => receive.first().len(),
        Gather | Reduce if is_root => receive.first().len(),
        Gather | Reduce | Exscan => collective.outgoing().first().len(),
        Scatter if is_root => send.first().len(),
        Scatter => receive.first().len(),
        ReduceScatter | ReduceScatterBlock => send.edges(size as usize).at(size as usize),
        Allgatherv if remote.is_none() => receive.edges(size as usize).at(size as usize),
        _ => 0,
    };
    // A rank that sends another size than it receives has nothing right to give the others.
    let consistent = remote.is_some()
        || collective.in_place
        || match kind {
            Allgather | Alltoall => send.first().len() == bytes,
            Allgatherv => send.first().len() == receive.get(me.index()).len(),
            _ => true,
        };
    Ok((
        Signature::new(*kind, nonblocking, root, consistent.then_some(bytes), size.max(peers)),
        bytes,
    ))
}

#[inline(always)]
fn record<T: Team>(team: &T, tag: Tag, signature: Signature) -> Record {
    let ours = Side { rank: team.local_rank().0, signature };
    let ranks = team.local_size().max(team.remote_group_size().unwrap_or(0));
    Record { context: team.collective_context(), tag, ours, ranks }
}

#[inline(always)]
fn advance(counter: &AtomicU32, by: u32) -> u32 {
    let before = counter.load(Relaxed);
    counter.store(before.wrapping_add(by), Relaxed);
    before
}

/// `persistent` is the tag of a persistent collective, which has a state of its own.
#[inline(always)]
fn admit<T: Team>(
    team: &T,
    state: &TeamState,
    collective: &Collective,
    nonblocking: bool,
    persistent: Option<Tag>,
) -> Result<Admission> {
    let (signature, bytes) = sign(team, collective, nonblocking)?;
    let mut history = team.ledger().history(team.collective_context()).lock();
    let record = record(team, state.next_tag(nonblocking, persistent), signature);
    // A sibling of the root does not know the call's root or size.
    if collective.root != Root::Sibling {
        history.push(record);
    }
    let mut turn = None;
    if Plan::serves(collective.kind) && team.remote_group_size().is_none() {
        let (mut credit, warm_up) = (state.credit.load(Relaxed), team.ledger().warm_up);
        if credit <= warm_up {
            // The more ranks or data, the more each call gains by a plan.
            let weight = (team.local_size() / 16).clamp(1, 8) + (bytes >> 13).min(1 << 30) as u32;
            credit = credit.saturating_add(weight);
            state.credit.store(credit, Relaxed);
        }
        turn = (credit > warm_up).then(|| advance(&state.admitted, 1));
    }
    Ok(Admission { record, turn })
}

impl TeamState {
    #[inline(always)]
    fn next_tag(&self, nonblocking: bool, persistent: Option<Tag>) -> Tag {
        let first = if nonblocking { NONBLOCKING } else { 0 };
        persistent.unwrap_or_else(|| Tag(first + advance(&self.calls, 1) % NONBLOCKING))
    }

    /// The area that holds the whole team, if it is this call's turn to use it.
    #[inline(always)]
    fn area_for(&self, admission: &Admission, collective: &Collective) -> Option<&Area> {
        let ready =
            admission.turn? == self.finished.load(Acquire) && self.unsure.load(Relaxed) == 0;
        ready.then(|| self.plan.get()?.area_for(collective))?
    }

    #[inline(always)]
    fn pass_turn(&self, device: &impl Device) {
        let next = self.finished.load(Relaxed).wrapping_add(1);
        self.finished.store(next, Release);
        if self.admitted.load(Relaxed) != next {
            device.wake(device.endpoint());
        }
    }

    /// Replaces the call that could have missed a mismatch, and looks into the one it replaces.
    fn doubt<T: Team>(&self, team: &T, next: Option<&Record>) -> Result<()> {
        let encode = |next: &Record| u64::from(next.tag.0) << 32 | u64::from(next.ours.signature.0);
        let last = self.unsure.load(Relaxed);
        self.unsure.store(next.map_or(0, encode), Relaxed);
        if last == 0 {
            return Ok(());
        }
        let record = record(team, Tag((last >> 32) as u32), Signature(last as u32));
        team.ledger().audit_call(team.device(), &record)
    }
}

async fn execute<T: Team>(
    team: &T,
    state: &TeamState,
    collective: &Collective,
    Admission { record, turn }: Admission,
) -> Result<()> {
    let call = Call::new(team, record);
    let circle = Circle::whole(&call);
    let mut unsure = !collective.kind.is_mutual() && collective.root != Root::Sibling;
    if let Some(turn) = turn {
        let mine = || state.finished.load(Acquire) == turn;
        poll_fn(|_| if mine() { Poll::Ready(()) } else { Poll::Pending }).await;
        let plan = match state.plan.get() {
            Some(plan) => plan,
            None => {
                let plan = Box::pin(Plan::make(&circle)).await;
                state.plan.get_or_init(|| Box::new(plan))
            }
        };
        if let Some(area) = plan.area_for(collective) {
            unsure = false;
            shared::run(&call, area, collective).await;
            state.pass_turn(team.device());
        } else if let Some(cells) = plan.cells_for(collective) {
            levels::run(&circle, cells, collective).await;
            state.pass_turn(team.device());
        } else {
            state.pass_turn(team.device());
            flat::run(&circle, collective).await;
        }
    } else if let Some(remote_size) = team.remote_group_size() {
        inter::run(&circle, remote_size as usize, collective).await;
    } else {
        flat::run(&circle, collective).await;
    }
    let earlier = state.doubt(team, unsure.then_some(&record));
    earlier.and(call.finish())
}

/// Polls once. Algorithms use the waker only to say that they have advanced.
#[inline(always)]
fn poll<F: Future + ?Sized>(future: Pin<&mut F>, advanced: &Cell<bool>) -> Poll<F::Output> {
    static TABLE: RawWakerVTable = RawWakerVTable::new(
        |_| unreachable!("no algorithm keeps its waker"),
        |_| {},
        // SAFETY: the pointer is to `advanced`, which outlives the poll.
        |advanced| unsafe { (*advanced.cast::<Cell<bool>>()).set(true) },
        |_| {},
    );
    // SAFETY: only this crate's futures see the waker, and they use it within the poll.
    let waker =
        unsafe { Waker::from_raw(RawWaker::new(std::ptr::from_ref(advanced).cast(), &TABLE)) };
    future.poll(&mut Context::from_waker(&std::mem::ManuallyDrop::new(waker)))
}

#[inline(always)]
fn block_on<T: Team, F: Future>(team: &T, mut future: Pin<&mut F>) -> F::Output {
    let advanced = Cell::new(false);
    let mut outcome = poll(future.as_mut(), &advanced);
    loop {
        if let Poll::Ready(output) = outcome {
            return output;
        }
        // Each advance starts a new wait, so that a long pipeline never falls asleep.
        advanced.set(false);
        outcome = team.device().wait_until(team.collective_context(), || {
            let outcome = poll(future.as_mut(), &advanced);
            (outcome.is_ready() || advanced.get()).then_some(outcome)
        });
    }
}

/// Admits a call if no earlier one is in the way, and if `post` takes its step in the team's area.
#[inline(always)]
fn post_at_once<'a, T: Team, P>(
    team: &T,
    state: &'a TeamState,
    nonblocking: bool,
    persistent: Option<Tag>,
    post: impl FnOnce(&Area) -> Option<(P, Signature)>,
) -> Option<(&'a Area, P, Record)> {
    let (area, context) = (state.plan.get()?.area()?, team.collective_context());
    let mut history = team.ledger().history(context).lock();
    let turn = state.admitted.load(Relaxed);
    if turn != state.finished.load(Acquire) || state.unsure.load(Relaxed) != 0 {
        return None;
    }
    let (posted, signature) = post(area)?;
    // The others are waiting for the post, so the books come after it.
    state.admitted.store(turn.wrapping_add(1), Relaxed);
    let (ours, ranks) = (Side { rank: area.me as u32, signature }, area.size as u32);
    let record = Record { context, tag: state.next_tag(nonblocking, persistent), ours, ranks };
    history.push(record);
    Some((area, posted, record))
}

#[inline(always)]
pub fn post_listed<'b, T: Team>(
    team: &T,
    listed: Listed<impl Fn(usize) -> Buffer<'b>, impl Fn(usize) -> Buffer<'b>>,
) -> Option<impl FnOnce() -> Result<()>> {
    let Listed { kind, root, in_place, .. } = listed;
    let (area, all_short, record) = post_at_once(
        team,
        team.state(),
        false,
        None,
        #[inline(always)]
        |area| {
            (kind.is_listed() && (root as usize) < area.size && area.is_clear()).then_some(())?;
            let signature = Signature::new(kind, false, root, Some(0), area.size as u32);
            Some((listed.post(area, signature, team.device()), signature))
        },
    )?;
    Some(
        #[inline(always)]
        move || {
            let mut finished = Ok(());
            if !(all_short && listed.try_finish(area, team)) {
                let Listed { send, receive, .. } = listed;
                finished = finish_listed(
                    team,
                    area,
                    Listed { kind, root, in_place, send: &send, receive: &receive },
                    record,
                );
            }
            team.state().pass_turn(team.device());
            finished
        },
    )
}

#[inline(never)]
fn finish_listed<'b, T: Team>(
    team: &T,
    area: &Area,
    listed: Listed<&dyn Fn(usize) -> Buffer<'b>, &dyn Fn(usize) -> Buffer<'b>>,
    record: Record,
) -> Result<()> {
    let call = Call::new(team, record);
    block_on(team, pin!(listed.finish(&Circle::whole(&call), &Board::new(&call, area))));
    call.finish()
}

/// A short collective whose part this rank has posted in shared memory.
#[must_use = "later collectives wait until it is finished"]
pub struct Posted<'a, T> {
    team: &'a T,
    state: &'a TeamState,
    area: &'a Area,
    brief: Brief,
    record: Record,
}

impl<'a, T: Team> Posted<'a, T> {
    /// Admits the call and posts at once, if no earlier call is in the way.
    #[inline(always)]
    pub(crate) fn new(
        team: &'a T,
        state: &'a TeamState,
        plain: Plain<'_>,
        nonblocking: bool,
        persistent: Option<Tag>,
    ) -> Option<Self> {
        let (area, brief, record) = post_at_once(
            team,
            state,
            nonblocking,
            persistent,
            #[inline(always)]
            |area| {
                let (brief, ranks) = (Brief::new(area, &plain)?, area.size as u32);
                let signature =
                    Signature::new(plain.kind, nonblocking, plain.root, Some(plain.len), ranks);
                brief.post(area, signature, team.device());
                Some((brief, signature))
            },
        )?;
        Some(Self { team, state, area, brief, record })
    }

    /// Waits for the other ranks, and stores the result. `operator` is the one that was posted.
    #[inline(always)]
    pub fn finish(self, operator: Option<&Operator>) -> Result<()> {
        let Self { team, state, area, brief, record } = self;
        let arrived = if brief.arrives_soon(area, team) {
            Ok(())
        } else {
            wait_for(team, area, brief, record)
        };
        if arrived.is_ok() {
            brief.finish(area, operator);
        }
        state.pass_turn(team.device());
        arrived
    }
}

#[inline(never)]
pub fn run<T: Team>(team: &T, collective: &Collective) -> Result<()> {
    let state = team.state();
    if let Some(plain) = Plain::of(collective, team.local_rank().index())
        && let Some(posted) = Posted::new(team, state, plain, false, None)
    {
        return posted.finish(plain.operator);
    }
    let admission = admit(team, state, collective, false, None)?;
    match state.area_for(&admission, collective) {
        Some(area) => run_in_area(team, area, collective, admission.record),
        None => run_anyhow(team, collective, admission),
    }
}

#[inline(never)]
fn wait_for<T: Team>(team: &T, area: &Area, brief: Brief, record: Record) -> Result<()> {
    let call = Call::new(team, record);
    block_on(team, pin!(brief.ready(&Board::new(&call, area))));
    call.finish()
}

#[inline(never)]
fn run_in_area<T: Team>(
    team: &T,
    area: &Area,
    collective: &Collective,
    record: Record,
) -> Result<()> {
    let call = Call::new(team, record);
    block_on(team, pin!(shared::run(&call, area, collective)));
    team.state().pass_turn(team.device());
    call.finish()
}

#[inline(never)]
fn run_anyhow<T: Team>(team: &T, collective: &Collective, admission: Admission) -> Result<()> {
    block_on(team, pin!(execute(team, team.state(), collective, admission)))
}

pub fn audit<T: Team>(team: &T) -> Result<()> {
    let state = team.state();
    audit_order(team, state)?;
    state.nonblocking.get().map_or(Ok(()), |state| audit_order(team, state))
}

fn audit_order<T: Team>(team: &T, state: &TeamState) -> Result<()> {
    state.doubt(team, None)?;
    let Some(plan) = state.plan.get() else { return Ok(()) };
    // Holding the lock keeps another thread from taking a turn meanwhile.
    let _history = team.ledger().history(team.collective_context()).lock();
    let idle = state.finished.load(Acquire) == state.admitted.load(Relaxed);
    idle.then(|| plan.audit(team.local_size())).flatten().map_or(Ok(()), |found| Err(found.into()))
}

/// What one turn of a [`Schedule`] achieved.
#[derive(Debug)]
pub enum Progress {
    /// Nothing: it needs a message or a wake-up to go on.
    Idle,
    /// Something, and there is more to do.
    Advanced,
    /// All of it.
    Done(Result<()>),
}

/// The rest of a collective that has started.
#[must_use = "a collective only advances when its schedule is given turns"]
pub struct Schedule(Pin<Box<dyn Future<Output = Result<()>>>>);

// SAFETY: the future owns a team and a collective, which are `Send`. Its cells are its own, and its
// pointers are to itself or to memory that the caller has lent to the collective.
unsafe impl Send for Schedule {}

impl Schedule {
    /// `owner` holds the call's team, state and arguments, which `parts` finds in it.
    #[inline(always)]
    fn new<T: Team, O: Send + 'static>(
        owner: O,
        parts: impl Fn(&O) -> (&T, &TeamState, &Collective) + 'static,
        persistent: Option<Tag>,
    ) -> Result<Self> {
        let (team, state, collective) = parts(&owner);
        let plain = Plain::of(collective, team.local_rank().index());
        let posted = plain.and_then(|plain| Posted::new(team, state, plain, true, persistent));
        let Some(Posted { area, brief, record, .. }) = posted else {
            let admission = admit(team, state, collective, true, persistent)?;
            return Ok(Self(Box::pin(async move {
                let (team, state, collective) = parts(&owner);
                execute(team, state, collective, admission).await
            })));
        };
        let area = std::ptr::from_ref(area);
        Ok(Self(Box::pin(async move {
            let (team, state, collective) = parts(&owner);
            let call = Call::new(team, record);
            // SAFETY: the area is in the state's boxed plan, which `owner` keeps alive.
            let area = unsafe { &*area };
            let board = Board::new(&call, area);
            if brief.is_ready(area) || brief.ready(&board).await.is_some() {
                brief.finish(area, collective.operator.as_ref());
            }
            state.pass_turn(team.device());
            call.finish()
        })))
    }

    /// Does all that can be done without waiting. It must not be called once it is done.
    #[inline]
    pub fn turn(&mut self) -> Progress {
        let advanced = Cell::new(false);
        match poll(self.0.as_mut(), &advanced) {
            Poll::Ready(result) => Progress::Done(result),
            Poll::Pending if advanced.get() => Progress::Advanced,
            Poll::Pending => Progress::Idle,
        }
    }
}

pub fn start<T: Team>(team: &T, collective: Collective) -> Result<Schedule> {
    Schedule::new(
        (team.clone(), collective),
        |(team, collective)| {
            (team, &**team.state().nonblocking.get_or_init(Box::default), collective)
        },
        None,
    )
}

/// A collective that can be started again and again. It has a tag and a plan of its own.
pub struct Persistent<T> {
    parts: Arc<(T, TeamState, Collective)>,
    tag: Tag,
}

impl<T: Team> Persistent<T> {
    pub(crate) fn new(team: &T, collective: Collective) -> Result<Self> {
        sign(team, &collective, true)?;
        let tag = Tag(PERSISTENT + team.state().prepared.fetch_add(1, Relaxed) % PERSISTENT);
        Ok(Self { parts: Arc::new((team.clone(), TeamState::default(), collective)), tag })
    }

    /// Starts it once more.
    ///
    /// # Safety
    /// As for [`Team::start`], and the last start must be done.
    pub unsafe fn start(&self) -> Result<Schedule> {
        Schedule::new(self.parts.clone(), |parts| (&parts.0, &parts.1, &parts.2), Some(self.tag))
    }
}
