//! Holds shared-memory channels to plain queues.
#![no_main]

#[path = "../../mpi-shm/tests/host/model.rs"]
mod model;

libfuzzer_sys::fuzz_target!(|script: &[u8]| model::check(script));
