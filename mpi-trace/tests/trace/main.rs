//! The tests of `mpi-trace`.

mod clocks;
mod files;
mod junk;
mod pairing;
mod profiles;
mod ring;
mod script;

fn config() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        cases: 128,
        failure_persistence: None,
        ..Default::default()
    }
}
