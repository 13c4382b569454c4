//! Finds the cheapest layout for a list of blocks.

use crate::Datatype;
use crate::layout::{Layout, Run, Table};

/// Tables of at most this many runs are records, which are moved field by field.
pub(crate) const RECORD_RUNS: usize = 16;

/// Ragged blocks are listed piece by piece if the mean block has at most this many pieces.
const MEAN_PIECES: usize = 6;

/// The layout of blocks that each have a length, a displacement in bytes and a type.
pub(crate) fn from_blocks<'a>(
    blocks: impl Iterator<Item = (usize, isize, &'a Datatype)> + Clone,
) -> Layout {
    let blocks = blocks.filter(|block| block.0 > 0 && block.2.size() > 0);
    if blocks.clone().all(|(length, _, of)| of.contiguous_offset(length).is_some()) {
        return from_runs(blocks.map(|(n, at, of)| (at + of.true_lb(), n * of.size())));
    }
    let part = |(length, at, of): (usize, isize, &Datatype)| {
        let mut part = of.layout().clone();
        part.repeat(length, of.extent());
        part.shift(at);
        part
    };
    let (length, _, of) = blocks.clone().next().expect("a type with holes has data");
    let count = blocks.clone().count();
    if blocks.clone().all(|block| block.2.ptr_eq(of)) {
        let mut found = None;
        if blocks.clone().all(|block| block.0 == length) {
            found = from_offsets(blocks.clone().map(|block| block.1), part((length, 0, of)));
        } else if blocks.clone().map(|block| block.0).sum::<usize>() <= count * MEAN_PIECES {
            let items = blocks.clone().flat_map(|(n, at, _)| pieces(at, n, of.extent()));
            found = from_offsets(items, of.layout().clone());
        }
        if let Some(layout) = found {
            return layout;
        }
    }
    // Parts of a few runs each are cheaper as one table than as a sequence of tables.
    let runs = blocks.clone().map(|(length, _, of)| length * of.summary().runs).sum::<usize>();
    if runs <= RECORD_RUNS.max(count * MEAN_PIECES) {
        return from_runs(blocks.flat_map(|(length, at, of)| {
            of.runs(length, 0).map(move |(offset, len)| (offset.wrapping_add(at), len))
        }));
    }
    let mut end = 0;
    let parts = blocks.map(part).map(|part| {
        end += part.size();
        (part, end)
    });
    let parts = parts.collect();
    Layout::table(0, end, Table::Sequence(parts))
}

fn pieces(at: isize, count: usize, stride: isize) -> impl Iterator<Item = isize> + Clone {
    (0..count as isize).map(move |i| at.wrapping_add(i.wrapping_mul(stride)))
}

fn from_runs(blocks: impl Iterator<Item = (isize, usize)>) -> Layout {
    let (mut runs, mut size) = (Vec::<Run>::new(), 0);
    for (offset, len) in blocks {
        match runs.last_mut() {
            Some(last) if last.offset + last.len as isize == offset => last.len += len,
            _ => runs.push(Run { offset, start: size, len }),
        }
        size += len;
    }
    // Equal pieces need no branch on their length, which ragged runs would mispredict.
    let piece = runs.iter().fold(0, |piece, run| gcd(run.len, piece));
    let even = size == piece * runs.len();
    if even || (runs.len() > RECORD_RUNS && size / piece <= runs.len() * MEAN_PIECES) {
        let offsets = runs.iter().flat_map(|run| pieces(run.offset, run.len / piece, piece as _));
        if let Some(layout) = from_offsets(offsets, Layout::block(0, piece)) {
            return layout;
        }
    }
    runs.shrink_to_fit();
    Layout::table(0, size, Table::Runs(runs.into()))
}

/// `item` at each offset, or `None` if they are irregular and too far apart for a table.
fn from_offsets(offsets: impl Iterator<Item = isize> + Clone, mut item: Layout) -> Option<Layout> {
    let first = offsets.clone().next()?;
    let offsets: Vec<isize> = offsets.map(|offset| offset.wrapping_sub(first)).collect();
    let (mut count, mut step) = (offsets.len(), 1);
    // Peels off a loop for as long as the offsets are equal groups with one stride inside.
    while count > 1 {
        let at = |i: usize| offsets[i * step];
        let follows = |i: usize| at(i).wrapping_sub(at(i - 1)) == at(1);
        let group = (2..count).find(|&i| !follows(i)).unwrap_or(count);
        if count % group != 0 || !(group..count).all(|i| i % group == 0 || follows(i)) {
            break;
        }
        item.repeat(group, at(1));
        (count, step) = (count / group, step * group);
    }
    item.shift(first);
    if count == 1 {
        return Some(item);
    }
    let offsets = offsets.iter().step_by(step).map(|&offset| i32::try_from(offset).ok());
    let offsets = offsets.collect::<Option<_>>()?;
    let offset = std::mem::take(&mut item.offset);
    Some(Layout::table(offset, count * item.size(), Table::Gather { offsets, item }))
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
