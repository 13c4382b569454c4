//! The modelled time of one collective, and the least that any algorithm could take.

use mpi_adi::{HostId, Settings};
use mpi_coll::sim::{Model, Simulation};
use mpi_coll::{Blocks, Collective, Kind, Operator, Team};
use mpi_dataloop::{Datatype, Predefined};
use mpi_op::Op;

/// The collectives in which a rank's data need not grow with the job, but for a gather's root.
pub const KINDS: [Kind; 6] =
    [Kind::Barrier, Kind::Bcast, Kind::Reduce, Kind::Allreduce, Kind::Scan, Kind::Gather];

/// Nanoseconds from when all ranks start a collective of `count` doubles until the last is done.
pub fn cost(kind: Kind, size: usize, per_host: usize, count: usize) -> u64 {
    let settings = Settings::default()
        .with("FERRY_COLLECTIVE_PATIENCE", "0")
        .with("FERRY_COLLECTIVE_WARM_UP", if per_host > 1 { "0" } else { "1G" });
    let hosts = (0..size).map(|rank| HostId((rank / per_host) as u32)).collect();
    let mut job = Simulation::new(hosts, Model::default(), &settings).unwrap();
    let teams = job.world();
    let double = Datatype::predefined(Predefined::Double);
    let run = |kind: Kind| {
        let mut buffers = Vec::new();
        for (rank, team) in teams.iter().enumerate() {
            let wide = match kind {
                Kind::Gather | Kind::Scatter => rank == 0,
                _ => !KINDS.contains(&kind),
            };
            let [send, receive] = [(); 2].map(|()| {
                let zeros = buffers.push_mut(vec![0f64; if wide { size * count } else { count }]);
                Blocks::even(
                    zeros.as_mut_ptr().cast(),
                    if kind == Kind::Barrier { 0 } else { count },
                    double,
                )
            });
            let operator = Operator::predefined(Op::Sum, double).ok();
            // SAFETY: the buffers outlive the run.
            let mut schedule = unsafe {
                team.start(Collective { operator, ..Collective::new(kind, send, receive) })
            }
            .ok();
            team.spawn(move |result| result.map(|()| schedule.take()).unwrap());
        }
        assert!(job.run());
        job.synchronise()
    };
    let start = if per_host > 1 { run(Kind::Barrier) } else { 0 };
    run(kind) - start
}

/// The bound for one double a rank, each on a host of its own, when a rank has one message in
/// flight at a time: the ranks that know something at most double in each round, and the data
/// must pass through one link. An all-to-all in so few rounds moves half its blocks in each.
pub fn lower_bound(kind: Kind, size: usize) -> u64 {
    let Model { latency, overhead, bandwidth, .. } = Model::default();
    let rounds = u64::from(size.next_power_of_two().ilog2());
    let through_one_link = match kind {
        Kind::Gather | Kind::Scatter | Kind::Allgather | Kind::ReduceScatterBlock => {
            8 * (size as u64 - 1)
        }
        Kind::Alltoall => 8 * (size as u64 / 2) * rounds,
        _ => 0,
    };
    rounds * (latency + 2 * overhead) + through_one_link / bandwidth
}
