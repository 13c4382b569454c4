//! Makes a [`Netmod`] of the engine: its lock, its opening and closing, its sleep.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use mpi_adi::infiniband::{BUFFERS, CREDITS, RINGS, TIMEOUT};
use mpi_adi::plugin::Fill;
use mpi_adi::{
    Buffer, Directory, Endpoint, Error, Event, Grant, Header, Netmod, ProcessName, Purpose, Rdma,
    Reach, RemoteAccess, Result, Secret, Setting, Settings, Span, Ticket, error,
};
use mpi_handles::locked;

use crate::chores::Chores;
use crate::engine::{Engine, Identity, Limits};
use crate::fabric::{Fabric, Needs};
use crate::packet::FRAME;
use crate::registry::Registry;

/// How soon the tending thread takes over what the program has left waiting.
const TICK: Duration = Duration::from_millis(4);
/// The most events of one poll.
const BATCH: usize = 128;

type Opener = Box<dyn Fn(Needs) -> Result<Box<dyn Fabric>> + Send + Sync>;

/// The InfiniBand netmod of one process.
pub struct Ib {
    state: Mutex<State>,
    chores: Chores,
    opener: Opener,
    limits: Limits,
}

#[derive(Default)]
struct State {
    /// Exactly one of these two is there.
    engine: Option<Engine>,
    closed: Option<Identity>,
    /// Whether some thread sleeps until there is news.
    armed: bool,
    /// Whether there has been a poll since the last tending.
    polled: bool,
    /// Whether the timer is due within a tick.
    ticking: bool,
}

impl State {
    fn identity(&mut self) -> &mut Identity {
        let open = self.engine.as_mut().map(|engine| &mut engine.identity);
        open.or(self.closed.as_mut()).expect("one of them is there")
    }
}

fn failed(error: io::Error) -> Error {
    Error::os("the InfiniBand adapter has failed", error)
}

impl Ib {
    /// The netmod of process `me`, whose job has this secret. It pins less than `lockable` bytes.
    /// `opener` runs at each [`listen`](Netmod::listen) that finds the netmod closed.
    pub fn new(
        (me, secret): (ProcessName, Secret),
        directory: Arc<dyn Directory>,
        (settings, lockable): (&Settings, usize),
        opener: impl Fn(Needs) -> Result<Box<dyn Fabric>> + Send + Sync + 'static,
    ) -> Result<Self> {
        let from_one_to = |setting: Setting<usize>, most: u16| {
            let (name, value) = (setting.declaration.name, setting.get(settings)?);
            let fits = u16::try_from(value).ok().filter(|value| (1..=most).contains(value));
            fits.ok_or_else(|| error!(Arg, "{name} is {value}, but must be 1 to {most}"))
        };
        let wanted = (BUFFERS.get(settings)?, RINGS.get(settings)?, from_one_to(CREDITS, 4096)?);
        let timeout = Duration::from_secs(from_one_to(TIMEOUT, 7200)?.into());
        let (guests, registry) = (Vec::new(), Registry::default());
        let identity = Identity { me, secret, guests, directory, attempts: 0, registry };
        Ok(Self {
            state: State { closed: Some(identity), ..State::default() }.into(),
            chores: Chores::new().map_err(|error| Error::os("cannot make a timer", error))?,
            opener: Box::new(opener),
            limits: Limits::new(lockable, wanted, timeout),
        })
    }

    /// Sends a frame with the `len` bytes that `fill` writes, unless there is no room now.
    #[inline]
    pub fn try_send_with(&self, to: Endpoint, header: Header, len: usize, fill: Fill<'_>) -> bool {
        self.with(|engine| engine.send(to, header, len, fill)).unwrap_or(true)
    }

    #[inline]
    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// Calls the engine, if it is open.
    #[inline]
    fn with<T>(&self, call: impl FnOnce(&mut Engine) -> T) -> Option<T> {
        let state = &mut *self.state();
        let engine = state.engine.as_mut()?;
        let (planned, result) = (engine.next_check, call(engine));
        self.plan(state, planned);
        Some(result)
    }

    /// Makes sure that what waits is sent even if the program never calls again.
    #[inline]
    fn plan(&self, state: &mut State, planned: Option<Instant>) {
        let Some(engine) = &state.engine else { return };
        if state.armed && engine.has_news() {
            self.chores.ring_in(Some(Duration::ZERO));
        } else if !state.ticking && (engine.is_behind() || engine.next_check != planned) {
            state.ticking = true;
            self.chores.ring_in(Some(TICK));
        }
    }

    fn open(&self, state: &mut State) -> Result<Engine> {
        let fabric = (self.opener)(self.limits.needs)?;
        let identity = || state.closed.take().expect("it is closed");
        Engine::new(fabric, self.limits, identity)
            .map_err(|error| Error::os("cannot register buffers", error))
    }
}

impl Netmod for Ib {
    fn max_payload(&self) -> usize {
        FRAME
    }

    fn listen(&self, _: Reach) -> Result<Vec<u8>> {
        let state = &mut *self.state();
        let engine = match state.engine.take() {
            Some(engine) => state.engine.insert(engine),
            None => {
                let engine = self.open(state)?;
                let engine = state.engine.insert(engine);
                let fabric = engine.fabric();
                fabric.request_event(false).map_err(failed)?;
                let mut sources = fabric.descriptors().into_iter();
                sources.try_for_each(|source| self.chores.watch(source)).map_err(failed)?;
                engine
            }
        };
        Ok(bytemuck::bytes_of(&engine.address).into())
    }

    fn admit(&self, secret: Secret, admitted: bool) {
        let mut state = self.state();
        let guests = &mut state.identity().guests;
        guests.retain(|&guest| guest != secret);
        guests.extend(admitted.then_some(secret));
    }

    unsafe fn try_send(
        &self,
        to: Endpoint,
        header: Header,
        data: Buffer<'_>,
        skip: usize,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's promise, and the room lies within the frame.
        self.try_send_with(to, header, len, &mut |at, room| unsafe { data.pack(skip + at, room) })
    }

    unsafe fn expect(&self, from: Endpoint, into: Span, token: u64) -> Option<Grant> {
        // SAFETY: the caller's promise.
        self.with(|engine| unsafe { engine.expect(from, into, token) })?
    }

    unsafe fn try_transfer(&self, to: Endpoint, grant: Grant, data: Span, token: u64) -> bool {
        // SAFETY: the caller's promise.
        self.with(|engine| unsafe { engine.transfer(to, grant, data, token) }).unwrap_or(false)
    }

    fn poll(&self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let mut state = self.state();
        state.polled = true;
        let Some(engine) = &mut state.engine else { return false };
        let (planned, mut moved) = (engine.next_check, false);
        engine.absorb();
        for _ in 0..BATCH {
            let Some(engine) = &mut state.engine else { break };
            if let Some(event) = engine.next_event() {
                drop(state);
                sink(event);
                state = self.state();
            } else if let Some(mut frame) = engine.next_frame() {
                drop(state);
                sink(frame.event());
                state = self.state();
                state.engine.as_mut().expect("a sink does not close").recycle(frame);
            } else {
                break;
            }
            moved = true;
        }
        if let Some(engine) = &mut state.engine {
            engine.catch_up();
            moved |= std::mem::take(&mut engine.eased);
        }
        self.plan(&mut state, planned);
        moved
    }

    fn flush(&self) {}

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.chores.descriptor()
    }

    fn tend(&self) -> Result<bool> {
        let State { engine: Some(engine), armed, polled, ticking, .. } = &mut *self.state() else {
            return Ok(false);
        };
        engine.fabric().take_events().map_err(failed)?;
        engine.check_lines(Instant::now());
        engine.absorb();
        // A thread that polls also posts, and an event for each completion would only be in its way.
        let takes_over = !std::mem::take(polled) && engine.is_behind();
        let every = takes_over || *armed && !engine.has_news();
        engine.fabric().request_event(every).map_err(failed)?;
        engine.absorb();
        let wake = engine.has_news();
        (*armed, *ticking) = (*armed && !wake, engine.is_behind() && !takes_over);
        let check = engine.next_check.map(|next| next.saturating_duration_since(Instant::now()));
        self.chores.ring_in(if *ticking { Some(TICK) } else { check });
        Ok(wake)
    }

    fn arm(&self) {
        let state = &mut *self.state();
        let Some(engine) = &mut state.engine else { return };
        let planned = engine.next_check;
        // If this fails, the next nap tries again.
        state.armed = state.armed || engine.fabric().request_event(true).is_ok();
        engine.recall_rings();
        engine.absorb();
        self.plan(state, planned);
    }

    fn hang_up(&self, peer: Option<Endpoint>) {
        self.with(|engine| engine.hang_up(peer));
    }

    fn revive(&self, peer: Endpoint) {
        self.with(|engine| engine.revive(peer));
    }

    fn is_drained(&self) -> bool {
        self.with(|engine| engine.is_drained()).unwrap_or(true)
    }

    fn close(&self) {
        self.with(Engine::take_leave);
        let began = Instant::now();
        while !self.is_drained() && self.tend().is_ok() {
            if !self.poll(&mut |_| {}) {
                std::thread::sleep(TICK.min(began.elapsed() / 4));
            }
        }
        let state = &mut *self.state();
        if let Some(mut engine) = state.engine.take() {
            engine.fabric().descriptors().into_iter().for_each(|each| self.chores.unwatch(each));
            *state = State { closed: Some(engine.into_identity()), ..State::default() };
            self.chores.ring_in(None);
        }
    }

    fn rdma(&self) -> Option<&dyn Rdma> {
        Some(self)
    }
}

impl Rdma for Ib {
    unsafe fn keep(&self, lease: u64, memory: Span, purpose: Purpose) {
        // SAFETY: the caller's promise.
        unsafe { self.state().identity().registry.keep(lease, memory, purpose) }
    }

    fn forget(&self, lease: u64) {
        self.state().identity().registry.forget(lease);
    }

    unsafe fn start_access(&self, peer: Endpoint, access: RemoteAccess) -> Option<Ticket> {
        // SAFETY: the caller's promise.
        self.with(|engine| unsafe { engine.start_access(peer, access) })?
    }

    fn is_done(&self, peer: Endpoint, ticket: Ticket) -> bool {
        self.with(|engine| engine.is_done(peer, ticket)).unwrap_or(true)
    }
}
