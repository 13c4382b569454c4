//! Communicators whose messages are spread over the lanes.

use std::collections::HashSet;

use mpi_adi::{Rank, Tag};
use mpi_coll::Team;
use mpi_core::p2p::SendMode;
use mpi_core::request::Source;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{Comm, run};

fn lanes(comm: &Comm) -> usize {
    let lane = |peer| comm.address(Rank(peer)).1.lane();
    (0..comm.size()).map(lane).collect::<HashSet<_>>().len()
}

#[test]
fn peers_get_lanes_of_their_own_only_if_every_rank_asks() {
    run(4, |world| {
        let spread = world.dup()?.spread_by_peer(true);
        let refused = world.dup()?.spread_by_peer(world.rank() != Rank(2));
        assert_eq!([lanes(&spread), lanes(&refused), lanes(&spread.dup()?)], [4, 1, 1]);
        Ok(())
    });
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Each message is sent once the one before it is in, so that a list can say who gets it.
    #[test]
    fn a_message_goes_to_the_oldest_receive_that_accepts_it(
        receives in prop::collection::vec((prop::option::of(0..3u32), prop::option::of(0..2u32)), 1..10),
        messages in prop::collection::vec((0..3u32, 0..2u32), 1..10),
    ) {
        let mut expected = vec![None; receives.len()];
        let takers: Vec<Option<usize>> = messages.iter().enumerate().map(|(id, &(from, tag))| {
            let accepts = |(source, wanted): (Option<u32>, Option<u32>)| source.unwrap_or(from) == from && wanted.unwrap_or(tag) == tag;
            let taker = (0..receives.len()).find(|&at| expected[at].is_none() && accepts(receives[at]));
            taker.inspect(|&at| expected[at] = Some(id))
        }).collect();
        run(3, |world| {
            let (comm, me) = (world.dup()?.spread_by_peer(true), world.rank().0);
            let post = |&(source, tag): &(Option<u32>, Option<u32>)| {
                comm.start_receive(vec![0usize], source.map_or(Source::Any, |rank| Rank(rank).into()), tag.map(Tag))
            };
            let posted = receives.iter().filter(|_| me == 0).map(post).collect::<Result<Vec<_>, _>>()?;
            for (id, &(from, tag)) in messages.iter().enumerate() {
                world.barrier()?;
                if me == from {
                    comm.send_with(SendMode::Standard, &[id], Rank(0), Tag(tag))?;
                }
                match takers[id] {
                    _ if me != 0 => {}
                    Some(at) => while !posted[at].is_complete() {},
                    None => assert_eq!(comm.receive_vec::<usize>(Source::Any, None)?.0, [id]),
                }
            }
            for (receive, expected) in posted.into_iter().zip(&expected) {
                receive.cancel()?;
                let (id, ended) = receive.wait();
                assert_eq!((!ended?.cancelled).then_some(id[0]), *expected);
            }
            Ok(())
        });
    }
}
