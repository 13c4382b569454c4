//! Tests of the device, with ranks as threads or driven in turn by one thread.

mod hold;
mod matching;
mod network;
mod protocols;
mod services;
mod traffic;

use std::sync::Arc;

use mpi_adi::{
    Completion, ContextId, Device, Envelope, Pattern, Poll, Rank, Request, Settings, Tag,
};
use mpi_device_ch3::Ch3;

const CONTEXT: ContextId = ContextId::new(1, 0);

/// Two devices that believe that they have `cpus` between them.
fn pair(cpus: usize, settings: &[(&str, &str)]) -> [Arc<Ch3>; 2] {
    let base = Settings::default().with("FERRY_HOST_CPUS", &cpus.to_string());
    let settings = settings.iter().fold(base, |all, (name, value)| all.with(name, value));
    Ch3::threads(2, &settings).unwrap().try_into().ok().unwrap()
}

fn envelope(tag: u32) -> Envelope {
    Envelope { note: !tag, ..Envelope::new(CONTEXT, Rank(0), Tag(tag)) }
}

fn tagged(tag: u32) -> Pattern {
    Pattern::new(CONTEXT, None, Some(Tag(tag)))
}

/// Gives `active` progress until `device`'s request is complete.
fn drive(active: &[Arc<Ch3>], device: &Ch3, request: Request) -> Completion {
    for _ in 0..10_000_000 {
        match device.test(request) {
            Poll::Ready(completion) => return completion,
            poll => assert_eq!(poll, Poll::Pending),
        }
        active.iter().for_each(|device| _ = device.progress(CONTEXT));
    }
    panic!("the request never completed");
}

fn bytes(len: usize, seed: usize) -> Vec<u8> {
    let period: Vec<u8> = (seed..seed + 251).map(|i| (i % 251) as u8 + 1).collect();
    let mut bytes = period.repeat(len.div_ceil(251));
    bytes.truncate(len);
    bytes
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

proptest::proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn traffic_both_ways_arrives_whole(script in proptest::collection::vec(0..=255u8, 1500)) {
        traffic::check(&script);
    }
}
