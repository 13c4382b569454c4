//! Feeds the TCP decoder junk, and holds it and the outbox to a list of what was sent.
#![no_main]

#[path = "../../mpi-netmod-tcp/tests/tcp/model.rs"]
mod model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    model::survive(bytes);
    model::check(bytes);
});
