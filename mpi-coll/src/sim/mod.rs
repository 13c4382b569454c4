//! A deterministic [`Device`] that runs any number of ranks on one thread, in modelled time.

mod device;
mod network;

use std::sync::{Arc, Mutex};

use mpi_adi::{ContextId, Device, Endpoint, HostId, Rank, Result, Settings, Step};

pub use device::SimDevice;
pub use network::Model;

use crate::{Ledger, Neighbours, Progress, Schedule, Team, TeamState};
use network::Network;

/// A job whose ranks run as tasks. The same model and calls always give the same run.
pub struct Simulation {
    ranks: Vec<(SimDevice, Arc<Ledger>)>,
    contexts: u64,
}

impl Simulation {
    /// A job with a rank on each of `hosts`, of which there must be at least one.
    pub fn new(hosts: Vec<HostId>, model: Model, settings: &Settings) -> Result<Self> {
        let (size, hosts) = (hosts.len() as u32, Arc::<[HostId]>::from(hosts));
        let network = Arc::new(Mutex::new(Network::new(hosts.clone(), model)));
        let rank = |rank| {
            let device =
                SimDevice { me: Endpoint(rank), hosts: hosts.clone(), network: network.clone() };
            Ledger::new(&device, settings).map(|ledger| (device, ledger))
        };
        Ok(Self { ranks: (0..size).map(rank).collect::<Result<_>>()?, contexts: 0 })
    }

    /// Each rank's view of a new team of all ranks.
    pub fn world(&mut self) -> Vec<SimTeam> {
        self.teams(&[self.endpoints(0..self.ranks.len())], |_| Vec::new())
    }

    /// The same for a ring, in which each rank has the one before it and the one after it.
    pub fn ring(&mut self) -> Vec<SimTeam> {
        let size = self.ranks.len() as u32;
        let around = |rank: u32| [size - 1, 1].map(|step| Some(Rank((rank + step) % size))).into();
        self.teams(&[self.endpoints(0..self.ranks.len())], around)
    }

    /// The same for two groups: the ranks below `split`, and the others.
    pub fn two_groups(&mut self, split: usize) -> Vec<SimTeam> {
        self.teams(&[self.endpoints(0..split), self.endpoints(split..self.ranks.len())], |_| {
            Vec::new()
        })
    }

    fn endpoints(&self, ranks: std::ops::Range<usize>) -> Arc<[Endpoint]> {
        ranks.map(|rank| Endpoint(rank as u32)).collect()
    }

    fn teams(
        &mut self,
        groups: &[Arc<[Endpoint]>],
        neighbours: impl Fn(u32) -> Vec<Option<Rank>>,
    ) -> Vec<SimTeam> {
        self.contexts += 1;
        let mut teams = Vec::new();
        for (side, group) in groups.iter().enumerate() {
            for (rank, endpoint) in (0..).zip(group.iter()) {
                let (device, ledger) = self.ranks[endpoint.index()].clone();
                teams.push(SimTeam(Arc::new(Member {
                    device,
                    ledger,
                    state: TeamState::default(),
                    context: ContextId::new(self.contexts, 0),
                    rank: Rank(rank),
                    local: group.clone(),
                    remote: groups.get(side ^ 1).cloned(),
                    neighbours: neighbours(rank),
                })));
            }
        }
        teams
    }

    /// Runs until nothing more can happen, and says whether every task is done.
    pub fn run(&self) -> bool {
        let device = &self.ranks[0].0;
        while device.progress(ContextId::default()) {}
        device.network().is_finished()
    }

    /// Gives every rank a turn, as the passing of real time would.
    pub fn wake_all(&self) {
        self.ranks.iter().for_each(|(device, _)| device.wake(device.me));
    }

    /// Lets every rank's clock catch up with the latest, and returns that time in nanoseconds.
    pub fn synchronise(&self) -> u64 {
        self.ranks[0].0.network().synchronise()
    }
}

/// Tasks and handlers keep devices alive, so they are dropped here.
impl Drop for Simulation {
    fn drop(&mut self) {
        self.ranks.iter().for_each(|(device, _)| device.close());
    }
}

/// One simulated rank's view of a team.
#[derive(Clone)]
pub struct SimTeam(Arc<Member>);

struct Member {
    device: SimDevice,
    ledger: Arc<Ledger>,
    state: TeamState,
    context: ContextId,
    rank: Rank,
    local: Arc<[Endpoint]>,
    remote: Option<Arc<[Endpoint]>>,
    neighbours: Vec<Option<Rank>>,
}

impl SimTeam {
    /// Gives this rank a program. `next` starts its next collective, if there is one, and is told
    /// how the last ended; it is first told `Ok`.
    pub fn spawn(&self, mut next: impl FnMut(Result<()>) -> Option<Schedule> + Send + 'static) {
        let mut current: Option<Schedule> = None;
        self.0.device.spawn(Box::new(move |_| {
            match current.as_mut().map_or(Progress::Done(Ok(())), Schedule::turn) {
                Progress::Idle => return Step::Idle,
                Progress::Advanced => return Step::Advanced,
                Progress::Done(result) => current = next(result),
            }
            if current.is_some() { Step::Advanced } else { Step::Done }
        }));
    }
}

impl Team for SimTeam {
    type Device = SimDevice;

    fn device(&self) -> &SimDevice {
        &self.0.device
    }

    fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }

    fn state(&self) -> &TeamState {
        &self.0.state
    }

    fn collective_context(&self) -> ContextId {
        self.0.context
    }

    fn local_rank(&self) -> Rank {
        self.0.rank
    }

    fn local_size(&self) -> u32 {
        self.0.local.len() as u32
    }

    fn local_endpoint(&self, rank: Rank) -> Endpoint {
        self.0.local[rank.index()]
    }

    fn remote_group_size(&self) -> Option<u32> {
        self.0.remote.as_ref().map(|group| group.len() as u32)
    }

    fn remote_endpoint(&self, rank: Rank) -> Endpoint {
        self.0.remote.as_ref().unwrap_or(&self.0.local)[rank.index()]
    }

    fn neighbours(&self) -> Neighbours<'_> {
        Neighbours { sources: &self.0.neighbours, destinations: &self.0.neighbours, grid: true }
    }
}
