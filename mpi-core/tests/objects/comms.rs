//! Communicators, with ranks as threads.

use std::collections::HashSet;
use std::thread;

use mpi_adi::{ContextId, Device, Endpoint, ErrorClass, Rank, Result, Tag};
use mpi_coll::Team;
use mpi_core::{
    Axis, Cartesian, Edge, Group, Info, Layout, Likeness, Link, Resource, Session, Sharing,
    ThreadJob,
};
use mpi_device_ch3::Ch3;

type Comm = mpi_core::Comm<Ch3>;

fn run<T: Send>(
    ranks: usize,
    body: impl Fn(&mpi_core::Process<Ch3>) -> Result<T> + Sync,
) -> Vec<T> {
    ThreadJob::new(ranks).run(Ch3::threads, body).unwrap()
}

/// The world ranks of the peers, as they say themselves.
fn roll_call(comm: &Comm) -> Result<Vec<u32>> {
    let mut names = vec![0; comm.peers().size() as usize];
    comm.allgather(&[comm.device().endpoint().0], &mut names)?;
    assert!(comm.peers().endpoints().eq(names.iter().copied().map(Endpoint)));
    Ok(names)
}

fn assert_agreed_and_distinct(contexts: &[Vec<ContextId>]) {
    assert!(contexts.iter().all(|theirs| *theirs == contexts[0]));
    let numbers: HashSet<u64> = contexts[0].iter().map(|context| context.number()).collect();
    assert_eq!(numbers.len(), contexts[0].len());
}

#[test]
fn contexts_stay_unique_when_threads_duplicate_at_once() {
    let contexts = run(3, |process| {
        let parents = (0..4).map(|_| process.world().dup()).collect::<Result<Vec<_>>>()?;
        let breed = |parent: &Comm| {
            let mut family = vec![parent.clone()];
            for index in 0..300 {
                // Both wide and deep, so that stocks of every size run out.
                let parent = &family[if index % 3 == 0 { 0 } else { index - index % 2 }];
                let child = if index % 5 == 0 {
                    let (child, mut request) = parent.start_dup()?;
                    request.wait(parent.device()).map(|_| child)?
                } else {
                    parent.dup()?
                };
                family.push(child);
            }
            roll_call(&family[300])?;
            Ok(family.iter().map(Comm::context).collect::<Vec<_>>())
        };
        thread::scope(|scope| {
            let threads: Vec<_> =
                parents.iter().map(|parent| scope.spawn(|| breed(parent))).collect();
            let families = threads.into_iter().map(|thread| thread.join().unwrap());
            families.collect::<Result<Vec<_>>>().map(|families| families.concat())
        })
    });
    assert_agreed_and_distinct(&contexts);
}

#[test]
fn nonblocking_duplicates_complete_in_any_order() {
    let contexts = run(7, |process| {
        let started = (0..5).map(|_| process.world().start_dup()).collect::<Result<Vec<_>>>()?;
        let (copies, mut requests): (Vec<_>, Vec<_>) = started.into_iter().unzip();
        let blocking = process.world().dup()?;
        requests.rotate_left(process.world().rank().index() % 5);
        for request in &mut requests {
            request.wait(process.device())?;
        }
        copies
            .iter()
            .chain([&blocking])
            .map(|copy| roll_call(copy).map(|_| copy.context()))
            .collect()
    });
    assert_agreed_and_distinct(&contexts);
}

#[test]
fn a_split_orders_by_key_and_then_by_rank() {
    let colour = |rank: u32| (rank != 4).then_some(rank % 2);
    let key = |rank: u32| -(rank as i32 / 4);
    for size in [1, 2, 11] {
        let parts = run(size, |process| {
            let rank = process.world().rank().0;
            process.world().split(colour(rank), key(rank))?.as_ref().map(roll_call).transpose()
        });
        for (rank, part) in (0..).zip(parts) {
            let mut expected: Vec<u32> =
                (0..size as u32).filter(|&other| colour(other) == colour(rank)).collect();
            expected.sort_by_key(|&other| key(other));
            assert_eq!(part, colour(rank).map(|_| expected));
        }
    }
}

#[test]
fn overlapping_groups_make_communicators_under_one_tag() {
    run(5, |process| {
        let (world, session) = (process.world(), Session::new(process, &Info::new())?);
        for members in [[0, 1, 2], [3, 1, 2], [4, 2, 1], [1, 0, 4]] {
            let group: Group = members.into_iter().map(Endpoint).collect();
            let created = world.create(&group)?;
            assert_eq!(created.is_some(), members.contains(&world.rank().0));
            let Some(created) = created else { continue };
            let tagged = world.create_group(&group, Tag(3))?.unwrap();
            let named = process.comm_from_group(Some(&session), &group, "three")?;
            assert!(named.dup()?.session() == Some(&session) && tagged.session().is_none());
            assert_eq!(tagged.compare(&named), Likeness::Congruent);
            for comm in [created, tagged, named] {
                assert_eq!(roll_call(&comm)?, members);
            }
        }
        Ok(())
    });
}

#[test]
fn intercommunicators_split_duplicate_and_merge() {
    run(7, |process| {
        let (world, rank) = (process.world(), process.world().rank().0);
        let high = rank >= 3;
        let side = world.split(Some(high.into()), 0)?.unwrap();
        let inter =
            side.connect(Rank(1), || Ok((world.clone(), Rank(if high { 1 } else { 4 }), Tag(0))))?;
        let others = if high { vec![0, 1, 2] } else { vec![3, 4, 5, 6] };
        let (started, mut request) = inter.start_dup()?;
        request.wait(process.device())?;
        assert_eq!(
            [roll_call(&started)?, roll_call(&inter.dup()?)?],
            [others.clone(), others.clone()]
        );
        assert_eq!(roll_call(&inter.merge(!high)?)?, [3, 4, 5, 6, 0, 1, 2]);
        assert_eq!(roll_call(&inter.merge(true)?)?.len(), 7);

        // Colour 3 is on one side only.
        let part = inter.split(Some(rank % 4), -(rank as i32))?;
        let alike: Vec<u32> = others.into_iter().filter(|other| other % 4 == rank % 4).collect();
        assert_eq!(part.as_ref().map(roll_call).transpose()?, (rank != 3).then_some(alike));
        Ok(())
    });
}

#[test]
fn a_leader_that_fails_leaves_nobody_waiting() {
    let classes = run(3, |process| {
        let world = process.world();
        Ok(world.connect(Rank(1), || Ok((world.clone(), Rank(9), Tag(0)))).unwrap_err().class())
    });
    assert_eq!(classes, [ErrorClass::Rank; 3]);
}

#[test]
fn a_split_by_host_leaves_out_who_asks_for_nothing() {
    let parts = run(4, |process| {
        let wish = if process.world().rank().0 == 1 {
            Sharing::Nothing
        } else {
            Sharing::Resource(Resource::Machine)
        };
        process.world().split_by(wish, 0)?.map(|(part, _)| roll_call(&part)).transpose()
    });
    assert_eq!(parts, [true, false, true, true].map(|asked| asked.then(|| vec![0, 2, 3])));
}

#[test]
fn a_slice_of_a_grid_keeps_row_major_order() {
    let slices = run(13, |process| {
        let grid = Cartesian::new([2, 3, 2].map(|len| Axis { len, periodic: false }).into())?;
        let comm = process.world().with_grid(grid)?;
        comm.map(|comm| roll_call(&comm.slice(|axis| axis != 1)?)).transpose()
    });
    for (rank, slice) in (0..).zip(slices) {
        let origin = rank % 6 / 2 * 2;
        assert_eq!(slice, (rank < 12).then(|| vec![origin, origin + 1, origin + 6, origin + 7]));
    }
}

#[test]
fn edges_given_anywhere_reach_both_their_ends() {
    const SIZE: u32 = 11;
    let given = |by: u32| {
        let edge = move |index: u32| Edge {
            source: Rank((by * 7 + index) % SIZE),
            destination: Rank(index * index % SIZE),
            weight: by,
        };
        (0..by).map(edge)
    };
    let layouts = run(SIZE as usize, |process| {
        let edges: Vec<Edge> = given(process.world().rank().0).collect();
        Ok(process.world().with_edges(&edges, true)?.topology().unwrap().layout.clone())
    });
    let sorted = |mut links: Vec<Link>| {
        links.sort();
        links
    };
    for (rank, layout) in (0..).map(Rank).zip(layouts) {
        let Layout::Distributed { sources, destinations, .. } = layout else {
            panic!("{layout:?}")
        };
        let ends = |ends: fn(&Edge) -> (Rank, Rank)| {
            let here = (0..SIZE).flat_map(given).filter(|edge| ends(edge).0 == rank);
            sorted(here.map(|edge| Link { rank: ends(&edge).1, weight: edge.weight }).collect())
        };
        assert_eq!(sorted(sources), ends(|edge| (edge.destination, edge.source)));
        assert_eq!(sorted(destinations), ends(|edge| (edge.source, edge.destination)));
    }
}

#[test]
fn threads_of_several_processes_are_ranks() {
    let sum = |comm: &Comm| {
        let mut ranks = [comm.rank().0];
        comm.allreduce(&mut ranks, mpi_op::Op::Sum).map(|()| ranks[0])
    };
    run(2, |process| {
        let ranks = process.world().thread_ranks(2 + process.world().rank().index())?;
        thread::scope(|scope| {
            for comm in &ranks {
                scope.spawn(move || {
                    // Enough calls for the collectives to move into shared memory.
                    (0..100).for_each(|_| assert_eq!(sum(comm), Ok(10)));
                    let half = comm.split(Some(comm.rank().0 % 2), 0).unwrap().unwrap();
                    assert_eq!(sum(&half), Ok(if comm.rank().0 % 2 == 0 { 3 } else { 1 }));
                    assert_eq!(
                        comm.start_dup().err().map(|error| error.class()),
                        Some(ErrorClass::Comm)
                    );
                });
            }
        });
        Ok(())
    });
}

#[test]
fn a_thousand_threads_finish_an_allreduce() {
    let sums = run(1000, |process| {
        let mut sum = [process.world().rank().0];
        process.world().allreduce(&mut sum, mpi_op::Op::Sum).map(|()| sum[0])
    });
    assert_eq!(sums, [499_500; 1000]);
}
