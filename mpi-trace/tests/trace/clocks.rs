//! Aligning the clocks of hosts.

use mpi_trace::{Block, Cast, Clocks, Reading, Step};
use proptest::prelude::*;

use crate::script::{RECV, SEND, Script, receive, send};

const SECOND: u64 = 1_000_000_000;

proptest! {
    #![proptest_config(crate::config())]

    /// Every fourth answer takes 40 µs each way. The others are late on one way, by up to a second.
    #[test]
    fn slow_answers_and_drift_do_no_harm(
        ahead in 0..1_000_000 * SECOND, drift in -50e-6..50e-6f64, delays in prop::collection::vec(0..SECOND, 241),
    ) {
        let shown = |time: u64| ahead + (time as f64 * (1.0 + drift)) as u64;
        let mut clocks = Clocks::default();
        for (index, delay) in (0..).zip(delays) {
            let (time, delay) = (SECOND + index * SECOND / 4, if index % 4 == 0 { 0 } else { delay });
            clocks.add(Reading { host: 1, asked: time - 40_000, shown: shown(time), answered: time + 40_000 + delay });
        }
        for time in (SECOND..61 * SECOND).step_by(SECOND as usize / 3) {
            prop_assert!(clocks.translate(1, shown(time)).abs_diff(time) < 100_000);
        }
    }
}

#[test]
fn no_message_arrives_before_it_left() {
    // Host 1 is 5000 ahead, but the answer came faster than the question, so it seems 5400 ahead.
    let mut script = Script::new(&[0, 1], "world");
    script.blocks.push(Block::Clock(Reading { host: 1, asked: 0, shown: 5900, answered: 1000 }));
    script.call(0, SEND, [2000, 2010], &[send(1, 0, 8)]);
    script.call(1, RECV, [6900, 7100], &[receive(0, 0, 8, 0)]);
    script.call(1, SEND, [7200, 7210], &[send(0, 0, 8)]);
    script.call(0, RECV, [2020, 2300], &[receive(1, 0, 8, 0)]);
    let mut flights = Vec::new();
    script.play(&mut |_: &Cast, step: &Step| {
        if let Step::Message(message) = step {
            flights.push([message.sent.time, message.received.unwrap().time]);
        }
    });
    assert_eq!(flights, [[2000, 2001], [2102, 2299]]);
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn clocks_that_do_not_drift_get_one_offset(ways in prop::collection::vec([0..SECOND / 10, 0..SECOND / 10], 1..40)) {
        let mut clocks = Clocks::default();
        for (time, [there, back]) in (1..).map(|index| index * SECOND).zip(ways) {
            clocks.add(Reading { host: 1, asked: time - there - 1, shown: time, answered: time + back + 1 });
        }
        prop_assert_eq!(clocks.translate(1, 50 * SECOND) - clocks.translate(1, SECOND), 49 * SECOND);
    }
}
