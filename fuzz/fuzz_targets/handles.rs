//! Holds a pool to a map of counts.
#![no_main]

#[path = "../../mpi-handles/tests/pool/model.rs"]
mod model;

libfuzzer_sys::fuzz_target!(|script: &[u8]| model::check(script));
