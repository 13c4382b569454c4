//! Ports, at which the leaders of two groups find each other.
//!
//! A port's name is its process's card, with a secret that admits callers only while the port is
//! open. A caller knocks with an active message. The two then agree in a context that the caller
//! has chosen, each with one word, so that a caller that gives up leaves nobody waiting.

use std::collections::VecDeque;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mpi_adi::{
    ActiveMessage, Buffer, Card, ContextId, Device, Endpoint, Envelope, Error, Mode, Pattern, Rank,
    Result, Secret, Service, Tag, error,
};
use mpi_handles::locked;

use super::Deadline;
use crate::Process;
use crate::join::Bridge;
use crate::process::Runtime;

const PREFIX: &str = "ferry:";

/// The source of each side's word.
const ACCEPTOR: Rank = Rank(0);
const CALLER: Rank = Rank(1);
/// The words, which are the tags of empty messages.
const YES: Tag = Tag(1);
const NO: Tag = Tag(2);

#[derive(Default)]
pub(super) struct Ports {
    open: Vec<(Secret, VecDeque<Call>)>,
    /// Whether the device has the handler for knocks.
    served: bool,
}

struct Call {
    from: Endpoint,
    context: ContextId,
    card: Card,
}

impl Ports {
    fn calls(&mut self, secret: Secret) -> Option<&mut VecDeque<Call>> {
        self.open.iter_mut().find(|port| port.0 == secret).map(|port| &mut port.1)
    }
}

fn card_in(name: &str) -> Result<Card> {
    let bytes = name.trim().strip_prefix(PREFIX).and_then(|text| URL_SAFE_NO_PAD.decode(text).ok());
    let card = bytes.and_then(|bytes| Card::decode(&bytes));
    card.ok_or_else(|| error!(Port, "{name:?} is not a port name from MPI_Open_port"))
}

pub(super) fn check_name(name: &str) -> Result<()> {
    card_in(name).map(drop)
}

fn not_ours() -> Error {
    error!(Port, "the port is closed, or was opened by another process")
}

fn say<D: Device>(device: &D, to: Endpoint, context: ContextId, role: Rank, word: Tag) {
    let envelope = Envelope::new(context, role, word);
    // SAFETY: the buffer is empty.
    if let Some(sent) = unsafe { device.start_send(to, envelope, Buffer::EMPTY, Mode::Standard) } {
        device.release(sent);
    }
}

impl<D: Device> Process<D> {
    /// Opens a port, and returns its name: fewer than 256 characters that need no quoting.
    /// Whoever has the name can connect to this process until the port is closed.
    pub fn open_port(&self) -> Result<String> {
        self.world().0.runtime.open_port()
    }

    /// Closes a port, and turns away those that wait at it.
    pub fn close_port(&self, name: &str) -> Result<()> {
        self.world().0.runtime.close_port(name)
    }
}

impl<D: Device> Runtime<D> {
    pub(super) fn open_port(&self) -> Result<String> {
        let (jobs, secret) = (self.other_jobs()?, Secret::generate()?);
        let mut card = Card { host_name: String::new(), ..jobs.card()? };
        card.contact.secret = secret;
        let first = {
            let mut ports = locked(&self.dynamic.ports);
            ports.open.push((secret, VecDeque::new()));
            !std::mem::replace(&mut ports.served, true)
        };
        if first {
            self.serve_knocks();
        }
        jobs.admit(secret, true);
        Ok(format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(card.encode())))
    }

    fn serve_knocks(&self) {
        let ports = self.dynamic.ports.clone();
        let handler = move |device: &D, knock: ActiveMessage<'_>| {
            let (from, context) = (knock.from, knock.envelope.context);
            let queued = knock.bytes.split_first_chunk().and_then(|(&secret, card)| {
                let call = Call { from, context, card: Card::decode(card)? };
                locked(&ports).calls(Secret(secret)).map(|calls| calls.push_back(call))
            });
            if queued.is_none() {
                say(device, from, context, ACCEPTOR, NO);
            }
        };
        self.device.serve(Service::PORT, Arc::new(handler));
    }

    pub(super) fn close_port(&self, name: &str) -> Result<()> {
        let secret = card_in(name)?.contact.secret;
        let closed =
            locked(&self.dynamic.ports).open.extract_if(.., |port| port.0 == secret).next();
        for call in closed.ok_or_else(not_ours)?.1 {
            say(&*self.device, call.from, call.context, ACCEPTOR, NO);
        }
        self.other_jobs().map(|jobs| jobs.admit(secret, false))
    }

    /// Waits for a caller that still wants to connect. `None` if the deadline passes.
    pub(super) fn answer(&self, name: &str, deadline: Deadline) -> Result<Option<Bridge>> {
        let secret = card_in(name)?.contact.secret;
        let next = || match locked(&self.dynamic.ports).calls(secret) {
            None => Some(Err(not_ours())),
            Some(calls) if calls.is_empty() && !deadline.has_passed() => None,
            Some(calls) => Some(Ok(calls.pop_front())),
        };
        while let Some(Call { from, context, card }) =
            self.device.wait_until(ContextId::default(), next)?
        {
            if self.other_jobs()?.learn(card, true) == Some(from) {
                say(&*self.device, from, context, ACCEPTOR, YES);
                if self.hear(from, context, CALLER, Deadline::after(0)).is_ok() {
                    return Ok(Some(Bridge { peer: from, context, tag: Tag(0) }));
                }
            }
        }
        Ok(None)
    }

    /// Knocks at a port, and waits to be accepted.
    pub(super) fn call(&self, name: &str, deadline: Deadline) -> Result<Bridge> {
        let (jobs, port) = (self.other_jobs()?, card_in(name)?);
        let knock = [&port.contact.secret.0[..], &jobs.card()?.encode()].concat();
        let peer =
            jobs.learn(port, false).ok_or_else(|| error!(Port, "no process has this port"))?;
        let context = self.issue().lease(false).context();
        let envelope = Envelope::new(context, CALLER, YES);
        // SAFETY: the body is empty.
        unsafe { self.device.send_active(peer, Service::PORT, envelope, &knock, Buffer::EMPTY) };
        let heard = self.hear(peer, context, ACCEPTOR, deadline);
        say(&*self.device, peer, context, CALLER, if heard.is_ok() { YES } else { NO });
        heard.map(|()| Bridge { peer, context, tag: Tag(0) })
    }

    /// Waits for the other side's word, and fails unless that is yes.
    fn hear(&self, peer: Endpoint, context: ContextId, role: Rank, limit: Deadline) -> Result<()> {
        let (device, jobs) = (&self.device, self.other_jobs()?);
        let (claim, word) = device.wait_until(context, || {
            if let Some(claimed) = device.claim(Pattern::new(context, Some(role), None)) {
                Some(Ok(claimed))
            } else if let Some(cause) = jobs.loss(peer) {
                Some(Err(error!(Port, "the port is closed or out of reach: {cause}")))
            } else {
                let late = || error!(Port, "nobody accepted at the port in {} s", limit.seconds);
                limit.has_passed().then(|| Err(late()))
            }
        })?;
        // SAFETY: the buffer is empty.
        device.wait(unsafe { device.start_receive_claimed(claim, Buffer::EMPTY) });
        if word.envelope.tag == YES { Ok(()) } else { Err(error!(Port, "the port is closed")) }
    }
}
