//! Ranks that disagree get an error that names both sides, and never hang.

use mpi_adi::{Error, ErrorClass};
use mpi_coll::sim::Model;
use mpi_coll::{Kind, Team};

use crate::job::{self, APART, ONE_HOST, Placement, patient_simulation};
use crate::oracle::{Case, Operation};

fn case(kind: Kind, count: usize, root: usize) -> Case {
    Case { kind, count, root, in_place: false, sparse: false, operation: Operation::IntegerSum }
}

/// The errors when rank `odd` calls `other` and the rest `usual`, before `after` and the audits.
fn errors(
    size: usize,
    placement: Placement,
    odd: usize,
    [usual, other]: [Case; 2],
    after: &[Case],
) -> Vec<Error> {
    let mut job = patient_simulation(size, placement, Model::default(), 0, 1);
    let teams = job.world();
    let prepare = |rank| {
        let cases = [case(Kind::Barrier, 0, 0), if rank == odd { other } else { usual }];
        cases.iter().chain(after).map(|case| case.prepare(rank, 0..size, 0..size)).unzip()
    };
    let (calls, _buffers): (Vec<Vec<_>>, Vec<Vec<_>>) = (0..size).map(prepare).unzip();
    let results = job::run(&job, &teams, calls, false).into_iter().flatten();
    let audits = teams.iter().map(|team| team.audit().and(team.ledger().audit(team.device())));
    results.chain(audits).filter_map(Result::err).collect()
}

fn name(kind: Kind) -> String {
    format!("MPI_I{}", kind.name().to_lowercase())
}

#[test]
fn different_calls_are_both_named() {
    use Kind::*;
    let pairs = [
        (Barrier, Bcast),
        (Allreduce, Bcast),
        (Reduce, Bcast),
        (Gatherv, Allreduce),
        (Scatter, Alltoall),
    ];
    for (size, placement) in
        [(2, ONE_HOST), (2, APART), (5, ONE_HOST), (5, APART), (6, Placement::Blocks(2))]
    {
        for ((usual, other), odd) in
            pairs.into_iter().flat_map(|pair| [(pair, 0), (pair, size - 1)])
        {
            let errors = errors(size, placement, odd, [case(usual, 1, 0), case(other, 1, 0)], &[]);
            let names_both = |error: &Error| {
                [usual, other].iter().all(|&kind| error.cause().contains(&name(kind)))
            };
            let context =
                format!("{usual:?} and {other:?} on {odd} of {size}, {placement:?}: {errors:?}");
            assert!(!errors.is_empty() && errors.iter().all(names_both), "{context}");
            assert!(errors.iter().all(|error| error.class() == ErrorClass::NotSame), "{context}");
        }
    }
}

#[test]
fn different_sizes_are_both_named() {
    for placement in [ONE_HOST, APART] {
        for (kind, count) in
            [(Kind::Bcast, 2), (Kind::Allreduce, 2), (Kind::Allreduce, 9000), (Kind::Alltoall, 0)]
        {
            let errors = errors(4, placement, 3, [case(kind, count, 0), case(kind, 1, 0)], &[]);
            let named = |error: &Error| {
                error.cause().starts_with("mismatched sizes")
                    && error.cause().contains("for 8 bytes")
            };
            assert!(
                !errors.is_empty() && errors.iter().all(named),
                "{kind:?} {placement:?}: {errors:?}"
            );
        }
    }
}

#[test]
fn a_block_of_the_wrong_size_is_an_error_on_its_receiver_alone() {
    for placement in [APART, ONE_HOST] {
        for (expected, sent) in [(1, 2), (2, 1), (1, 900), (900, 1), (900, 901)] {
            let calls = [expected, sent].map(|count| case(Kind::Gatherv, count, 0));
            let errors = errors(3, placement, 1, calls, &[case(Kind::Gatherv, 900, 0)]);
            let class = if sent > expected { ErrorClass::Truncate } else { ErrorClass::NotSame };
            let (sent, expected) = (8 * sent, 8 * expected);
            let cause = format!(
                "mismatched sizes: rank 1 sent {sent} bytes where rank 0 expected {expected}"
            );
            assert_eq!(errors, [Error::new(class, cause)]);
        }
    }
}

#[test]
fn a_receiver_of_no_bytes_sees_that_it_was_sent_some() {
    let mut job = patient_simulation(2, ONE_HOST, Model::default(), 0, 1);
    let teams = job.world();
    for count in [[0, 0], [4, 0]] {
        let prepare = |rank: usize| case(Kind::Bcast, count[rank], 0).prepare(rank, 0..2, 0..2);
        let (calls, _buffers): (Vec<_>, Vec<_>) =
            (0..2).map(prepare).map(|(call, buffers)| (vec![call], buffers)).unzip();
        let class = job::run(&job, &teams, calls, false)[1][0].as_ref().err().map(Error::class);
        assert_eq!(class, (count[0] > 0).then_some(ErrorClass::Truncate));
    }
}

#[test]
fn two_roots_that_only_send_are_reported_later() {
    for placement in [ONE_HOST, APART] {
        for after in [&[][..], &[case(Kind::Barrier, 0, 0)]] {
            let errors =
                errors(2, placement, 1, [case(Kind::Bcast, 1, 0), case(Kind::Bcast, 1, 1)], after);
            let named = |error: &Error| {
                ["with root 0", "with root 1"].iter().all(|root| error.cause().contains(root))
            };
            assert!(errors.len() == 2 && errors.iter().all(named), "{placement:?}: {errors:?}");
        }
    }
}
