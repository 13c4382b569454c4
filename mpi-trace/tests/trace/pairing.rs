//! Sends find their receives, against a plain model of MPI's matching.

use mpi_trace::{Cast, Event, Step};
use proptest::prelude::*;

use crate::script::{RECV, SEND, Script, receive, send};

/// Each message's length, with the time at which it was received.
fn arrivals(script: &Script) -> Vec<(u64, Option<u64>)> {
    let mut found = Vec::new();
    script.play(&mut |_: &Cast, step: &Step| {
        if let Step::Message(message) = step {
            found.push((message.bytes, message.received.map(|moment| moment.time)));
        }
    });
    found.sort_unstable();
    found
}

proptest! {
    #![proptest_config(crate::config())]

    /// Rank 0 posts receives in one order and completes them in another. Some get no message, as
    /// if cancelled, and some messages get no receive.
    #[test]
    fn in_any_order_of_completion(
        sent in prop::collection::vec((1..3u32, 0..2u32), 0..30),
        posted in prop::collection::vec((1..3u32, 0..2u32, any::<u8>()), 0..30),
        receiver_first: bool,
    ) {
        let mut waiting: Vec<_> = (0u64..).zip(sent.iter().copied()).collect();
        let mut matches = Vec::new();
        for (order, (source, tag, turn)) in (0..).zip(posted) {
            if let Some(found) = waiting.iter().position(|message| message.1 == (source, tag)) {
                matches.push((turn, receive(source, tag, 0, order), waiting.remove(found).0));
            }
        }
        matches.sort_by_key(|entry| entry.0);
        let mut expected: Vec<_> = waiting.iter().map(|message| (message.0, None)).collect();
        let mut script = Script::new(&[0; 3], "world");
        for is_receiver in [receiver_first, !receiver_first] {
            for (index, (_, event, length)) in (0..).zip(&matches).filter(|_| is_receiver) {
                script.call(0, RECV, [1000 + 10 * index, 1005 + 10 * index], &[*event]);
                expected.push((*length, Some(1004 + 10 * index)));
            }
            for (index, &(rank, tag)) in (0..).zip(&sent).filter(|_| !is_receiver) {
                script.call(rank, SEND, [1 + 10 * index, 5 + 10 * index], &[send(0, tag, index)]);
            }
        }
        expected.sort_unstable();
        prop_assert_eq!(arrivals(&script), expected);
    }
}

#[test]
fn a_send_that_failed_is_no_message() {
    let mut script = Script::new(&[0; 2], "world");
    script.call(0, SEND, [10, 20], &[send(1, 0, 1), Event::Failed]);
    script.call(0, SEND, [30, 40], &[send(1, 0, 2)]);
    script.call(1, RECV, [50, 60], &[receive(0, 0, 2, 0)]);
    assert_eq!(arrivals(&script), [(2, Some(59))]);
}

#[test]
fn a_receive_that_stays_open_holds_back_only_so_many() {
    const MESSAGES: u64 = 17_000;
    let mut script = Script::new(&[0], "world");
    for order in 1..=MESSAGES {
        script.call(
            0,
            SEND,
            [10 * order, 10 * order + 5],
            &[send(0, 0, order), receive(0, 0, order, order)],
        );
    }
    let (mut replay, mut messages) = (mpi_trace::Replay::default(), 0);
    let mut count = |_: &Cast, step: &Step| messages += u64::from(matches!(step, Step::Message(_)));
    script.blocks.iter().for_each(|block| replay.feed(block, &mut count).unwrap());
    assert_eq!(messages, MESSAGES);
}
