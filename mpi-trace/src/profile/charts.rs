//! The page's drawings, as SVG.

use std::ops::Range;

use super::page::escaped;
use super::summary::Summary;
use super::timeline::{Bin, Shade, sum};
use super::units::{bytes, counted, percent, ratio, time};
use super::{Life, Profile, Volume};
use crate::Cast;

/// With more processes than this, neighbours share a row.
const MOST_ROWS: usize = 64;
/// The least distance between two labels of rows.
const LABEL_PITCH: f64 = 14.0;

/// The processes of each row.
struct Rows<'a> {
    cast: &'a Cast,
    each: usize,
    count: usize,
}

impl<'a> Rows<'a> {
    fn new(cast: &'a Cast) -> Self {
        let each = cast.processes.len().div_ceil(MOST_ROWS).max(1);
        Self { cast, each, count: cast.processes.len().div_ceil(each) }
    }

    fn members(&self, row: usize) -> Range<usize> {
        row * self.each..((row + 1) * self.each).min(self.cast.processes.len())
    }

    fn title(&self, row: usize) -> String {
        let Range { start, end } = self.members(row);
        match end - start {
            1 => format!("{} on {}", self.cast.title(start), escaped(self.cast.host(start))),
            _ => format!("{} to {}", self.cast.title(start), self.cast.title(end - 1)),
        }
    }

    /// The rows that get a label if each has `pitch`, with the rank of its first process.
    fn labels(&self, pitch: f64) -> impl Iterator<Item = (f64, String)> {
        let step = ((LABEL_PITCH / pitch).ceil() as usize).next_power_of_two();
        (0..self.count).step_by(step).map(|row| {
            let process = self.cast.processes[row * self.each];
            let job = if process.job == 0 { String::new() } else { format!("{}:", process.job) };
            (row as f64 + 0.5, format!("{job}{}", process.rank))
        })
    }
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}'>{text}</text>")
}

fn drawing(width: f64, height: f64, meaning: &str, parts: &str) -> String {
    format!(
        "<svg viewBox='0 0 {width:.0} {height:.0}' role='img' aria-label='{meaning}'>{parts}</svg>"
    )
}

impl Profile {
    /// A strip for each row, in which the shades are stacked to their part of each bin.
    pub(super) fn timeline_chart(&self, cast: &Cast, summary: &Summary) -> String {
        const LEFT: f64 = 44.0;
        const WIDTH: f64 = 1000.0;
        let rows = Rows::new(cast);
        let pitch = (240.0 / rows.count as f64).clamp(8.0, 48.0).floor();
        let (height, bottom) = ((pitch * 0.88).floor(), pitch * rows.count as f64);
        let bins = summary.length / self.timeline.width();
        let mut parts = label(LEFT + WIDTH + 56.0, -6.0, "end", "in MPI")
            + &label(LEFT - 8.0, -6.0, "end", "rank");
        for row in 0..rows.count {
            let top = row as f64 * pitch;
            let lives = || rows.members(row).filter_map(|process| self.lives.get(&process));
            let share = |part: fn(&Life) -> f64| {
                percent(ratio(lives().map(part).sum(), lives().map(Life::total).sum()))
            };
            let (in_mpi, waiting) = (share(|life| life.in_mpi), share(|life| life.waiting));
            let [start, end] =
                [lives().map(|life| life.start).min(), lives().map(|life| life.end).max()]
                    .map(|time| time.unwrap_or(0) as f64 / self.timeline.width());
            parts += &format!(
                "<svg x='{LEFT}' y='{top}' width='{WIDTH}' height='{height}' viewBox='0 0 {bins:.2} 100' preserveAspectRatio='none'>\
                 <title>{}: {in_mpi} in MPI, {waiting} waiting</title>\
                 <rect class='outside' x='{start:.2}' width='{:.2}' height='100'/>{}</svg>",
                rows.title(row),
                end - start,
                self.stacks(rows.members(row)),
            );
            if pitch >= LABEL_PITCH {
                parts += &label(LEFT + WIDTH + 56.0, top + height / 2.0 + 4.0, "end", &in_mpi);
            }
        }
        parts.extend(
            rows.labels(pitch)
                .map(|(row, text)| label(LEFT - 8.0, row * pitch + 2.0, "end", &text)),
        );
        let decade = 10f64.powf((summary.length / 10.0).log10().floor());
        let step = [2.0, 5.0]
            .map(|times| times * decade)
            .into_iter()
            .find(|step| summary.length / step <= 10.0);
        let step = step.unwrap_or(10.0 * decade);
        for tick in (0..=(summary.length / step) as u32).map(|tick| f64::from(tick) * step) {
            let (x, text) = (
                LEFT + WIDTH * tick / summary.length,
                if tick == 0.0 { "0".into() } else { time(tick) },
            );
            parts += &format!(
                "<path class='tick' d='M{x:.1} {bottom}v5'/>{}",
                label(x, bottom + 18.0, "middle", &text)
            );
        }
        let parts = format!("<g transform='translate(0 18)'>{parts}</g>");
        drawing(LEFT + WIDTH + 58.0, bottom + 42.0, "What each rank did over time", &parts)
    }

    /// A path for each shade that these processes have, the one on top first. A bin is 1 by 100.
    fn stacks(&self, processes: Range<usize>) -> String {
        let mut bins = Vec::<Bin>::new();
        for row in processes.clone().map(|process| self.timeline.row(process)) {
            bins.resize(bins.len().max(row.len()), Bin::default());
            bins.iter_mut().zip(row).for_each(|(bin, own)| *bin = sum(*bin, own));
        }
        let full = self.timeline.width() * processes.len() as f64;
        let path = |shade: Shade| {
            let top = |bin: &Bin| {
                let part = bin[..=shade as usize].iter().sum::<f64>() / full.max(bin.iter().sum());
                100 - (100.0 * part).round().clamp(0.0, 100.0) as u32
            };
            let tops: Vec<_> = bins.iter().map(top).collect();
            let steps: String =
                tops.chunk_by(u32::eq).map(|run| format!("V{}h{}", run[0], run.len())).collect();
            format!("<path class='{}' d='M0 100{steps}V100z'/>", shade.names().0)
        };
        let is_used = |shade: &Shade| bins.iter().any(|bin| bin[*shade as usize] >= 1.0);
        Shade::ALL.into_iter().rev().filter(is_used).map(path).collect()
    }

    /// A square for each sender and receiver, the darker the more bytes went.
    pub(super) fn traffic_chart(&self, cast: &Cast) -> String {
        const MARGIN: f64 = 46.0;
        const SIDE: f64 = 320.0;
        let rows = Rows::new(cast);
        let mut cells = vec![Volume::default(); rows.count * rows.count];
        for (&(from, to), volume) in &self.traffic {
            cells[from / rows.each * rows.count + to / rows.each].add(volume.count, volume.bytes);
        }
        let (most, pitch) =
            (cells.iter().map(|cell| cell.bytes).fold(0.0, f64::max), SIDE / rows.count as f64);
        let mut parts = format!(
            "<rect class='outside' x='{MARGIN}' y='{MARGIN}' width='{SIDE}' height='{SIDE}'/>"
        );
        for (index, cell) in cells.iter().enumerate().filter(|(_, cell)| cell.count > 0) {
            let (from, to, side) =
                (index / rows.count, index % rows.count, pitch - (pitch / 16.0).min(2.0));
            let [y, x] = [from, to].map(|row| MARGIN + row as f64 * pitch + (pitch - side) / 2.0);
            let depth = ratio(cell.bytes, most);
            parts += &format!(
                "<rect class='messages' x='{x:.1}' y='{y:.1}' width='{side:.1}' height='{side:.1}' opacity='{:.2}'>\
                 <title>From {}\nto {}:\n{} in {}</title></rect>",
                0.15 + 0.85 * depth,
                rows.title(from),
                rows.title(to),
                bytes(cell.bytes),
                counted(cell.count as usize, "message"),
            );
            if pitch >= 60.0 {
                let text =
                    label(x + side / 2.0, y + side / 2.0 + 4.0, "middle", &bytes(cell.bytes));
                parts += &format!(
                    "<g class='{}'>{text}</g>",
                    if depth > 0.6 { "on-dark" } else { "on-light" }
                );
            }
        }
        parts.extend(
            rows.labels(pitch)
                .map(|(row, text)| label(MARGIN - 6.0, MARGIN + row * pitch + 4.0, "end", &text)),
        );
        parts.extend(
            rows.labels(pitch / 2.0)
                .map(|(row, text)| label(MARGIN + row * pitch, MARGIN - 7.0, "middle", &text)),
        );
        let (middle, end) = (MARGIN + SIDE / 2.0, MARGIN + SIDE);
        parts += &label(middle, 18.0, "middle", "to rank");
        parts += &format!(
            "<g transform='rotate(-90)'>{}</g>",
            label(-middle, 12.0, "middle", "from rank")
        );
        parts += &format!(
            "<linearGradient id='scale'><stop stop-opacity='.15'/><stop offset='1'/></linearGradient>\
             <rect x='{}' y='{}' width='140' height='9' fill='url(#scale)'/>{}{}",
            middle - 70.0,
            end + 13.0,
            label(middle - 76.0, end + 22.0, "end", "0"),
            label(middle + 76.0, end + 22.0, "start", &bytes(most)),
        );
        drawing(end + 4.0, end + 28.0, "The bytes that each rank sent to each other", &parts)
    }
}
