//! Joins the switchboard, the writers and the readers into a [`Netmod`].

use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use mpi_adi::{
    Buffer, Declaration, Directory, Endpoint, Error, Event, Grant, Header, Netmod, Pausable,
    ProcessName, Reach, Result, Secret, Setting, Settings, Span, error,
};
use mpi_handles::locked;

use crate::address::{Address, Interface};
use crate::chores::{Alarm, Chore, Chores};
use crate::protocol::{Burst, MAX_PAYLOAD, Signal};
use crate::readers::Readers;
use crate::socket::{describe, probe_interval};
use crate::switchboard::Switchboard;
use crate::writers::{Landing, Line, Parting, Peer, Writers};

const TIMEOUT: Setting<usize> = Setting::new(
    "FERRY_TCP_TIMEOUT",
    "30",
    "The seconds for which a host may be unreachable before its ranks count as lost.",
);
const INTERFACES: Setting<Option<String>> = Setting::new(
    "FERRY_TCP_INTERFACES",
    "auto",
    "The network interfaces on which other hosts should reach this one, as in ib0,eth0.",
);

/// This crate's settings.
pub const SETTINGS: &[Declaration] = &[TIMEOUT.declaration, INTERFACES.declaration];

/// How soon the timer writes what the program has left behind.
const TICK: Duration = Duration::from_micros(500);
/// So many bytes repay a write of their own.
const BATCH: usize = 48 << 10;
/// The shortest transfer for which saving the copy repays the receipt.
const LEND_FROM: usize = 256 << 10;

/// The TCP netmod of one process.
pub struct Tcp {
    /// Locked first. The sink runs under this lock alone, and so can send.
    readers: Mutex<Readers>,
    state: Mutex<State>,
    pub(crate) chores: Arc<Chores>,
    timeout: Duration,
    chosen_interfaces: Option<String>,
}

pub(crate) struct State {
    pub writers: Writers,
    switchboard: Switchboard,
    interfaces: Vec<Interface>,
    burst: Burst,
    alarm: Alarm,
    next_silence_check: Instant,
    /// Whether there has been a poll since the timer was last due.
    polled: bool,
    armed: bool,
    paused: bool,
}

fn failed(attempt: &str) -> impl Fn(rustix::io::Errno) -> Error {
    move |cause| error!(Other, "cannot {attempt}: {}", describe(cause))
}

impl Tcp {
    /// The netmod of process `me`, whose job has this secret. It opens no port yet.
    pub fn new(
        me: ProcessName,
        secret: Secret,
        directory: Arc<dyn Directory>,
        settings: &Settings,
    ) -> Result<Self> {
        let timeout = match TIMEOUT.get(settings)? {
            seconds @ 1..=7200 => Duration::from_secs(seconds as u64),
            other => {
                return Err(error!(Arg, "FERRY_TCP_TIMEOUT is {other}, but must be 1 to 7200"));
            }
        };
        let chores = Arc::new(Chores::new().map_err(failed("prepare for TCP"))?);
        let state = State {
            writers: Writers::new(directory, chores.clone()),
            switchboard: Switchboard::new(me, secret, timeout, chores.clone()),
            interfaces: Vec::new(),
            burst: Burst::default(),
            alarm: Alarm::default(),
            next_silence_check: Instant::now(),
            polled: false,
            armed: false,
            paused: false,
        };
        let chosen_interfaces = INTERFACES.get(settings)?;
        Ok(Self {
            readers: Mutex::default(),
            state: state.into(),
            chores,
            timeout,
            chosen_interfaces,
        })
    }

    /// [`Netmod::try_send`] for a slice.
    pub fn try_send_bytes(&self, to: Endpoint, header: Header, payload: &[u8]) -> bool {
        // SAFETY: the buffer is a slice.
        unsafe { self.try_send(to, header, Buffer::of(payload), 0, payload.len()) }
    }

    #[inline]
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// The interfaces to tell other hosts about.
    fn advertised<'a>(&self, all: &'a [Interface]) -> Result<Vec<&'a Interface>> {
        let Some(list) = &self.chosen_interfaces else { return Ok(all.iter().collect()) };
        let named = |name| all.iter().filter(move |each| each.name == name);
        let chosen: Vec<_> = list.split(',').map(str::trim).flat_map(named).collect();
        if chosen.is_empty() {
            let names: Vec<_> = all.iter().map(|each| &each.name).collect();
            return Err(error!(
                Arg,
                "FERRY_TCP_INTERFACES is {list:?}, but this host has {names:?}"
            ));
        }
        Ok(chosen)
    }
}

impl State {
    /// The peer, with a line to it made or on its way. `None` if it is gone.
    #[inline]
    fn reach(&mut self, to: Endpoint, chores: &Chores) -> Option<&mut Peer> {
        if matches!(self.writers.peers.entry(to).or_default().line, Line::Idle) {
            self.dial(to, chores);
        }
        self.writers.peers.get_mut(&to).filter(|peer| !matches!(peer.line, Line::Gone))
    }

    #[cold]
    fn dial(&mut self, to: Endpoint, chores: &Chores) {
        if self.paused {
            // That refuses frames, and sends the peer away should it call.
            self.writers.peers.entry(to).or_default().parting = Parting::Due(Signal::Goodbye);
            return;
        }
        let contact = match self.writers.directory.contact(to) {
            Ok(contact) => contact,
            Err(error) => return self.writers.lose(to, error.cause()),
        };
        let Some(address) = Address::decode(&contact.address) else {
            return self.writers.lose(to, "its address is malformed");
        };
        self.writers.peers.entry(to).or_default().line = Line::Dialing;
        self.switchboard.dial(to, contact, address.targets(&self.interfaces));
        self.take_outcomes();
        if let Some(when) = self.switchboard.next_check(Instant::now()) {
            self.alarm.ring_by(chores, when);
        }
    }

    fn take_outcomes(&mut self) -> bool {
        let any = !self.switchboard.outcomes.is_empty();
        for (peer, outcome) in self.switchboard.outcomes.drain(..) {
            match outcome {
                Ok(socket) => self.writers.connect(peer, socket),
                Err(cause) => self.writers.lose(peer, &cause),
            }
        }
        any
    }

    /// Makes sure that what is unwritten leaves even if the program never calls again.
    #[inline]
    fn guard_unwritten(&mut self, chores: &Chores) {
        if !self.writers.unwritten.is_empty() {
            self.alarm.ring_by(chores, Instant::now() + TICK);
        }
    }

    #[inline]
    fn flush(&mut self, chores: &Chores) -> bool {
        self.burst.end();
        let moved = self.writers.write_all();
        self.guard_unwritten(chores);
        moved
    }

    fn has_lines(&self) -> bool {
        self.writers.peers.values().any(|peer| matches!(peer.line, Line::Dialing | Line::Open(_)))
    }

    fn part_all(&mut self, signal: Signal) {
        for peer in self.writers.peers.keys().copied().collect::<Vec<_>>() {
            self.writers.part(peer, signal);
        }
    }

    /// Arranges the next time for `tend`.
    fn plan(&mut self, chores: &Chores, now: Instant) -> rustix::io::Result<()> {
        let checks = (!self.writers.peers.is_empty()).then_some(self.next_silence_check);
        let mut tick = None;
        // A thread that polls also writes, and this one would only get in its way.
        if std::mem::take(&mut self.polled) {
            tick = (!self.writers.unwritten.is_empty()).then(|| now + TICK);
        } else {
            let full =
                self.writers.unwritten.iter().filter_map(|peer| self.writers.peers.get(peer));
            full.filter_map(Peer::socket).try_for_each(|socket| chores.await_room(socket))?;
        }
        let times = [tick, checks, self.switchboard.next_check(now)];
        self.alarm.reset(chores, times.into_iter().flatten().min());
        Ok(())
    }
}

impl Netmod for Tcp {
    fn max_payload(&self) -> usize {
        MAX_PAYLOAD
    }

    fn listen(&self, reach: Reach) -> Result<Vec<u8>> {
        let mut state = self.state();
        let mut ips = Vec::new();
        if reach == Reach::Network {
            state.interfaces = Interface::all()
                .map_err(|cause| Error::os("cannot list the network interfaces", cause))?;
            ips.extend(self.advertised(&state.interfaces)?.iter().map(|each| each.ip));
        }
        let port = state.switchboard.listen(reach).map_err(failed("open a TCP port"))?;
        Ok(Address { port, ips }.encode())
    }

    fn admit(&self, secret: Secret, admitted: bool) {
        let guests = &mut self.state().switchboard.guests;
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
        let state = &mut *self.state();
        let Some(peer) = state.reach(to, &self.chores) else { return true };
        if !peer.outbox.has_room() || peer.parting != Parting::No {
            return false;
        }
        // SAFETY: the caller's promise.
        unsafe { peer.outbox.pack(header, data, skip, len) };
        let State { writers, burst, alarm, .. } = state;
        let (peer, now) = (writers.peers.entry(to).or_default(), Instant::now());
        let held = burst.holds(&mut peer.seen, now) && peer.outbox.waiting() < BATCH;
        if held {
            peer.list(to, &mut writers.unwritten);
        }
        let overdue = burst.is_overdue(now);
        if overdue || !held {
            writers.write(to);
            if overdue {
                writers.write_all();
            }
            burst.wrote(Instant::now());
        }
        if !writers.unwritten.is_empty() {
            alarm.ring_by(&self.chores, now + TICK);
        }
        true
    }

    unsafe fn expect(&self, from: Endpoint, into: Span, token: u64) -> Option<Grant> {
        let key = self.state().writers.landings.insert(Landing { from, rest: into, token });
        Some(Grant([key as u64, 0]))
    }

    unsafe fn try_transfer(
        &self,
        to: Endpoint,
        Grant([key, _]): Grant,
        data: Span,
        token: u64,
    ) -> bool {
        let mut state = self.state();
        let lent = data.len >= LEND_FROM && state.writers.lender.is_available();
        let peer = state.reach(to, &self.chores).filter(|peer| peer.parting == Parting::No);
        let Some(peer) = peer else { return false };
        peer.outbox.transfer(key, data, token, lent);
        state.writers.write(to);
        state.guard_unwritten(&self.chores);
        true
    }

    fn poll(&self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let mut readers = locked(&self.readers);
        let exchange = |readers: &mut Readers| {
            let mut state = self.state();
            state.polled = true;
            let moved = state.flush(&self.chores);
            std::mem::swap(&mut state.writers.news, &mut readers.news);
            moved
        };
        let moved = exchange(&mut readers) | readers.learn(sink) | readers.poll(self, sink);
        if moved {
            // The sink's replies, and the transfers that have just ended.
            exchange(&mut readers);
            readers.learn(sink);
        }
        moved
    }

    fn flush(&self) {
        self.state().flush(&self.chores);
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.chores.descriptor()
    }

    fn tend(&self) -> Result<bool> {
        let state = &mut *self.state();
        let (now, mut wake) = (Instant::now(), false);
        for chore in self.chores.due() {
            match chore {
                Chore::Arrival => {
                    self.chores.report_arrivals(false).map_err(failed("watch the connections"))?;
                    (state.armed, wake) = (false, true);
                }
                Chore::Listener(index) => {
                    state.switchboard.answer(index, now).map_err(failed("accept a connection"))?;
                }
                Chore::Call(key) => {
                    let Writers { peers, directory, .. } = &state.writers;
                    let is_connected = |peer| peers.get(&peer).and_then(Peer::socket).is_some();
                    state.switchboard.hear(key, &**directory, is_connected, now);
                }
                Chore::Timer => state.switchboard.check_times(now),
                Chore::Room => {}
            }
            wake |= state.take_outcomes();
        }
        if now >= state.next_silence_check {
            state.next_silence_check = now + probe_interval(self.timeout);
            state.writers.check_silence(self.timeout);
        }
        state.burst.rescue(now);
        wake |= state.writers.write_all();
        state.plan(&self.chores, now).map_err(failed("watch the connections"))?;
        Ok(wake || !state.writers.news.is_empty())
    }

    fn arm(&self) {
        let mut state = self.state();
        // If the kernel is short of memory, the next nap tries again.
        state.armed = state.armed || self.chores.report_arrivals(true).is_ok();
    }

    fn hang_up(&self, peer: Option<Endpoint>) {
        let mut state = self.state();
        match peer {
            Some(peer) => state.writers.part(peer, Signal::Goodbye),
            None => state.part_all(Signal::Goodbye),
        }
        state.guard_unwritten(&self.chores);
    }

    fn revive(&self, peer: Endpoint) {
        let peers = &mut self.state().writers.peers;
        if peers.get(&peer).is_some_and(|peer| matches!(peer.line, Line::Gone)) {
            peers.remove(&peer);
        }
    }

    fn is_drained(&self) -> bool {
        !self.state().has_lines()
    }

    fn pausable(&self) -> Option<&dyn Pausable> {
        Some(self)
    }

    fn close(&self) {
        self.state().writers.closing = true;
        self.state().part_all(Signal::Farewell);
        // A socket that is closed with unread bytes discards those that it has yet to deliver.
        let is_done = |peer: &Peer| match &peer.line {
            Line::Idle | Line::Gone => true,
            Line::Dialing => false,
            Line::Open(_) if peer.parting == Parting::No => true,
            Line::Open(socket) => {
                peer.parting == Parting::Said && peer.outbox.is_empty() && socket.is_delivered()
            }
        };
        let mut pause = Duration::from_micros(20);
        while self.tend().is_ok() && !self.state().writers.peers.values().all(is_done) {
            if !self.poll(&mut |_| {}) {
                std::thread::sleep(pause);
                pause = Duration::from_millis(5).min(pause * 2);
            }
        }
        let mut readers = locked(&self.readers);
        let mut state = self.state();
        state.part_all(Signal::Farewell);
        state.switchboard.close();
        state.writers.clear();
        *readers = Readers::default();
    }
}

impl Pausable for Tcp {
    fn pause(&self) {
        self.state().paused = true;
        self.hang_up(None);
    }

    fn stop_listening(&self) {
        self.state().switchboard.close();
    }

    fn resume(&self, secret: Secret) {
        let mut state = self.state();
        (state.paused, state.switchboard.secret) = (false, secret);
        state.writers.peers.retain(|_, peer| !matches!(peer.line, Line::Idle));
    }
}
