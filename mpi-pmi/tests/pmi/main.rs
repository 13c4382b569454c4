//! The client and the server against each other, and against what other launchers do.

mod babble;
mod conversation;
mod environment;
mod launcher;
mod mapping;
mod names;
mod restart;

use proptest::test_runner::{Config, RngSeed};

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
