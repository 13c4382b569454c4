//! Runs lists of collectives on simulated ranks.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mpi_adi::{HostId, Result, Settings};
use mpi_coll::sim::{Model, SimTeam, Simulation};
use mpi_coll::{Collective, Team};

/// How ranks are dealt to hosts.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// This many consecutive ranks on each.
    Blocks(u32),
    /// In turn to this many.
    RoundRobin(u32),
}

pub const ONE_HOST: Placement = Placement::RoundRobin(1);
pub const APART: Placement = Placement::Blocks(1);

/// A job that plans after `warm_up` calls and never looks at real time.
pub fn simulation(size: usize, placement: Placement, model: Model, warm_up: u32) -> Simulation {
    patient_simulation(size, placement, model, warm_up, 0)
}

pub fn patient_simulation(
    size: usize,
    placement: Placement,
    model: Model,
    warm_up: u32,
    patience_ms: u32,
) -> Simulation {
    let host = |rank| match placement {
        Placement::Blocks(each) => HostId(rank / each),
        Placement::RoundRobin(hosts) => HostId(rank % hosts),
    };
    let settings = Settings::default()
        .with("FERRY_COLLECTIVE_WARM_UP", &warm_up.to_string())
        .with("FERRY_COLLECTIVE_PATIENCE", &patience_ms.to_string());
    Simulation::new((0..size as u32).map(host).collect(), model, &settings).unwrap()
}

/// Runs each rank's calls, whose buffers must outlive this, and returns how each ended.
/// They all start at once if `overlapped`, and else each when the one before it is done.
pub fn run(
    job: &Simulation,
    teams: &[SimTeam],
    calls: Vec<Vec<Collective>>,
    overlapped: bool,
) -> Vec<Vec<Result<()>>> {
    let results = Arc::new(Mutex::new(vec![Vec::new(); teams.len()]));
    let program = |rank: usize, calls: Vec<Collective>| {
        let (team, results, mut calls, mut started) =
            (teams[rank].clone(), results.clone(), calls.into_iter(), false);
        teams[rank].spawn(move |last| {
            if std::mem::replace(&mut started, true) {
                results.lock().unwrap()[rank].push(last);
            }
            // SAFETY: the buffers outlive the run.
            calls.next().map(|call| unsafe { team.start(call) }.unwrap())
        });
    };
    for (rank, calls) in calls.into_iter().enumerate() {
        if overlapped {
            calls.into_iter().for_each(|call| program(rank, vec![call]));
        } else {
            program(rank, calls);
        }
    }
    // Only a probe, which waits for real time, can end a mismatch that has no message.
    let finished = (0..500).any(|_| {
        job.run() || {
            std::thread::sleep(Duration::from_millis(2));
            job.wake_all();
            false
        }
    });
    assert!(finished, "the job hangs");
    std::mem::take(&mut results.lock().unwrap())
}
