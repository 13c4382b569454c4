//! The life of a line: how it is made, watched and ended.

use std::time::{Duration, Instant};

use mpi_adi::{Endpoint, ProcessName, Secret};

use super::line::{Line, Then};
use super::{Engine, Identity, Peer};
use crate::fabric::{Remote, Verb};
use crate::hello::{Address, Hello};
use crate::packet::Sort;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A hello needs a thread of the peer and not just its adapter, so it gets so many timeouts.
const TIMEOUTS_PER_CALL: u32 = 8;

/// A line's handshake.
pub struct Call {
    name: ProcessName,
    secret: Secret,
    address: Address,
    attempt: u64,
    /// The peer's attempt that the queue pair is connected to, or zero.
    echo: u64,
    /// Whether the peer's queue pair is known to be connected too.
    answered: bool,
    began: Instant,
    /// When to say hello again or, once answered, to look for a sign of life.
    due: Instant,
}

impl Call {
    #[inline]
    pub fn is_answered(&self) -> bool {
        self.answered
    }

    /// A packet is as good as a hello. Says whether this is news.
    #[inline]
    pub fn take_as_answered(&mut self) -> bool {
        !std::mem::replace(&mut self.answered, true)
    }
}

/// Keeps a packet of an earlier queue pair with the same number from passing as new.
fn first_packet(address: &Address, attempt: u64) -> u32 {
    let [a, b, c, ..] = address.nonce;
    u32::from_le_bytes([a, b, c, 0]).wrapping_add((attempt as u32).wrapping_mul(0x9e_3779)) >> 8
}

impl Engine {
    /// Starts a line. `false` if the peer is lost instead.
    #[cold]
    pub(super) fn dial(&mut self, to: Endpoint) -> bool {
        let contact = self.identity.directory.contact(to).map_err(|error| error.cause().to_owned());
        let made = contact.and_then(|contact| {
            let address = bytemuck::try_pod_read_unaligned(&contact.address)
                .map_err(|_| "it has no InfiniBand address")?;
            self.make_line(to, (contact.name, contact.secret, address))
        });
        match &made {
            Ok(()) => self.say_hello(to),
            Err(cause) => self.end_line(to, Some(cause)),
        }
        made.is_ok()
    }

    fn make_line(
        &mut self,
        peer: Endpoint,
        (name, secret, address): (ProcessName, Secret, Address),
    ) -> Result<(), String> {
        let (fabric, credits) = (&mut *self.adapter.fabric, self.limits.credits);
        let pair =
            fabric.create_pair().map_err(|error| format!("cannot make a queue pair: {error}"))?;
        self.pairs.insert(pair.number, peer);
        self.names.insert(name, peer);
        self.receives.provide(fabric, self.pairs.len(), credits);
        self.identity.attempts += 1;
        let (attempt, began) = (self.identity.attempts, Instant::now());
        let due = began + FIRST_PAUSE;
        let call = Call { name, secret, address, attempt, echo: 0, answered: false, began, due };
        let mut line = Line::new(pair, call, credits);
        line.parting.wanted = self.closing.then_some(Sort::Farewell);
        let peer = self.peers.entry(peer).or_default();
        (peer.line, peer.gone) = (Some(line), false);
        self.check_by(due);
        Ok(())
    }

    fn check_by(&mut self, when: Instant) {
        self.next_check = Some(self.next_check.map_or(when, |next| next.min(when)));
    }

    fn line(&mut self, peer: Endpoint) -> Option<&mut Line> {
        self.peers.get_mut(&peer)?.line.as_mut()
    }

    fn say_hello(&mut self, to: Endpoint) {
        let Some(Peer { line: Some(Line { pair, call, .. }), .. }) = self.peers.get(&to) else {
            return;
        };
        let hello = Hello {
            attempt: call.attempt,
            echo: call.echo,
            address: self.address,
            name: self.identity.me.to_bytes(),
            pair: pair.number,
            credits: self.limits.credits.into(),
            satisfied: call.answered.into(),
        };
        let datagram = hello.sign(call.secret, (call.name, &call.address));
        if let Err(error) = self.adapter.fabric.send_datagram(&call.address.port, &datagram) {
            self.fail(to, format!("there is no route to its port: {error}"));
        }
    }

    #[cold]
    pub(super) fn on_datagram(&mut self, datagram: &[u8]) {
        let Identity { me, secret, guests, directory, .. } = &self.identity;
        let secrets = |name: ProcessName| {
            let line = self.names.get(&name).and_then(|peer| self.peers.get(peer)?.line.as_ref());
            let guests = guests.iter().copied().filter(move |_| name.job != me.job);
            line.map(|line| line.call.secret).into_iter().chain([*secret]).chain(guests)
        };
        let Some((hello, secret)) = Hello::verify(datagram, (*me, &self.address), secrets) else {
            return;
        };
        let name = ProcessName::from_bytes(hello.name);
        if let Some(from) = directory.endpoint(name)
            && let Err(cause) = self.on_hello(from, &hello, (name, secret))
        {
            self.end_line(from, Some(&cause));
        }
    }

    fn on_hello(
        &mut self,
        from: Endpoint,
        hello: &Hello,
        (name, secret): (ProcessName, Secret),
    ) -> Result<(), String> {
        let peer = self.peers.entry(from).or_default();
        let is_new = hello.attempt > peer.answered;
        if peer.line.is_none() && is_new && hello.echo == 0 && !self.closing {
            self.make_line(from, (name, secret, hello.address))?;
        }
        let Some(Peer { line: Some(line), answered, .. }) = self.peers.get_mut(&from) else {
            return Ok(());
        };
        let call = &mut line.call;
        let is_for_this_line = hello.echo == 0 || hello.echo == call.attempt;
        if is_for_this_line && call.echo == 0 && is_new {
            let ours = first_packet(&self.address, call.attempt);
            let first = [ours, first_packet(&hello.address, hello.attempt)];
            (self.adapter.fabric.connect(&line.pair, &hello.address.port, hello.pair, first))
                .map_err(|error| format!("cannot connect a queue pair to it: {error}"))?;
            (call.echo, call.address, *answered) = (hello.attempt, hello.address, hello.attempt);
            line.credits = hello.credits as usize;
        }
        if is_for_this_line && call.echo == hello.attempt {
            if hello.echo != 0 && call.take_as_answered() {
                self.list(from);
            }
            if hello.satisfied == 0 {
                self.say_hello(from);
            }
        }
        Ok(())
    }

    /// Repeats hellos, and makes sure that a peer which has died in silence fails a request.
    pub fn check_lines(&mut self, now: Instant) {
        if self.next_check.take_if(|next| *next <= now).is_none() {
            return;
        }
        let timeout = self.limits.needs.timeout;
        for peer in self.pairs.values().copied().collect::<Vec<_>>() {
            let Some(Peer { line: Some(line), .. }) = self.peers.get_mut(&peer) else { continue };
            let (is_due, waited) = (line.call.due <= now, now.duration_since(line.call.began));
            let pause = if line.call.answered { timeout / 2 } else { waited.min(LONGEST_PAUSE) };
            // Lines that are due at about the same time are checked together.
            let is_due = is_due || line.call.answered && line.call.due <= now + pause / 2;
            let next = if is_due { now + pause } else { line.call.due };
            line.call.due = next;
            if is_due && line.call.answered {
                let is_silent = !std::mem::take(&mut line.lively) && !line.awaits_completion();
                if is_silent && !line.may_be_dead() && line.has_room(&self.adapter, 1) {
                    // A write of no bytes needs no key, and the peer's adapter answers it alone.
                    let nowhere = Verb::Write(Remote { address: 0, key: 0 });
                    line.post_copy(&mut self.adapter, nowhere, (0, Then::Alive), |_| {});
                    self.list(peer);
                }
            } else if is_due && waited > timeout * TIMEOUTS_PER_CALL {
                let seconds = waited.as_secs();
                self.fail(peer, format!("its InfiniBand port has not answered for {seconds} s"));
            } else if is_due {
                self.say_hello(peer);
            }
            self.check_by(next);
        }
    }

    /// Notes the first failure of a line, which ends when it is next served.
    #[cold]
    pub(super) fn fail(&mut self, peer: Endpoint, cause: String) {
        if let Some(line) = self.line(peer) {
            line.failure.get_or_insert(cause);
            self.list(peer);
        }
    }

    /// Starts to close the line to a peer, or all of them, once all that waits has been sent.
    pub fn hang_up(&mut self, peer: Option<Endpoint>) {
        let word = if self.closing { Sort::Farewell } else { Sort::Goodbye };
        for peer in peer.map_or_else(|| self.pairs.values().copied().collect(), |peer| vec![peer]) {
            if let Some(line) = self.line(peer) {
                line.parting.wanted = Some(word);
                self.list(peer);
            }
        }
        self.catch_up();
    }

    /// Starts to close all lines for good, and takes no further calls.
    pub fn take_leave(&mut self) {
        self.closing = true;
        self.hang_up(None);
    }

    pub fn revive(&mut self, peer: Endpoint) {
        self.peers.entry(peer).or_default().gone = false;
    }

    /// Says whether it has ended the line.
    pub(super) fn end_if_over(&mut self, peer: Endpoint) -> bool {
        let Some(line) = self.line(peer) else { return false };
        let (parting, failed) = (&line.parting, line.failure.is_some());
        // After a failure that the peer's last word excuses, its frames are still delivered.
        let cause = line.failure.clone().filter(|_| !line.may_be_dead());
        let is_over = cause.is_some()
            || [parting.heard, parting.acknowledged].contains(&Some(Sort::Farewell))
            || parting.heard.is_some() && (failed || parting.acknowledged.is_some());
        if is_over {
            self.end_line(peer, cause.as_deref());
        }
        is_over
    }

    /// Ends a line by agreement, or because the peer is lost.
    #[cold]
    pub(super) fn end_line(&mut self, from: Endpoint, loss: Option<&str>) {
        let peer = self.peers.entry(from).or_default();
        peer.gone = loss.is_some();
        if let Some(line) = peer.line.take() {
            peer.gone |= line.parting.heard == Some(Sort::Farewell);
            self.pairs.remove(&line.pair.number);
            line.destroy(&mut self.adapter);
        }
        peer.accesses.end(loss.is_none());
        if peer.gone {
            (peer.backlog, peer.transfers) = Default::default();
        }
        self.polling_set.release(from);
        for arrival in std::mem::take(&mut self.inbox) {
            if arrival.from == from {
                self.receives.post(&mut *self.adapter.fabric, arrival.vbuf);
            } else {
                self.inbox.push_back(arrival);
            }
        }
        self.eased = true;
        if let Some(cause) = loss.filter(|_| !self.closing) {
            self.identity.directory.lost(from, cause);
        }
    }
}
