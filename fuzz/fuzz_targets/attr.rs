//! Holds attribute lists to plain vectors, also while their callbacks change them.
#![no_main]

#[path = "../../mpi-attr/tests/attributes/model.rs"]
mod model;
#[path = "../../mpi-attr/tests/attributes/reentry.rs"]
mod reentry;

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    model::check(script);
    reentry::check(script);
});
