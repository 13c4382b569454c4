//! How each process spent each stretch of the run, in a fixed number of bins.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Family;

/// When the run outgrows them, each two become one.
const BINS: usize = 512;

/// A way to spend time in MPI, in the order in which a chart stacks them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shade {
    Waiting,
    Messages,
    Collective,
    OneSided,
    File,
    Other,
}

impl Shade {
    pub const ALL: [Self; 6] =
        [Self::Waiting, Self::Messages, Self::Collective, Self::OneSided, Self::File, Self::Other];

    pub fn of(family: Family) -> Self {
        match family {
            Family::Messages => Self::Messages,
            Family::Collective => Self::Collective,
            Family::OneSided => Self::OneSided,
            Family::File => Self::File,
            Family::Other => Self::Other,
        }
    }

    /// Its class in the style sheet, and its words.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Waiting => ("waiting", "waiting for another rank"),
            Self::Messages => ("messages", "messages and requests"),
            Self::Collective => ("collective", "collectives"),
            Self::OneSided => ("one-sided", "one-sided"),
            Self::File => ("file", "files"),
            Self::Other => ("other", "other MPI calls"),
        }
    }
}

/// The nanoseconds of each shade.
pub type Bin = [f64; Shade::ALL.len()];

#[derive(Default)]
pub struct Timeline {
    /// A bin is 2 to this power nanoseconds wide.
    shift: u32,
    rows: FxHashMap<usize, Vec<Bin>>,
}

pub fn sum(a: Bin, b: &Bin) -> Bin {
    std::array::from_fn(|shade| a[shade] + b[shade])
}

impl Timeline {
    pub fn add(&mut self, process: usize, shade: Shade, time: Range<u64>, weight: f64) {
        while time.end >> self.shift >= BINS as u64 {
            self.shift += 1;
            for row in self.rows.values_mut() {
                *row = row.chunks(2).map(|pair| pair.iter().fold(Bin::default(), sum)).collect();
            }
        }
        let (row, width) = (self.rows.entry(process).or_default(), 1 << self.shift);
        let (first, last) = (time.start >> self.shift, time.end >> self.shift);
        row.resize(row.len().max(last as usize + 1), Bin::default());
        for bin in first..=last {
            let within = time.end.min((bin + 1) * width) - time.start.max(bin * width);
            row[bin as usize][shade as usize] += weight * within as f64;
        }
    }

    /// The nanoseconds in a bin.
    pub fn width(&self) -> f64 {
        (1u64 << self.shift) as f64
    }

    /// A process's bins from the start of the run, up to its last call.
    pub fn row(&self, process: usize) -> &[Bin] {
        self.rows.get(&process).map_or(&[], |row| row)
    }
}
