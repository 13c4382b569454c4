//! The safe calls for plain data.

use mpi_adi::{ErrorClass, Rank, Tag};
use mpi_core::p2p::{Destination, SendMode};
use mpi_core::request::{Source, Status};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::run;

fn message() -> impl Strategy<Value = (SendMode, u32, usize)> {
    let mode =
        prop::sample::select(&[SendMode::Standard, SendMode::Synchronous, SendMode::Buffered]);
    (mode, 0..3u32, prop_oneof![1..20usize, 1..3000usize, 30_000..60_000usize])
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Each receive asks for the tag of some message that is left, or for any.
    #[test]
    fn a_receive_gets_the_oldest_message_that_it_accepts(
        script in prop::collection::vec((message(), any::<Option<prop::sample::Index>>()), 1..20),
    ) {
        run(2, |world| {
            let mut left: Vec<_> = script.iter().map(|step| step.0).zip(0u32..).collect();
            if world.rank() == Rank(0) {
                world.send_buffer().attach_automatic()?;
                let start = |((mode, tag, len), id)| world.start_send(mode, vec![id; len], Rank(1), Tag(tag));
                // Dropping the transfers waits for them.
                return left.into_iter().map(start).collect::<Result<Vec<_>, _>>().map(drop);
            }
            for (_, pick) in &script {
                let wanted = pick.map(|pick| pick.get(&left).0.1);
                let oldest = left.iter().position(|((_, tag, _), _)| wanted.is_none_or(|wanted| wanted == *tag));
                let ((_, tag, len), id) = left.remove(oldest.unwrap());
                let (items, status) = world.receive_vec::<u32>(Source::Any, wanted.map(Tag))?;
                assert_eq!((status.source, status.tag), (Rank(0).into(), Some(Tag(tag))));
                assert!(items == vec![id; len]);
            }
            Ok(())
        });
    }
}

#[test]
fn a_chain_shifts_by_one_and_its_ends_are_left_alone() {
    let shifted = run(4, |world| {
        let (me, mut arrived) = (world.rank().0, [99]);
        let to = if me == 3 { Destination::Null } else { Rank(me + 1).into() };
        let from = me.checked_sub(1).map_or(Source::Null, |rank| Rank(rank).into());
        let status = world.exchange(&[me], to, &mut arrived, from, Tag(0))?;
        assert_eq!(status == Status::NO_MESSAGE, me == 0);
        Ok(arrived[0])
    });
    assert_eq!(shifted, [99, 0, 1, 2]);
}

#[test]
fn errors_name_their_cause() {
    run(1, |world| {
        world.send(&[1u32; 1024], Rank(0), Tag(7))?;
        let error = world.receive(&mut [0u32; 256], Rank(0), None).unwrap_err();
        assert_eq!(
            error.to_string(),
            "4096 bytes arrived from rank 0 (tag 7) but the buffer holds 1024 (MPI_ERR_TRUNCATE)"
        );
        assert_eq!(world.send(&[0u8], Rank(1), Tag(0)).unwrap_err().class(), ErrorClass::Rank);
        assert_eq!(world.probe(Rank(0), Some(Tag(u32::MAX))).unwrap_err().class(), ErrorClass::Tag);
        Ok(())
    });
}

#[test]
fn a_dropped_receive_takes_no_message() {
    run(1, |world| {
        let receive = world.start_receive(vec![0u8], Source::Any, None)?;
        assert!(!receive.is_complete());
        drop(receive);
        world.send(&[5u8], Rank(0), Tag(0))?;
        assert_eq!(world.start_receive(vec![0u8], Rank(0), Tag(0))?.wait().0, [5]);
        Ok(())
    });
}
