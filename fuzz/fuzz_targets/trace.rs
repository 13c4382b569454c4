//! Feeds the reader of traces any bytes, and makes every output of what it accepts.
#![no_main]

#[path = "../../mpi-trace/tests/trace/junk.rs"]
mod junk;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| junk::survive(bytes));
