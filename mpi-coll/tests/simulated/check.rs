//! Compares a simulated job's results with the oracle's.

use std::ops::Range;

use mpi_coll::Team;
use mpi_coll::sim::{Model, SimTeam, Simulation};

use crate::job;
use crate::oracle::Case;

/// Runs `cases` on one group, or on the two that `split` makes.
pub fn check(
    job: &Simulation,
    teams: &[SimTeam],
    split: Option<usize>,
    cases: &[Case],
    overlapped: bool,
) {
    let groups = |rank: usize| -> [Range<usize>; 2] {
        match split {
            None => [0..teams.len(), 0..teams.len()],
            Some(split) if rank < split => [0..split, split..teams.len()],
            Some(split) => [split..teams.len(), 0..split],
        }
    };
    let prepare = |rank| {
        let [ours, theirs] = groups(rank);
        cases.iter().map(|case| case.prepare(rank, ours.clone(), theirs.clone())).unzip()
    };
    let (calls, buffers): (Vec<Vec<_>>, Vec<Vec<_>>) = (0..teams.len()).map(prepare).unzip();
    let results = job::run(job, teams, calls, overlapped);
    for (rank, team) in teams.iter().enumerate() {
        assert_eq!(results[rank], vec![Ok(()); cases.len()], "rank {rank} of {}", teams.len());
        for (case, buffers) in cases.iter().zip(&buffers[rank]) {
            assert!(buffers.are_right(), "rank {rank} of {}: {case:?}", teams.len());
        }
        assert_eq!(team.audit().and(team.ledger().audit(team.device())), Ok(()));
    }
}

/// A model whose arrivals, protocols and crowding vary with `seed`.
pub fn shuffled(seed: usize) -> Model {
    let rendezvous = [0, 64, 8192][seed % 3];
    Model {
        jitter: 5000,
        seed: seed as u64,
        rendezvous,
        crowded: seed % 4 == 1,
        ..Model::default()
    }
}
