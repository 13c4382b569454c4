//! Any sequence of collectives on a simulated job gives the standard's results.
#![no_main]

#[path = "../../mpi-coll/tests/simulated/check.rs"]
mod check;
#[path = "../../mpi-coll/tests/simulated/job.rs"]
mod job;
#[path = "../../mpi-coll/tests/simulated/oracle.rs"]
mod oracle;

use job::{APART, ONE_HOST, Placement, simulation};
use mpi_coll::Kind;
use oracle::{Case, Operation};

fn case(bytes: &[u8; 4]) -> Case {
    let [kind, count, root, flags] = bytes.map(usize::from);
    Case {
        kind: Kind::ALL[kind % Kind::ALL.len()],
        count: if flags < 240 { count % 40 } else { count * 37 },
        root,
        in_place: flags & 1 != 0,
        sparse: flags & 2 != 0,
        operation: [Operation::Mix, Operation::FloatSum, Operation::IntegerSum][flags / 4 % 3],
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[size, hosts, seed, order], cases)) = input.split_first_chunk() else { return };
    let each = u32::from(hosts / 4 % 6 + 2);
    let placements = [ONE_HOST, APART, Placement::Blocks(each), Placement::RoundRobin(each)];
    let (size, placement) = (usize::from(size % 13 + 1), placements[usize::from(hosts % 4)]);
    let mut job = simulation(size, placement, check::shuffled(seed.into()), (order / 2 % 8).into());
    let cases: Vec<Case> = cases.as_chunks().0.iter().take(24).map(case).collect();
    let teams = job.ring();
    check::check(&job, &teams, None, &cases, order % 2 == 1);
});
