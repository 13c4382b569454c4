//! A fabric that does the worst that verbs allows, and checks the rules that verbs sets.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard};

use mpi_adi::Span;
use mpi_handles::locked;
use mpi_netmod_ib::fabric::*;

/// Not a divisor of the size of a chunk.
const LONGEST: usize = 300_000;

#[derive(Default)]
pub struct World {
    pub seed: u64,
    pub inline: usize,
    /// Whether registering the program's memory fails now and then.
    pub stingy: bool,
    pub posted: Vec<Verb>,
    pub registrations: usize,
    hosts: Vec<Host>,
    pairs: BTreeMap<u32, Queue>,
    regions: BTreeMap<u32, (Span, Rights)>,
    numbers: u32,
}

struct Host {
    needs: Needs,
    receives: VecDeque<(u64, Span)>,
    completions: VecDeque<Completion>,
    /// Whether an event is wanted for every completion, if one is wanted at all.
    request: Option<bool>,
    event: bool,
}

#[derive(Default)]
struct Queue {
    host: usize,
    peer: Option<u32>,
    /// Each request with its bytes if they went inline, and the one byte that it has yet to place.
    work: VecDeque<(Work, Vec<u8>, Option<usize>)>,
    /// The places that no signaled completion has freed.
    used: usize,
    unsignaled: usize,
    failed: bool,
}

#[derive(Clone)]
pub struct Network(pub Arc<Mutex<World>>);

impl Network {
    pub fn world(&self) -> MutexGuard<'_, World> {
        locked(&self.0)
    }

    pub fn open(&self, needs: Needs) -> Box<dyn Fabric> {
        let hosts = &mut self.world().hosts;
        let (receives, completions) = Default::default();
        hosts.push(Host { needs, receives, completions, request: None, event: false });
        Box::new(Adapter { network: self.clone(), host: hosts.len() - 1 })
    }
}

fn bytes<'a>(memory: Span) -> &'a mut [u8] {
    let start = std::ptr::with_exposed_provenance_mut(memory.address);
    // SAFETY: the netmod has promised that the memory is there, and one thread runs everything.
    unsafe { std::slice::from_raw_parts_mut(start, memory.len) }
}

impl World {
    pub fn below(&mut self, bound: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.seed >> 33) as usize % bound
    }

    /// How many regions peers may write and not read: rings and landings.
    pub fn sinks(&self) -> usize {
        self.regions.values().filter(|region| region.1 == Rights::Sink).count()
    }

    fn checked(&self, memory: Span, key: u32, needed: Rights) -> Span {
        if memory.len > 0 {
            let (region, rights) = self.regions[&key];
            assert!(rights >= needed && region.address <= memory.address);
            assert!(memory.address + memory.len <= region.address + region.len);
        }
        memory
    }

    pub fn has_event(&self, host: u32) -> bool {
        self.hosts[host as usize].event
    }

    fn complete(&mut self, pair: u32, id: u64, outcome: Outcome, solicited: bool) {
        let host = &mut self.hosts[self.pairs[&pair].host];
        host.event |= host.request.take_if(|every| *every || solicited).is_some();
        host.completions.push_back(Completion::Request { pair, id, outcome });
        let requests = host.completions.iter().filter(|it| !matches!(it, Completion::Datagram(_)));
        assert!(requests.count() <= host.needs.completions, "the completion queue overflows");
    }

    pub fn step(&mut self) {
        let busy = self.pairs.iter().filter(|(_, queue)| !queue.work.is_empty());
        let busy: Vec<_> = busy.map(|(&number, _)| number).collect();
        if !busy.is_empty() {
            let number = busy[self.below(busy.len())];
            self.execute(number);
        }
    }

    fn execute(&mut self, number: u32) {
        let queue = &self.pairs[&number];
        let (work, inline, late) = queue.work[0].clone();
        let peer = queue.peer.expect("work is posted to connected pairs only");
        let Some(target) = self.pairs.get(&peer).filter(|_| !queue.failed) else {
            let queue = self.pairs.get_mut(&number).unwrap();
            (queue.failed, _) = (true, queue.work.pop_front());
            return self.complete(
                number,
                work.id,
                Outcome::Failed("retries exceeded".into()),
                true,
            );
        };
        assert_eq!(target.peer, Some(number), "the peer's pair is not ready");
        let (host, len) = (target.host, work.local.len);
        let needed = if let Verb::Read(_) = work.verb { Rights::Local } else { Rights::Source };
        let local =
            work.key.map_or(&inline[..], |key| bytes(self.checked(work.local, key, needed)));
        let remote = |at: Remote, needed| {
            bytes(self.checked(Span { address: at.address as usize, len }, at.key, needed))
        };
        let needs_receive = !matches!(work.verb, Verb::Write(_) | Verb::Read(_));
        if needs_receive && self.hosts[host].receives.is_empty() {
            return;
        }
        match work.verb {
            Verb::Write(_) if len == 0 => {}
            Verb::Write(to) if let Some(at) = late => remote(to, Rights::Sink)[at] = local[at],
            Verb::Write(to) if len < 1000 => {
                let target = remote(to, Rights::Sink);
                let late = self.below(len);
                (0..len).filter(|at| *at != late).for_each(|at| target[at] = local[at]);
                self.pairs.get_mut(&number).unwrap().work[0].2 = Some(late);
                return;
            }
            Verb::Write(to) | Verb::Announce(to, _) => {
                remote(to, Rights::Sink).copy_from_slice(local);
            }
            Verb::Read(from) => bytes(work.local).copy_from_slice(remote(from, Rights::Window)),
            Verb::Send | Verb::Solicit => {
                bytes(self.hosts[host].receives[0].1)[..len].copy_from_slice(local);
            }
        }
        if let Some((id, _)) = self.hosts[host].receives.pop_front_if(|_| needs_receive) {
            let outcome = match work.verb {
                Verb::Announce(_, note) => Outcome::Announced(note),
                _ => Outcome::Received(len),
            };
            self.complete(peer, id, outcome, work.verb == Verb::Solicit);
        }
        let queue = self.pairs.get_mut(&number).unwrap();
        queue.work.pop_front();
        queue.unsignaled += 1;
        if work.signaled {
            queue.used -= std::mem::take(&mut queue.unsignaled);
            self.complete(number, work.id, Outcome::Done, false);
        }
    }
}

struct Adapter {
    network: Network,
    host: usize,
}

impl Drop for Adapter {
    fn drop(&mut self) {
        self.network.world().pairs.retain(|_, queue| queue.host != self.host);
    }
}

struct Registration(Network, u32);

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.world().regions.remove(&self.1);
    }
}

impl Fabric for Adapter {
    fn facts(&self) -> Facts {
        let (world, port) =
            (self.network.world(), Port { pair: self.host as u32, ..Port::default() });
        Facts {
            port,
            inline: world.inline,
            longest: LONGEST,
            granted: world.hosts[self.host].needs,
        }
    }

    unsafe fn register(&mut self, memory: Span, rights: Rights) -> io::Result<Region> {
        let world = &mut *self.network.world();
        if world.stingy && rights != Rights::Local && world.below(3) == 0 {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        world.numbers += 1;
        world.registrations += usize::from(rights != Rights::Local);
        let key = world.numbers;
        world.regions.insert(key, (memory, rights));
        Ok(Region {
            local: key,
            remote: key,
            guard: Box::new(Registration(self.network.clone(), key)),
        })
    }

    fn create_pair(&mut self) -> io::Result<Pair> {
        let world = &mut *self.network.world();
        world.numbers += 1;
        world.pairs.insert(world.numbers, Queue { host: self.host, ..Queue::default() });
        Ok(Pair { number: world.numbers, slot: 0 })
    }

    fn connect(&mut self, pair: &Pair, _: &Port, number: u32, _: [u32; 2]) -> io::Result<()> {
        let earlier =
            self.network.world().pairs.get_mut(&pair.number).unwrap().peer.replace(number);
        assert_eq!(earlier, None);
        Ok(())
    }

    fn destroy_pair(&mut self, pair: Pair) {
        self.network.world().pairs.remove(&pair.number);
    }

    unsafe fn post(&mut self, pair: &Pair, work: Work) -> io::Result<()> {
        let world = &mut *self.network.world();
        assert!(work.local.len <= work.key.map_or(world.inline, |_| LONGEST));
        let inline = if work.key.is_none() { bytes(work.local).to_vec() } else { Vec::new() };
        let queue = world.pairs.get_mut(&pair.number).unwrap();
        queue.used += 1;
        assert!(queue.used <= DEPTH, "the send queue overflows");
        queue.work.push_back((work, inline, None));
        world.posted.push(work.verb);
        Ok(())
    }

    unsafe fn post_receive(&mut self, id: u64, into: Span, key: u32) -> io::Result<()> {
        let world = &mut *self.network.world();
        let into = world.checked(into, key, Rights::Local);
        let host = &mut world.hosts[self.host];
        host.receives.push_back((id, into));
        assert!(host.receives.len() <= host.needs.receives, "the receive queue overflows");
        Ok(())
    }

    fn send_datagram(&mut self, to: &Port, bytes: &[u8]) -> io::Result<()> {
        let world = &mut *self.network.world();
        for _ in 0..[0, 1, 1, 1, 1, 1, 2, 2][world.below(8)] {
            world.hosts[to.pair as usize].completions.push_back(Completion::Datagram(bytes.into()));
        }
        Ok(())
    }

    fn poll(&mut self, completions: &mut Vec<Completion>) -> bool {
        let world = &mut *self.network.world();
        (0..world.below(6)).for_each(|_| world.step());
        completions.extend(world.hosts[self.host].completions.drain(..));
        false
    }

    fn request_event(&mut self, every: bool) -> io::Result<()> {
        let request = &mut self.network.world().hosts[self.host].request;
        *request = (*request).max(Some(every));
        Ok(())
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    fn take_events(&mut self) -> io::Result<()> {
        self.network.world().hosts[self.host].event = false;
        Ok(())
    }
}
