//! Holds an arena to a list of messages.
#![no_main]

#[path = "../../mpi-bsend/tests/arena/model.rs"]
mod model;

libfuzzer_sys::fuzz_target!(|script: &[u8]| model::check(script));
