//! The figures that the table and the page both show.

use std::collections::BTreeMap;

use super::units::{bytes, percent, ratio, time};
use super::{Life, Profile, Use};
use crate::{Cast, Family};

/// Times are in nanoseconds, summed over the processes.
pub struct Summary<'a> {
    /// The last time of all.
    pub length: f64,
    pub total: f64,
    pub in_mpi: f64,
    pub waiting: f64,
    /// The processes that spent the least and the most time outside MPI, with those times.
    pub extremes: [(usize, f64); 2],
    /// How far the most time outside MPI is above the mean, as a part of the mean.
    pub imbalance: f64,
    /// The longest first.
    pub rows: Vec<Row<'a>>,
}

/// All calls of one function.
pub struct Row<'a> {
    pub name: &'a str,
    pub family: Family,
    pub sum: Use,
    /// The process that spent the most time in it, with that time.
    busiest: (usize, f64),
}

pub const HEADINGS: [&str; 9] = [
    "Call",
    "Calls",
    "Time",
    "Of run",
    "Per call",
    "Waiting",
    "Max/mean",
    "Longest on",
    "Mean size",
];

impl Life {
    /// The calls of several threads can add up to more than the life.
    pub fn total(&self) -> f64 {
        self.in_mpi.max((self.end - self.start) as f64)
    }

    pub fn outside(&self) -> f64 {
        self.total() - self.in_mpi
    }
}

impl Profile {
    /// `None` if there were no calls.
    pub(super) fn summary<'a>(&self, cast: &'a Cast) -> Option<Summary<'a>> {
        let mut rows = BTreeMap::new();
        for (&(process, name), used) in &self.calls {
            let (text, family) = &cast.names[name];
            let new =
                Row { name: text, family: *family, sum: Use::default(), busiest: (process, 0.0) };
            let Row { sum, busiest, .. } = rows.entry(name).or_insert(new);
            sum.calls += used.calls;
            sum.time += used.time;
            sum.waiting += used.waiting;
            sum.bytes = sum.bytes.into_iter().chain(used.bytes).reduce(|a, b| a + b);
            if used.time > busiest.1 {
                *busiest = (process, used.time);
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_by(|a, b| b.sum.time.total_cmp(&a.sum.time));
        let mut outside: Vec<_> =
            self.lives.iter().map(|(process, life)| (*process, life.outside())).collect();
        outside.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
        let extremes = [*outside.first()?, *outside.last()?];
        let sum = |part: fn(&Life) -> f64| self.lives.values().map(part).sum::<f64>();
        let mean = sum(Life::outside) / outside.len() as f64;
        Some(Summary {
            length: self.lives.values().map(|life| life.end).max()? as f64,
            total: sum(Life::total),
            in_mpi: sum(|life| life.in_mpi),
            waiting: sum(|life| life.waiting),
            extremes,
            imbalance: ratio(extremes[1].1 - mean, mean).max(0.0),
            rows,
        })
    }

    /// The cells under [`HEADINGS`].
    pub(super) fn cells(&self, cast: &Cast, summary: &Summary, row: &Row) -> [String; 9] {
        let Row { sum, busiest, .. } = row;
        let calls = sum.calls as f64;
        [
            row.name.into(),
            sum.calls.to_string(),
            time(sum.time),
            percent(ratio(sum.time, summary.total)),
            time(ratio(sum.time, calls)),
            if sum.waiting > 0.0 { time(sum.waiting) } else { "-".into() },
            format!("{:.2}", ratio(busiest.1 * self.lives.len() as f64, sum.time)),
            cast.title(busiest.0),
            sum.bytes.map_or("-".into(), |total| bytes(ratio(total, calls))),
        ]
    }

    /// Each size class from the first that was used to the last: its greatest length, and its counts.
    pub(super) fn size_classes(&self) -> Vec<(String, [u64; 2])> {
        let used = |counts: &[u64; 2]| *counts != [0; 2];
        let end = self.sizes.iter().rposition(used).map_or(0, |last| last + 1);
        let classes = (0..).zip(&self.sizes[..end]).skip_while(|class| !used(class.1));
        classes.map(|(class, counts)| (bytes(4f64.powi(class)), *counts)).collect()
    }

    /// A warning, if the ranks lost more than a hundredth of their time to a full ring.
    pub(super) fn caveat(&self, summary: &Summary) -> Option<String> {
        let share = ratio(self.delay, summary.total);
        (share > 0.01).then(|| {
            let share = percent(share);
            format!("The ranks logged faster than mpiexec could follow, and lost {share} of the run to that.")
        })
    }
}
