//! Feeds the PMI server and the parser of process mappings any bytes.
#![no_main]

#[path = "../../mpi-pmi/tests/pmi/babble.rs"]
mod babble;

libfuzzer_sys::fuzz_target!(|script: &[u8]| babble::check(script));
