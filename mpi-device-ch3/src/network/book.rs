//! What a rank knows of the processes that it reaches by network.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use mpi_adi::{
    Bootstrap, Card, Contact, Directory, Endpoint, HostId, ProcessName, Result, Secret, error,
};
use mpi_handles::locked;

use super::address;
use super::watcher::Doorbell;

pub struct Book {
    bootstrap: Arc<dyn Bootstrap>,
    job: u64,
    size: u32,
    pages: Mutex<Pages>,
}

#[derive(Default)]
struct Pages {
    entries: BTreeMap<Endpoint, Entry>,
    /// The processes of other jobs, in the order of their endpoints.
    foreigners: Vec<ProcessName>,
    endpoints: BTreeMap<ProcessName, Endpoint>,
    /// Our numbers for other jobs' hosts. They count down, as this job's count up.
    hosts: BTreeMap<(u64, HostId), HostId>,
    /// The losses that end the job, unless those peers are disconnected meanwhile.
    fatal: Vec<Endpoint>,
    watcher: Option<Doorbell>,
}

#[derive(Default)]
struct Entry {
    card: Option<Card>,
    loss: Option<String>,
    /// Of another job, and yet its loss ends this one.
    connected: bool,
}

fn key(rank: u32) -> String {
    format!("ferry-card-{rank}")
}

fn host_name() -> String {
    let mut name = [0u8; 65];
    // SAFETY: the pointer and the length describe `name`, whose last byte stays zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

impl Pages {
    fn end_job(&mut self, peer: Endpoint) {
        self.fatal.push(peer);
        self.watcher.iter().for_each(Doorbell::ring);
    }
}

impl Book {
    pub fn new(bootstrap: Arc<dyn Bootstrap>) -> Self {
        Self { job: bootstrap.job(), size: bootstrap.size(), bootstrap, pages: Mutex::default() }
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        locked(&self.pages)
    }

    pub fn report_to(&self, watcher: Doorbell) {
        self.pages().watcher = Some(watcher);
    }

    pub fn is_foreign(&self, peer: Endpoint) -> bool {
        peer.0 >= self.size
    }

    pub fn name(&self, peer: Endpoint) -> ProcessName {
        match peer.0.checked_sub(self.size) {
            None => ProcessName { job: self.job, rank: peer.0 },
            Some(index) => self.pages().foreigners[index as usize],
        }
    }

    pub fn own_card(&self, secret: Secret, address: Vec<u8>, host: HostId) -> Card {
        let name = self.name(Endpoint(self.bootstrap.rank()));
        Card { contact: Contact { name, secret, address }, host, host_name: host_name() }
    }

    pub fn publish(&self, card: &Card) -> Result<()> {
        self.bootstrap.put(&key(self.bootstrap.rank()), &card.encode())?;
        self.bootstrap.barrier()
    }

    /// Has each card fetched anew.
    pub fn forget_cards(&self) {
        self.pages().entries.values_mut().for_each(|entry| entry.card = None);
    }

    /// A peer's card, which is fetched the first time.
    pub fn card(&self, peer: Endpoint) -> Result<Card> {
        if let Some(card) = self.pages().entries.get(&peer).and_then(|entry| entry.card.clone()) {
            return Ok(card);
        } else if self.is_foreign(peer) {
            return Err(error!(Other, "its address is not known"));
        }
        let card = Card::decode(&self.bootstrap.get(peer.0, &key(peer.0))?)
            .ok_or_else(|| error!(Other, "it runs another version of Ferry"))?;
        self.pages().entries.entry(peer).or_default().card = Some(card.clone());
        Ok(card)
    }

    /// Notes the card of a process of another job.
    pub fn learn(&self, peer: Endpoint, card: Card, lasting: bool) {
        let mut pages = self.pages();
        let entry = pages.entries.entry(peer).or_default();
        entry.loss.take_if(|_| !entry.connected);
        if lasting || !entry.connected {
            entry.card = Some(card);
        }
    }

    /// The host of a process of another job: never one of this job's.
    #[cold]
    pub fn foreign_host(&self, peer: Endpoint) -> HostId {
        let job = self.name(peer).job;
        let mut pages = self.pages();
        let card = pages.entries.get(&peer).and_then(|entry| entry.card.as_ref());
        let theirs = card.map_or(HostId(u32::MAX), |card| card.host);
        let next = HostId(u32::MAX - 1 - pages.hosts.len() as u32);
        *pages.hosts.entry((job, theirs)).or_insert(next)
    }

    pub fn set_connected(&self, peer: Endpoint, connected: bool) {
        let mut pages = self.pages();
        let entry = pages.entries.entry(peer).or_default();
        entry.connected = connected;
        if connected && entry.loss.is_some() {
            pages.end_job(peer);
        } else {
            pages.fatal.retain(|&lost| lost != peer);
        }
    }

    pub fn loss(&self, peer: Endpoint) -> Option<String> {
        self.pages().entries.get(&peer)?.loss.clone()
    }

    /// What to tell the user, once a loss has ended the job.
    pub fn fatal_loss(&self) -> Option<String> {
        let peer = *self.pages().fatal.first()?;
        let (ProcessName { rank, .. }, cause) = (self.name(peer), self.loss(peer)?);
        let job = if self.is_foreign(peer) { " of a connected job" } else { "" };
        let card = self.pages().entries.get(&peer)?.card.clone();
        let host = card.map(|card| format!(" on host {}", card.host_name)).unwrap_or_default();
        Some(format!("lost rank {rank}{job}{host}: {cause}"))
    }
}

/// With the addresses for TCP.
impl Directory for Book {
    fn contact(&self, peer: Endpoint) -> Result<Contact> {
        let contact = self.card(peer)?.contact;
        match address::split(&contact.address).tcp {
            [] => Err(error!(Other, "its FERRY_TRANSPORTS leaves out tcp")),
            tcp => Ok(Contact { address: tcp.into(), ..contact }),
        }
    }

    fn endpoint(&self, name: ProcessName) -> Option<Endpoint> {
        if name.job == self.job {
            return (name.rank < self.size).then_some(Endpoint(name.rank));
        }
        let Pages { endpoints, foreigners, .. } = &mut *self.pages();
        Some(*endpoints.entry(name).or_insert_with(|| {
            foreigners.push(name);
            Endpoint(self.size + foreigners.len() as u32 - 1)
        }))
    }

    fn lost(&self, peer: Endpoint, cause: &str) {
        let mut pages = self.pages();
        let entry = pages.entries.entry(peer).or_default();
        entry.loss = Some(cause.into());
        if entry.connected || !self.is_foreign(peer) {
            pages.end_job(peer);
        }
    }
}
