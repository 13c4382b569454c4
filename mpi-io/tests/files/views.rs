//! Random views and accesses against a plain array of bytes.

use mpi_dataloop::{Datatype, Predefined};
use mpi_io::{At, Direction, Items, Transfer, View, Whence};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{File, with_file};

const BYTE: &Datatype = Datatype::predefined(Predefined::Uint8);

/// One rank's view and access. The views may overlap.
#[derive(Clone, Debug)]
struct Case {
    displacement: usize,
    /// The gap before each block of the filetype, and its length.
    blocks: Vec<(usize, usize)>,
    /// How often the blocks repeat in the filetype, and the gap after it.
    repeats: usize,
    tail: usize,
    start: usize,
    len: usize,
    /// Memory has runs of this length with gaps of one byte, or no gaps.
    memory_run: Option<usize>,
}

impl Case {
    fn period(&self) -> usize {
        self.blocks.iter().map(|block| block.0 + block.1).sum()
    }

    fn view(&self) -> View {
        let mut end = 0;
        let blocks = self.blocks.iter().map(|&(gap, len)| {
            end += gap + len;
            (len, (end - len) as isize)
        });
        let blocks = BYTE.hindexed(&blocks.collect::<Vec<_>>()).unwrap();
        let all = blocks.hvector(self.repeats, 1, self.period() as isize).unwrap();
        let filetype = all.resized(0, (self.repeats * self.period() + self.tail) as isize).unwrap();
        View { displacement: self.displacement as u64, filetype, ..View::default() }
    }

    /// The offset of every byte that the view shows.
    fn offsets(&self) -> impl Iterator<Item = usize> {
        let blocks = self.blocks.iter().flat_map(|&(gap, len)| [vec![false; gap], vec![true; len]]);
        let tile =
            [blocks.flatten().collect::<Vec<_>>().repeat(self.repeats), vec![false; self.tail]]
                .concat();
        (self.displacement..).zip(tile.into_iter().cycle()).filter(|byte| byte.1).map(|byte| byte.0)
    }

    /// The datatype of the memory, and the index there of each byte of data.
    fn memory(&self) -> (Datatype, Vec<usize>) {
        let run = self.memory_run.unwrap_or(self.len + 1);
        let blocks =
            (0..self.len).step_by(run).map(|at| (run.min(self.len - at), (at + at / run) as isize));
        (
            BYTE.hindexed(&blocks.collect::<Vec<_>>()).unwrap(),
            (0..self.len).map(|i| i + i / run).collect(),
        )
    }
}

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

/// Moves data in one of five ways; returns how many bytes.
fn transfer(
    file: &File,
    how: u8,
    start: usize,
    direction: Direction,
    datatype: Datatype,
    memory: &mut [u8],
) -> usize {
    let transfer =
        Transfer { direction, items: Items { base: memory.as_mut_ptr(), count: 1, datatype } };
    let (at, device) = (At::Offset(start as i64), file.comm().device());
    file.seek(start as i64, Whence::Start).unwrap();
    // SAFETY: the memory covers the datatype, and every request ends here.
    unsafe {
        match how {
            0 => file.transfer(at, transfer),
            1 => {
                file.start(At::Pointer, transfer).map(|mut r| r.wait(device).unwrap().count::<u8>())
            }
            2 => file.transfer_all(At::Pointer, Ok(transfer)),
            3 => {
                file.start_all(at, Ok(transfer)).map(|mut r| r.wait(device).unwrap().count::<u8>())
            }
            _ => file.begin_all(at, Ok(transfer)).and_then(|()| file.end_all(direction)),
        }
        .unwrap()
    }
}

/// Never zero, and different for the old content and the new.
fn content(offset: usize, written: bool) -> u8 {
    1 + (offset % 113) as u8 + 128 * u8::from(written)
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
        let old: Vec<_> = (0..size).map(|offset| content(offset, false)).collect();
        let mut expected = old.clone();
        for offset in cases.iter().flat_map(|case| case.offsets().skip(case.start).take(case.len)) {
            expected.resize(expected.len().max(offset + 1), 0);
            expected[offset] = content(offset, true);
        }
        let found = with_file(cases.len(), &old, &hints, |file, rank| {
            let (case, mut memory) = (&cases[rank], vec![0; 2 * cases[rank].len]);
            let (datatype, indices) = case.memory();
            for (index, offset) in indices.into_iter().zip(case.offsets().skip(case.start)) {
                memory[index] = content(offset, true);
            }
            file.set_view(case.view())?;
            assert_eq!(transfer(file, how, case.start, Direction::Write, datatype, &mut memory), case.len);
            Ok(())
        });
        prop_assert!(found == expected);
    }

    #[test]
    fn reads_stop_at_the_end_of_the_file(cases in vec(case(), 1..5), hints in hints(), size in 0..9000usize, how in 0..5u8) {
        let old: Vec<_> = (0..size).map(|offset| content(offset, false)).collect();
        with_file(cases.len(), &old, &hints, |file, rank| {
            let (case, mut memory) = (&cases[rank], vec![0; 2 * cases[rank].len]);
            let ((datatype, indices), mut expected) = (case.memory(), memory.clone());
            let inside = || case.offsets().take_while(|&offset| offset < size);
            let stored = indices.into_iter().zip(inside().skip(case.start));
            let count = stored.map(|(index, offset)| expected[index] = old[offset]).collect::<Vec<_>>().len();
            file.set_view(case.view())?;
            assert_eq!(transfer(file, how, case.start, Direction::Read, datatype, &mut memory), count);
            assert!(memory == expected);
            file.seek(0, Whence::End)?;
            assert_eq!(file.position()?, inside().count() as u64);
            assert_eq!(file.byte_offset(case.start as u64).ok(), case.offsets().nth(case.start).map(|at| at as u64));
            Ok(())
        });
    }
}
