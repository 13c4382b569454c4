//! How a device comes to know the processes of other jobs.

use crate::{Contact, Endpoint, HostId, ProcessName, Result, Secret};

/// What a process tells those that it wants to hear from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    /// How to reach it.
    pub contact: Contact,
    /// Its host, as its own job numbers them.
    pub host: HostId,
    /// That host's name, for messages. It may be empty.
    pub host_name: String,
}

impl Card {
    /// The most bytes that [`encode`](Self::encode) gives.
    pub const LONGEST: usize = 256;

    /// Its form on a wire.
    pub fn encode(&self) -> Vec<u8> {
        let Contact { name, secret, address } = &self.contact;
        let host_name = &self.host_name[..self.host_name.floor_char_boundary(64)];
        let lengths = [address.len() as u8, host_name.len() as u8];
        let host = self.host.0.to_le_bytes();
        [&name.to_bytes()[..], &secret.0, &host, &lengths, address, host_name.as_bytes()].concat()
    }

    /// The reverse of [`encode`](Self::encode). Bytes after the card are ignored.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&name, rest) = bytes.split_first_chunk()?;
        let (&secret, rest) = rest.split_first_chunk()?;
        let (&host, rest) = rest.split_first_chunk()?;
        let (&[address_len, name_len], rest) = rest.split_first_chunk()?;
        let (address, rest) = rest.split_at_checked(address_len.into())?;
        let (name, address) = (ProcessName::from_bytes(name), address.to_vec());
        Some(Self {
            contact: Contact { name, secret: Secret(secret), address },
            host: HostId(u32::from_le_bytes(host)),
            host_name: str::from_utf8(rest.get(..name_len.into())?).ok()?.into(),
        })
    }
}

/// The part of a [`Device`](crate::Device) that dynamic processes need.
pub trait OtherJobs {
    /// Who is behind an endpoint.
    fn name(&self, peer: Endpoint) -> ProcessName;

    /// The endpoint of a process, which is new if it is of another job and was never named before.
    /// `None` if this job has no such rank.
    fn endpoint_of(&self, name: ProcessName) -> Option<Endpoint>;

    /// This process's card, with its job's secret. From the first call on, other jobs can reach it.
    fn card(&self) -> Result<Card>;

    /// Accepts, or no longer accepts, a further secret from other jobs. Call [`card`](Self::card) first.
    fn admit(&self, secret: Secret, admitted: bool);

    /// Makes a process reachable, and forgets that it was lost. Call [`card`](Self::card) first.
    /// Only a `lasting` card, one with its job's secret, replaces that of a connected process.
    fn learn(&self, card: Card, lasting: bool) -> Option<Endpoint>;

    /// Says whether the loss of a process of another job ends this one. At first it does not.
    /// Disconnecting also frees the connection.
    fn set_connected(&self, peer: Endpoint, connected: bool);

    /// Why a process of another job was lost, if it was.
    fn loss(&self, peer: Endpoint) -> Option<String>;
}
