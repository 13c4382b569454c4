//! Holds views and accesses to a plain array of bytes.
#![no_main]

#[path = "../../mpi-io/tests/files/job.rs"]
mod job;
#[path = "../../mpi-io/tests/files/model.rs"]
mod model;

use model::Case;

fn case(bytes: &[u8; 12]) -> Case {
    let [displacement, repeats, tail, start, len, flags, blocks @ ..] = bytes.map(usize::from);
    let blocks = blocks.chunks(2).take(1 + flags % 3).map(|pair| (pair[0] % 40, 1 + pair[1] % 30));
    Case {
        displacement,
        blocks: blocks.collect(),
        repeats: 1 + repeats % 90,
        tail,
        start,
        len: len * 11,
        memory_run: [None, Some(1), Some(7), Some(1100)][flags >> 6],
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[size, how, flags], cases)) = input.split_first_chunk() else { return };
    let cases: Vec<Case> = cases.as_chunks().0.iter().take(4).map(case).collect();
    let either = |bit: u8, values: [&str; 2]| values[usize::from(flags >> bit & 1)].to_owned();
    let policies = [("romio_cb_read", 0), ("romio_cb_write", 1), ("romio_ds_read", 2)];
    let mut hints = policies.map(|(key, bit)| (key, either(bit, ["enable", "disable"]))).to_vec();
    hints.push(("cb_buffer_size", either(3, ["257", "100000"])));
    hints.push(("ind_rd_buffer_size", either(4, ["257", "100000"])));
    let check = if flags >> 7 == 1 { model::check_writes } else { model::check_reads };
    if !cases.is_empty() {
        check(&cases, &hints, usize::from(size) * 35, how % 5);
    }
});
