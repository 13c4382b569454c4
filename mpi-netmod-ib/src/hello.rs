//! The datagram with which two processes prove a secret and connect a queue pair each.
//!
//! Both sides send the same thing, again and again until they know that the other's queue pair is
//! ready. Two calls that cross are therefore one call.

use bytemuck::{Pod, Zeroable};
use hmac_sha256::HMAC;
use mpi_adi::{ProcessName, Secret};
use static_assertions::const_assert_eq;

use crate::fabric::Port;

/// Names the protocol and its version.
const PROTOCOL: &[u8] = b"ferry-ib-1";

/// What a process publishes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    /// Where it is.
    pub port: Port,
    /// Drawn each time that it opens the port, so that no earlier hello can be replayed.
    pub nonce: [u8; 12],
}

/// One side's view of a connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Hello {
    /// Counts the sender's queue pairs from 1, so that a late copy is known as one.
    pub attempt: u64,
    /// The receiver's attempt that the sender has connected to, or zero.
    pub echo: u64,
    /// The sender's address.
    pub address: Address,
    /// The sender's [`ProcessName`].
    pub name: [u8; 12],
    /// The number of its queue pair.
    pub pair: u32,
    /// How many of its receives the other may fill.
    pub credits: u32,
    /// Not zero if it needs no answer.
    pub satisfied: u32,
}

const_assert_eq!(size_of::<Address>(), 40);
const_assert_eq!(size_of::<Hello>(), 80);

impl Hello {
    /// The datagram, which is good for one process at one address only.
    pub fn sign(&self, secret: Secret, to: (ProcessName, &Address)) -> Vec<u8> {
        [bytemuck::bytes_of(self), &self.mac(secret, to).finalize()].concat()
    }

    /// The hello in a datagram, with the first secret that it proves. `secrets` gives those that a
    /// sender with the claimed name may use.
    pub fn verify<S: IntoIterator<Item = Secret>>(
        datagram: &[u8],
        me: (ProcessName, &Address),
        secrets: impl FnOnce(ProcessName) -> S,
    ) -> Option<(Self, Secret)> {
        let (hello, proof) = datagram.split_last_chunk()?;
        let hello: Self = bytemuck::try_pod_read_unaligned(hello).ok()?;
        let mut secrets = secrets(ProcessName::from_bytes(hello.name)).into_iter();
        Some((hello, secrets.find(|&secret| hello.mac(secret, me).finalize_verify(proof))?))
    }

    fn mac(&self, secret: Secret, (name, address): (ProcessName, &Address)) -> HMAC {
        let mut mac = HMAC::new(secret.0);
        for part in [PROTOCOL, bytemuck::bytes_of(self), &name.to_bytes(), &address.nonce] {
            mac.update(part);
        }
        mac
    }
}
