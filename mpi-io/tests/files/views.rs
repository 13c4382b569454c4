//! Accesses through views, most of them random.

use mpi_dataloop::{Datatype, Predefined};
use mpi_io::{At, Representation, View};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::job::with_file;
use crate::model::{Case, check_reads, check_writes};

fn case() -> impl Strategy<Value = Case> {
    let blocks =
        prop_oneof![vec((0..9usize, 1..9usize), 1..2), vec((0..40usize, 1..30usize), 1..24)];
    let len = prop_oneof![1 => Just(0), 6 => 0..3000usize];
    let shape = (select(&[1usize, 1, 8]), 0..100usize, blocks, 1..90usize, 0..20usize);
    (shape, 0..200usize, len, proptest::option::of(select(&[1usize, 7, 1100]))).prop_map(
        |((scale, displacement, blocks, repeats, tail), start, len, memory_run)| Case {
            displacement: displacement * scale,
            blocks: blocks.iter().map(|block| (block.0 * scale, block.1 * scale)).collect(),
            repeats,
            tail: tail * scale,
            start: start * scale,
            len: len / scale * scale,
            memory_run,
        },
    )
}

fn hints() -> impl Strategy<Value = Vec<(&'static str, String)>> {
    let policy = || select(&["automatic", "enable", "enable", "disable"]).prop_map(String::from);
    let size = || select(&["257", "1024", "100000"]).prop_map(String::from);
    let keys = [
        "romio_cb_read",
        "romio_cb_write",
        "romio_ds_read",
        "cb_buffer_size",
        "ind_rd_buffer_size",
        "cb_nodes",
    ];
    (policy(), policy(), policy(), size(), size(), 1..5u32).prop_map(
        move |(a, b, c, d, e, nodes)| {
            keys.into_iter().zip([a, b, c, d, e, nodes.to_string()]).collect()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 120,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn writes_change_exactly_their_bytes(cases in vec(case(), 1..5), hints in hints(), size in 0..6000usize, how in 0..5u8) {
        check_writes(&cases, &hints, size, how);
    }

    #[test]
    fn reads_stop_at_the_end_of_the_file(cases in vec(case(), 1..5), hints in hints(), size in 0..9000usize, how in 0..5u8) {
        check_reads(&cases, &hints, size, how);
    }
}

#[test]
fn external32_scales_the_view_and_counts_whole_elements() {
    let found = with_file(1, &[9; 23], &[], |file, _| {
        let etype = Datatype::from(Predefined::Int64);
        let filetype = Datatype::from(Predefined::Long).vector(2, 1, 2).unwrap();
        let mut view =
            View { etype, filetype, representation: Representation::External32, displacement: 0 };
        file.set_view(view.clone())?;
        file.write(At::Pointer, &[0x0102_0304_0506_0708_i64])?;
        // The view shows bytes 0..4, 8..16 and 20..23: seven whole 16-bit numbers.
        view.etype = Predefined::Byte.into();
        file.set_view(view)?;
        let mut numbers = [0u16; 8];
        assert_eq!(file.read(At::Pointer, &mut numbers)?, 7);
        assert_eq!(numbers, [0x0102, 0x0304, 0x0506, 0x0708, 0x0909, 0x0909, 0x0909, 0]);
        Ok(())
    });
    assert_eq!(found[..13], [1, 2, 3, 4, 9, 9, 9, 9, 5, 6, 7, 8, 9]);
}
