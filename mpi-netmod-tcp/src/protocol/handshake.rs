//! The three messages with which both ends of a new connection prove a secret without showing it.
//!
//! The side that answers sends a [`Challenge`], the caller a [`Hello`], and the first a verdict.
//! Each proof is an HMAC-SHA-256 of both sides' random numbers and names, so none can be replayed.

use bytemuck::{Pod, Zeroable};
use hmac_sha256::HMAC;
use mpi_adi::{ProcessName, Secret};

/// Names the protocol and its version.
const MAGIC: [u8; 8] = *b"ferry\0\0\x01";
/// What a proof is for, besides a verdict.
const CALLING: u8 = 0;

/// A number that is drawn afresh for each connection.
pub type Nonce = [u8; 16];

/// The first message.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Challenge {
    magic: [u8; 8],
    nonce: Nonce,
}

/// The second message.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Hello {
    caller: [u8; 12],
    nonce: Nonce,
    proof: [u8; 32],
}

/// The third message. All zeros turn away a caller that has proved nothing.
pub type Answer = [u8; 32];

/// What a caller that has proved a secret is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Frames follow.
    Accepted = 1,
    /// The two have another connection, or are about to.
    Declined = 2,
}

impl Verdict {
    /// Lets exactly one of two calls that cross succeed: that of the lower name.
    /// `said_hello` says whether `me` waits for the caller's verdict on a call of its own.
    pub fn on(caller: ProcessName, me: ProcessName, connected: bool, said_hello: bool) -> Self {
        if connected || said_hello && me < caller { Self::Declined } else { Self::Accepted }
    }
}

impl Challenge {
    /// A challenge with this random number.
    pub fn new(nonce: Nonce) -> Self {
        Self { magic: MAGIC, nonce }
    }
}

/// All that the proofs of one connection are made from.
#[derive(Clone, Copy, Debug)]
pub struct Transcript {
    secret: Secret,
    challenge: Challenge,
    nonce: Nonce,
    caller: ProcessName,
    callee: ProcessName,
}

impl Transcript {
    /// The caller's side. `None` if the challenge is not of this protocol.
    pub fn call(
        challenge: Challenge,
        nonce: Nonce,
        caller: ProcessName,
        callee: ProcessName,
        secret: Secret,
    ) -> Option<Self> {
        (challenge.magic == MAGIC).then_some(Self { secret, challenge, nonce, caller, callee })
    }

    /// The other side. `None` unless `hello` was meant for `callee` and proves `secret`.
    pub fn check(
        challenge: Challenge,
        hello: &Hello,
        callee: ProcessName,
        secret: Secret,
    ) -> Option<Self> {
        let caller = ProcessName::from_bytes(hello.caller);
        Self::call(challenge, hello.nonce, caller, callee, secret)
            .filter(|transcript| transcript.mac(CALLING).finalize_verify(&hello.proof))
    }

    /// Who calls.
    pub fn caller(&self) -> ProcessName {
        self.caller
    }

    /// What the caller sends.
    pub fn hello(&self) -> Hello {
        let proof = self.mac(CALLING).finalize();
        Hello { caller: self.caller.to_bytes(), nonce: self.nonce, proof }
    }

    /// What it is sent in return.
    pub fn answer(&self, verdict: Verdict) -> Answer {
        self.mac(verdict as u8).finalize()
    }

    /// The verdict that an answer proves, if any.
    pub fn verdict(&self, answer: &Answer) -> Option<Verdict> {
        [Verdict::Accepted, Verdict::Declined]
            .into_iter()
            .find(|&verdict| self.mac(verdict as u8).finalize_verify(answer))
    }

    fn mac(&self, purpose: u8) -> HMAC {
        let mut mac = HMAC::new(self.secret.0);
        mac.update([purpose]);
        mac.update(bytemuck::bytes_of(&self.challenge));
        mac.update(self.nonce);
        mac.update(self.caller.to_bytes());
        mac.update(self.callee.to_bytes());
        mac
    }
}
