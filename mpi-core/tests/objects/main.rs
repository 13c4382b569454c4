//! Tests of groups, communicators and topologies.

mod comms;
mod grids;
mod groups;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
