//! Every collective gives the standard's result, and every reduction follows the one tree.

use mpi_coll::{Kind, Team};
use proptest::prelude::*;

use crate::check::{check, shuffled};
use crate::job::{APART, ONE_HOST, Placement, simulation};
use crate::oracle::{Case, Operation};

fn case(kind: Kind, count: usize, variant: usize) -> Case {
    let (in_place, sparse) = (variant % 2 == 1, variant % 5 >= 3);
    Case { kind, count, root: variant * 7, in_place, sparse, operation: Operation::Mix }
}

#[test]
fn every_collective_on_every_size_up_to_70() {
    for size in 1..=70 {
        let cases =
            Kind::ALL.iter().zip(size..).map(|(&kind, variant)| case(kind, 1 + size % 2, variant));
        // All-to-alls with a message for each pair take most of the time, and differ little.
        let cases: Vec<Case> = cases
            .filter(|case| {
                size <= 12 || size == 35 || !matches!(case.kind, Kind::Alltoallv | Kind::Alltoallw)
            })
            .collect();
        let together = (size <= 18 || size % 11 == 0)
            .then_some([ONE_HOST, Placement::Blocks(4), Placement::RoundRobin(3)][size % 3]);
        for placement in together.into_iter().chain([APART]) {
            let mut job = simulation(size, placement, shuffled(size), 0);
            let teams = job.ring();
            check(&job, &teams, None, &cases, size % 2 == 0);
        }
    }
}

#[test]
fn sums_have_the_same_bits_for_any_count_root_call_and_placement() {
    use Placement::{Blocks, RoundRobin};
    let kinds = [Kind::Reduce, Kind::Allreduce, Kind::ReduceScatter, Kind::ReduceScatterBlock];
    for size in [3, 6, 7] {
        let cases = [1, 700, 7500].into_iter().flat_map(|count| kinds.map(|kind| (kind, count)));
        let cases = cases.zip(0..).map(|((kind, count), root)| {
            let count =
                if matches!(kind, Kind::Reduce | Kind::Allreduce) { count } else { count / 6 + 1 };
            Case {
                kind,
                count,
                root,
                in_place: false,
                sparse: false,
                operation: Operation::FloatSum,
            }
        });
        let cases: Vec<Case> = cases.collect();
        for placement in [ONE_HOST, APART, Blocks(2), Blocks(3), Blocks(4), RoundRobin(2)] {
            let mut job = simulation(size, placement, shuffled(size), 0);
            let teams = job.world();
            check(&job, &teams, None, &cases, false);
        }
    }
}

#[test]
fn long_messages_take_the_long_algorithms() {
    use Kind::*;
    for (seed, (size, placement)) in [
        (2, ONE_HOST),
        (3, ONE_HOST),
        (5, APART),
        (8, APART),
        (11, APART),
        (8, Placement::Blocks(4)),
    ]
    .into_iter()
    .enumerate()
    {
        let long = if size < 4 { 40_003 } else { 4203 };
        let mut cases = [Bcast, Reduce, Allreduce, Scan]
            .map(|kind| case(kind, long, seed + kind as usize))
            .to_vec();
        cases.extend(
            [Gather, Scatter, Allgatherv, Alltoall, ReduceScatter]
                .map(|kind| case(kind, long / 4, seed)),
        );
        cases.extend((size == 5).then(|| case(Allgather, 16_400, 0)));
        let mut job = simulation(size, placement, shuffled(seed), 0);
        let teams = job.world();
        check(&job, &teams, None, &cases, false);
    }
}

#[test]
fn middling_and_long_calls_follow_each_other_in_an_area() {
    use Kind::*;
    let kinds = [Allreduce, Reduce, Reduce, Alltoallv, Allgather, Gatherv, Scatterv, Alltoallw];
    // Odd seeds are crowded.
    for (size, seed) in [(2, 0), (2, 1), (3, 1), (4, 0), (6, 5), (7, 1)] {
        let cases = [200, 900, 9001].into_iter().flat_map(|count| kinds.map(|kind| (kind, count)));
        let mut cases: Vec<Case> = cases
            .zip(size..)
            .map(|((kind, count), variant)| case(kind, count, variant / 3))
            .collect();
        cases.extend((size < 4).then(|| case(Allreduce, 110_000, seed)));
        let mut job = simulation(size, ONE_HOST, shuffled(seed), 0);
        let teams = job.world();
        check(&job, &teams, None, &cases, size % 2 == 0);
    }
}

#[test]
fn a_host_with_more_ranks_than_an_area_holds_has_several() {
    let mut job = simulation(130, ONE_HOST, shuffled(2), 0);
    let teams = job.world();
    check(
        &job,
        &teams,
        None,
        &[Kind::Barrier, Kind::Bcast, Kind::Allreduce].map(|kind| case(kind, 2, 1)),
        false,
    );
}

#[test]
fn persistent_collectives_start_in_any_order() {
    let mut job = simulation(4, ONE_HOST, shuffled(0), 2);
    let teams = job.world();
    let prepare = |rank: usize| {
        [Kind::Allreduce, Kind::Alltoall].map(|kind| {
            let (call, buffers) = case(kind, 3, 0).prepare(rank, 0..4, 0..4);
            (teams[rank].prepare(call).unwrap(), buffers)
        })
    };
    let ranks: Vec<_> = (0..4).map(prepare).collect();
    for round in 0..6 {
        for (rank, which) in
            (0..4).flat_map(|rank| [0, 1].map(|turn| (rank, (rank + round + turn) % 2)))
        {
            // SAFETY: the buffers outlive the job's run, which finishes each start.
            let mut schedule = unsafe { ranks[rank][which].0.start() }.ok();
            teams[rank].spawn(move |result| result.map(|()| schedule.take()).unwrap());
        }
        assert!(job.run());
        assert!(ranks.iter().flatten().all(|(_, buffers)| buffers.are_right()));
    }
}

fn any_case() -> impl Strategy<Value = Case> {
    let operation =
        prop::sample::select(&[Operation::Mix, Operation::FloatSum, Operation::IntegerSum][..]);
    let count = prop_oneof![4 => 0..4usize, 1 => 0..300usize];
    (prop::sample::select(Kind::ALL), count, 0..100usize, any::<(bool, bool)>(), operation)
        .prop_map(|(kind, count, root, (in_place, sparse), operation)| Case {
            kind,
            count,
            root,
            in_place,
            sparse,
            operation,
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::with_cases(32)
    })]

    #[test]
    fn any_sequence_within_one_group(
        size in 1..12usize,
        placement in prop_oneof![Just(ONE_HOST), (1..6u32).prop_map(Placement::Blocks), (2..4u32).prop_map(Placement::RoundRobin)],
        (seed, warm_up, overlapped) in (0..1000usize, 0..6u32, any::<bool>()),
        cases in prop::collection::vec(any_case(), 1..30),
    ) {
        let mut job = simulation(size, placement, shuffled(seed), warm_up);
        let teams = job.ring();
        check(&job, &teams, None, &cases, overlapped);
    }

    #[test]
    fn any_sequence_between_two_groups(
        (left, right, seed, overlapped) in (1..7usize, 1..7usize, 0..1000usize, any::<bool>()),
        mut cases in prop::collection::vec(any_case(), 1..12),
    ) {
        cases.retain(|case| !case.kind.is_neighbourly() && !matches!(case.kind, Kind::Scan | Kind::Exscan));
        let mut job = simulation(left + right, Placement::Blocks(3), shuffled(seed), 0);
        let teams = job.two_groups(left);
        check(&job, &teams, Some(left), &cases, overlapped);
    }
}
