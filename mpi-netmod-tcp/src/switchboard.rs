//! Makes connections: listens, dials, and takes each call through the handshake.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::{bytes_of, pod_read_unaligned};
use mpi_adi::{Contact, Directory, Endpoint, ProcessName, Reach, Secret};
use rustix::io::{Errno, Result};
use rustix::rand::{GetRandomFlags, getrandom};
use slab::Slab;

use crate::chores::{Chore, Chores};
use crate::protocol::handshake::{Answer, Challenge, Hello, Nonce, Transcript, Verdict};
use crate::socket::{Socket, describe};

/// The longest that a caller has to prove a secret, and how many may be trying. Past that number the oldest
/// is dropped; if it was a peer, it calls again.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_CALLERS: usize = 128;
/// How long an address has to itself before the next is tried too, and the pause before a retry.
const STAGGER: Duration = Duration::from_millis(100);

/// How the attempt to reach a peer, or its own to reach us, has ended.
pub type Outcome = (Endpoint, std::result::Result<Socket, String>);

/// A connection whose handshake is not over.
struct Call {
    socket: Socket,
    stage: Stage,
    received: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Stage {
    Challenged { challenge: Challenge, since: Instant },
    Dialed { peer: Endpoint, target: SocketAddr },
    Greeted { peer: Endpoint, target: SocketAddr, transcript: Transcript },
}

impl Stage {
    fn dialing(&self) -> Option<(Endpoint, SocketAddr)> {
        match *self {
            Self::Challenged { .. } => None,
            Self::Dialed { peer, target } | Self::Greeted { peer, target, .. } => {
                Some((peer, target))
            }
        }
    }

    fn since(&self) -> Option<Instant> {
        if let Self::Challenged { since, .. } = *self { Some(since) } else { None }
    }

    fn awaited(&self) -> usize {
        match self {
            Self::Challenged { .. } => size_of::<Hello>(),
            Self::Dialed { .. } => size_of::<Challenge>(),
            Self::Greeted { .. } => size_of::<Answer>(),
        }
    }
}

/// The search for a way to one peer.
struct Dial {
    contact: Contact,
    /// The addresses that have no call now. The first `untried` have had none yet.
    targets: VecDeque<SocketAddr>,
    untried: usize,
    next_try: Instant,
    deadline: Instant,
    /// What last went wrong at each address.
    failures: Vec<(SocketAddr, String)>,
}

/// Why a call of ours came to nothing.
enum Failure {
    System(Errno),
    Stranger,
    Declined,
}

pub struct Switchboard {
    me: ProcessName,
    pub secret: Secret,
    /// Further secrets, which are good for other jobs only.
    pub guests: Vec<Secret>,
    timeout: Duration,
    listeners: Vec<(Socket, Reach, u16)>,
    calls: Slab<Call>,
    dials: BTreeMap<Endpoint, Dial>,
    pub outcomes: Vec<Outcome>,
    chores: Arc<Chores>,
}

fn nonce() -> Result<Nonce> {
    let mut nonce = Nonce::default();
    getrandom(&mut nonce, GetRandomFlags::empty())?;
    Ok(nonce)
}

/// A new connection has room for any message of the handshake.
fn say(socket: &Socket, message: &[u8]) -> Result<()> {
    if socket.write(message, false)? == message.len() { Ok(()) } else { Err(Errno::NOBUFS) }
}

impl Switchboard {
    pub fn new(me: ProcessName, secret: Secret, timeout: Duration, chores: Arc<Chores>) -> Self {
        let (guests, listeners, calls, dials, outcomes) = Default::default();
        Self { me, secret, guests, timeout, listeners, calls, dials, outcomes, chores }
    }

    /// The port of a listener with this reach.
    pub fn listen(&mut self, reach: Reach) -> Result<u16> {
        if let Some(&(.., port)) = self.listeners.iter().find(|listener| listener.1 == reach) {
            return Ok(port);
        }
        let (socket, port) = Socket::listen(reach)?;
        self.chores.watch(&socket, Chore::Listener(self.listeners.len() as u32))?;
        self.listeners.push((socket, reach, port));
        Ok(port)
    }

    pub fn close(&mut self) {
        self.listeners.drain(..).for_each(|(socket, ..)| self.chores.unwatch(&socket));
        self.drop_calls(|_| true);
        self.dials.clear();
    }

    pub fn dial(&mut self, peer: Endpoint, contact: Contact, targets: Vec<SocketAddr>) {
        let now = Instant::now();
        let dial = Dial {
            contact,
            untried: targets.len(),
            targets: targets.into(),
            next_try: now,
            deadline: now + self.timeout,
            failures: Vec::new(),
        };
        self.dials.insert(peer, dial);
        self.advance_dial(peer, now);
    }

    /// When [`Self::check_times`] is next needed.
    pub fn next_check(&self, now: Instant) -> Option<Instant> {
        (!self.calls.is_empty() || !self.dials.is_empty()).then(|| now + STAGGER)
    }

    pub fn check_times(&mut self, now: Instant) {
        let patience = PATIENCE.min(self.timeout);
        self.drop_calls(|stage| stage.since().is_some_and(|since| now - since > patience));
        for peer in self.dials.keys().copied().collect::<Vec<_>>() {
            self.advance_dial(peer, now);
        }
    }

    fn calls_to(&self, peer: Endpoint) -> impl Iterator<Item = &Call> {
        let calls = self.calls.iter().map(|(_, call)| call);
        calls.filter(move |call| call.stage.dialing().is_some_and(|(to, _)| to == peer))
    }

    fn drop_calls(&mut self, doomed: impl Fn(&Stage) -> bool) {
        self.calls.retain(|_, call| {
            !doomed(&call.stage) || {
                self.chores.unwatch(&call.socket);
                false
            }
        });
    }

    fn add_call(&mut self, socket: Socket, stage: Stage) -> Result<()> {
        socket.keep_alive(self.timeout)?;
        self.chores.watch(&socket, Chore::Call(self.calls.vacant_key() as u32))?;
        self.calls.insert(Call { socket, stage, received: Vec::new() });
        Ok(())
    }

    /// Tries the next address if it is time to, or gives up.
    fn advance_dial(&mut self, peer: Endpoint, now: Instant) {
        while let Some(dial) = self.dials.get_mut(&peer)
            && dial.next_try <= now
            && let Some(target) = dial.targets.pop_front()
        {
            (dial.untried, dial.next_try) = (dial.untried.saturating_sub(1), now + STAGGER);
            let call = Socket::dial(target)
                .and_then(|socket| self.add_call(socket, Stage::Dialed { peer, target }));
            if let Err(error) = call {
                self.note_failure(peer, target, Failure::System(error), now);
            }
        }
        let Some(dial) = self.dials.get(&peer) else { return };
        // A process that is stopped, as by a debugger, answers late; its kernel shows it is there.
        let is_alive =
            |call: &Call| call.socket.peer().is_some() && !call.socket.is_silent(self.timeout);
        let hopeless = dial.targets.is_empty() && self.calls_to(peer).next().is_none();
        if hopeless || now >= dial.deadline && !self.calls_to(peer).any(is_alive) {
            let silent = self.calls_to(peer).filter_map(|call| call.stage.dialing());
            let mut failures = dial.failures.clone();
            for (_, target) in silent {
                failures.retain(|failure| failure.0 != target);
                failures.push((target, format!("no answer in {:?}", self.timeout)));
            }
            let list: Vec<_> = failures.iter().map(|(at, why)| format!("{at}: {why}")).collect();
            self.conclude(peer, Err(format!("cannot connect to {}", list.join("; "))));
        }
    }

    fn note_failure(&mut self, peer: Endpoint, target: SocketAddr, why: Failure, now: Instant) {
        let Some(dial) = self.dials.get_mut(&peer) else { return };
        let (may_pass, why) = match why {
            Failure::System(error) => {
                let lasting = [Errno::CONNREFUSED, Errno::AFNOSUPPORT, Errno::MFILE];
                (!lasting.contains(&error), describe(error))
            }
            Failure::Stranger => (false, "what listens there does not accept the secret".into()),
            Failure::Declined => {
                dial.deadline = now + self.timeout;
                (true, "it has another connection to this process".into())
            }
        };
        dial.failures.retain(|failure| failure.0 != target);
        dial.failures.push((target, why));
        dial.targets.extend(may_pass.then_some(target));
        dial.next_try = if dial.untried > 0 { now } else { now + STAGGER };
    }

    fn conclude(&mut self, peer: Endpoint, outcome: std::result::Result<Socket, String>) {
        if self.dials.remove(&peer).is_some() {
            self.drop_calls(|stage| stage.dialing().is_some_and(|(to, _)| to == peer));
        }
        self.outcomes.push((peer, outcome));
    }

    /// Challenges the callers that wait at a listener. It fails only for want of descriptors.
    pub fn answer(&mut self, listener: u32, now: Instant) -> Result<()> {
        // Few at a time, so that their replies are read before they can be pushed out.
        for _ in 0..MOST_CALLERS / 8 {
            let Some((listener, ..)) = self.listeners.get(listener as usize) else { break };
            let socket = match listener.accept() {
                Ok(socket) => socket,
                Err(Errno::AGAIN) => break,
                Err(error @ (Errno::MFILE | Errno::NFILE)) => {
                    return if self.drop_oldest_caller(1) { Ok(()) } else { Err(error) };
                }
                Err(_) => continue,
            };
            self.drop_oldest_caller(MOST_CALLERS);
            let challenge = Challenge::new(nonce()?);
            // A caller that has already gone is no concern of ours.
            let _ = say(&socket, bytes_of(&challenge))
                .and_then(|()| self.add_call(socket, Stage::Challenged { challenge, since: now }));
        }
        Ok(())
    }

    /// Does so if there are at least `limit` callers.
    fn drop_oldest_caller(&mut self, limit: usize) -> bool {
        let callers =
            || self.calls.iter().filter_map(|(key, call)| Some((call.stage.since()?, key)));
        let oldest = callers().min().filter(|_| callers().count() >= limit);
        oldest.map(|(_, key)| self.chores.unwatch(&self.calls.remove(key).socket)).is_some()
    }

    /// Reads from a call, and takes the next step once a whole message is there.
    pub fn hear(
        &mut self,
        key: u32,
        directory: &dyn Directory,
        is_connected: impl Fn(Endpoint) -> bool,
        now: Instant,
    ) {
        let Some(call) = self.calls.get_mut(key as usize) else { return };
        let mut room = [0; size_of::<Hello>()];
        let read = call.socket.read(&mut room[call.received.len()..call.stage.awaited()]);
        call.received.extend(&room[call.received.len()..][..read.unwrap_or(0)]);
        if read.is_ok() && call.received.len() < call.stage.awaited() {
            return;
        }
        let Call { socket, stage, received } = self.calls.remove(key as usize);
        self.chores.unwatch(&socket);
        let step = read.map_err(Failure::System).and_then(|_| match stage {
            Stage::Challenged { challenge, .. } => {
                let hello = pod_read_unaligned(&received);
                self.judge(socket, challenge, &hello, directory, is_connected)
                    .map_err(Failure::System)
            }
            Stage::Dialed { peer, target } => {
                self.greet(socket, pod_read_unaligned(&received), peer, target)
            }
            Stage::Greeted { peer, transcript, .. } => {
                match transcript.verdict(&pod_read_unaligned(&received)) {
                    Some(Verdict::Accepted) => self.conclude(peer, Ok(socket)),
                    Some(Verdict::Declined) => return Err(Failure::Declined),
                    None => return Err(Failure::Stranger),
                }
                Ok(())
            }
        });
        if let (Err(why), Some((peer, target))) = (step, stage.dialing()) {
            self.note_failure(peer, target, why, now);
            self.advance_dial(peer, now);
        }
    }

    fn greet(
        &mut self,
        socket: Socket,
        challenge: Challenge,
        peer: Endpoint,
        target: SocketAddr,
    ) -> std::result::Result<(), Failure> {
        let Contact { name, secret, .. } = self.dials[&peer].contact;
        let nonce = nonce().map_err(Failure::System)?;
        let transcript =
            Transcript::call(challenge, nonce, self.me, name, secret).ok_or(Failure::Stranger)?;
        say(&socket, bytes_of(&transcript.hello()))
            .and_then(|()| self.add_call(socket, Stage::Greeted { peer, target, transcript }))
            .map_err(Failure::System)
    }

    fn judge(
        &mut self,
        socket: Socket,
        challenge: Challenge,
        hello: &Hello,
        directory: &dyn Directory,
        is_connected: impl Fn(Endpoint) -> bool,
    ) -> Result<()> {
        let check = |&secret: &Secret| Transcript::check(challenge, hello, self.me, secret);
        let proved = check(&self.secret).or_else(|| {
            self.guests.iter().find_map(check).filter(|guest| guest.caller().job != self.me.job)
        });
        let known = proved.and_then(|proved| Some((proved, directory.endpoint(proved.caller())?)));
        let Some((transcript, peer)) = known else { return say(&socket, &Answer::default()) };
        let said_hello =
            self.calls_to(peer).any(|call| matches!(call.stage, Stage::Greeted { .. }));
        let verdict = Verdict::on(transcript.caller(), self.me, is_connected(peer), said_hello);
        say(&socket, &transcript.answer(verdict))?;
        if verdict == Verdict::Accepted {
            self.conclude(peer, Ok(socket));
        }
        Ok(())
    }
}
