//! Decodes a datatype from any bytes, and holds what is accepted to its type map.
#![no_main]

#[path = "../../mpi-dataloop/tests/datatypes/model.rs"]
mod model;

use mpi_dataloop::Datatype;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [count, chunk, description @ ..] = input else { return };
    let Ok((datatype, _)) = Datatype::decode(description) else { return };
    let (count, chunk) = (usize::from(count % 10), 1 + usize::from(*chunk).pow(2) / 16);
    if !model::check(&datatype, count, chunk, 1000) {
        model::check_sparsely(&datatype, chunk);
    }
});
