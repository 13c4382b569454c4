//! Holds views and accesses to a plain array of bytes.

use mpi_dataloop::{Datatype, Predefined};
use mpi_io::{At, Direction, Items, Transfer, View, Whence};

use crate::job::{File, with_file};

const BYTE: &Datatype = Datatype::predefined(Predefined::Uint8);

/// One rank's view and access. The views may overlap.
#[derive(Clone, Debug)]
pub struct Case {
    pub displacement: usize,
    /// The gap before each block of the filetype, and its length.
    pub blocks: Vec<(usize, usize)>,
    /// How often the blocks repeat in the filetype, and the gap after it.
    pub repeats: usize,
    pub tail: usize,
    pub start: usize,
    pub len: usize,
    /// Memory has runs of this length with gaps of one byte, or no gaps.
    pub memory_run: Option<usize>,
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

pub fn check_writes(cases: &[Case], hints: &[(&str, String)], size: usize, how: u8) {
    let old: Vec<_> = (0..size).map(|offset| content(offset, false)).collect();
    let mut expected = old.clone();
    for offset in cases.iter().flat_map(|case| case.offsets().skip(case.start).take(case.len)) {
        expected.resize(expected.len().max(offset + 1), 0);
        expected[offset] = content(offset, true);
    }
    let found = with_file(cases.len(), &old, hints, |file, rank| {
        let (case, mut memory) = (&cases[rank], vec![0; 2 * cases[rank].len]);
        let (datatype, indices) = case.memory();
        for (index, offset) in indices.into_iter().zip(case.offsets().skip(case.start)) {
            memory[index] = content(offset, true);
        }
        file.set_view(case.view())?;
        assert_eq!(
            transfer(file, how, case.start, Direction::Write, datatype, &mut memory),
            case.len
        );
        Ok(())
    });
    assert!(found == expected);
}

pub fn check_reads(cases: &[Case], hints: &[(&str, String)], size: usize, how: u8) {
    let old: Vec<_> = (0..size).map(|offset| content(offset, false)).collect();
    with_file(cases.len(), &old, hints, |file, rank| {
        let (case, mut memory) = (&cases[rank], vec![0; 2 * cases[rank].len]);
        let ((datatype, indices), mut expected) = (case.memory(), memory.clone());
        let inside = || case.offsets().take_while(|&offset| offset < size);
        let stored = indices.into_iter().zip(inside().skip(case.start));
        let count =
            stored.map(|(index, offset)| expected[index] = old[offset]).collect::<Vec<_>>().len();
        file.set_view(case.view())?;
        assert_eq!(transfer(file, how, case.start, Direction::Read, datatype, &mut memory), count);
        assert!(memory == expected);
        file.seek(0, Whence::End)?;
        assert_eq!(file.position()?, inside().count() as u64);
        assert_eq!(
            file.byte_offset(case.start as u64).ok(),
            case.offsets().nth(case.start).map(|at| at as u64)
        );
        Ok(())
    });
}
