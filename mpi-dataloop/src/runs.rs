//! Lists the runs of adjacent bytes of a datatype, from any packed byte on.

use std::ops::Range;

use crate::Datatype;
use crate::layout::{Layout, Run, Table};

/// The offsets and lengths of maximal runs of adjacent bytes, in packing order.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    datatype: &'a Datatype,
    /// The packed position after `ahead`.
    position: usize,
    end: usize,
    /// A piece that was read and found not to continue the run before it.
    ahead: Option<(isize, usize)>,
    /// The pieces from `position` on that can be had without seeking again.
    stretch: Stretch<'a>,
}

/// Runs of one length at one stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progression {
    /// Where the first starts.
    pub offset: isize,
    /// Bytes in each.
    pub len: usize,
    /// From the start of one to the start of the next, or 0 if there is only one.
    pub stride: isize,
    /// How many there are, at least 1.
    pub count: usize,
}

#[derive(Clone, Debug)]
enum Stretch<'a> {
    Strided { at: isize, stride: isize, left: usize, len: usize },
    Gathered { base: isize, offsets: &'a [i32], len: usize },
    Listed { base: isize, runs: &'a [Run] },
}

impl Stretch<'_> {
    const NONE: Self = Self::Listed { base: 0, runs: &[] };

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        match self {
            Self::Strided { at, stride, left, len } => {
                *left = left.checked_sub(1)?;
                Some((std::mem::replace(at, at.wrapping_add(*stride)), *len))
            }
            Self::Gathered { base, offsets, len } => {
                Some((base.wrapping_add(*offsets.split_off_first()? as isize), *len))
            }
            Self::Listed { base, runs } => {
                runs.split_off_first().map(|run| (base.wrapping_add(run.offset), run.len))
            }
        }
    }
}

/// The stretch whose first piece holds packed byte `skip`, and that byte's place in the piece.
fn seek(mut layout: &Layout, mut base: isize, mut skip: usize) -> (Stretch<'_>, usize) {
    loop {
        base = base.wrapping_add(layout.offset);
        let (mut left, mut stride) = (1, 0);
        for level in layout.loops.iter().rev() {
            let index = skip / level.item;
            skip %= level.item;
            base = base.wrapping_add(level.stride.wrapping_mul(index as isize));
            (left, stride) = (level.count - index, level.stride);
        }
        match layout.body.table() {
            None => {
                return (Stretch::Strided { at: base, stride, left, len: layout.body.size }, skip);
            }
            Some(Table::Runs(runs)) => {
                let runs = &runs[runs.partition_point(|run| run.start + run.len <= skip)..];
                return (Stretch::Listed { base, runs }, skip - runs[0].start);
            }
            Some(Table::Gather { offsets, item }) => {
                let len = item.size();
                let offsets = &offsets[skip / len..];
                skip %= len;
                if item.is_block() {
                    return (Stretch::Gathered { base, offsets, len }, skip);
                }
                (layout, base) = (item, base.wrapping_add(offsets[0] as isize));
            }
            Some(Table::Sequence(parts)) => {
                let (part, end) = &parts[parts.partition_point(|part| part.1 <= skip)];
                (layout, skip) = (part, skip - (end - part.size()));
            }
        }
    }
}

impl Runs<'_> {
    #[inline]
    fn piece(&mut self) -> Option<(isize, usize)> {
        if self.position >= self.end {
            return None;
        }
        let piece = self.stretch.next().unwrap_or_else(|| self.seek());
        self.position += piece.1;
        Some(piece)
    }

    /// The next run, with those of its loop that follow within `limit > 0` bytes.
    fn progression(&mut self, limit: usize) -> Option<Progression> {
        let (offset, len) = self.next()?;
        if let Stretch::Strided { at, stride, left, len: each } = &mut self.stretch
            && *each == len
            && self.ahead == Some((offset.wrapping_add(*stride), len))
            && *at == offset.wrapping_add(stride.wrapping_mul(2))
            && let Some(more) = (limit / len).checked_sub(2).map(|room| room.min(*left))
        {
            (self.ahead, self.position, *left) = (None, self.position + more * len, *left - more);
            *at = at.wrapping_add(stride.wrapping_mul(more as isize));
            return Some(Progression { offset, len, stride: *stride, count: 2 + more });
        }
        Some(Progression { offset, len: len.min(limit), stride: 0, count: 1 })
    }

    fn seek(&mut self) -> (isize, usize) {
        let (size, extent) = (self.datatype.size(), self.datatype.extent());
        let (item, mut skip) = (self.position / size, self.position % size);
        let base = extent.wrapping_mul(item as isize);
        let layout = self.datatype.layout();
        if layout.is_block() {
            let (at, left) = (base.wrapping_add(layout.offset), self.end / size - item);
            self.stretch = if extent == size as isize {
                Stretch::Strided { at, stride: 0, left: 1, len: left * size }
            } else {
                Stretch::Strided { at, stride: extent, left, len: size }
            };
        } else {
            (self.stretch, skip) = seek(layout, base, skip);
        }
        let (offset, len) = self.stretch.next().expect("the stretch holds the byte sought");
        (offset.wrapping_add(skip as isize), len - skip)
    }
}

impl Iterator for Runs<'_> {
    type Item = (isize, usize);

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        let (offset, mut len) = self.ahead.take().or_else(|| self.piece())?;
        while let Some(piece) = self.piece() {
            if piece.0 != offset.wrapping_add(len as isize) {
                self.ahead = Some(piece);
                break;
            }
            len += piece.1;
        }
        Some((offset, len))
    }
}

impl Datatype {
    /// The offset and length of each maximal run of `count` items, from packed byte `skip` on.
    ///
    /// Items that would end past packed byte `usize::MAX` are left out.
    pub fn runs(&self, count: usize, skip: usize) -> Runs<'_> {
        let size = self.size();
        let end = size.checked_mul(count).unwrap_or_else(|| usize::MAX / size * size);
        Runs { datatype: self, position: skip, end, ahead: None, stretch: Stretch::NONE }
    }

    /// The runs that hold a range of the packed bytes of any number of items, with those of an
    /// innermost loop taken together.
    pub fn progressions(&self, packed: Range<usize>) -> impl Iterator<Item = Progression> {
        let mut runs = self.runs(packed.end.div_ceil(self.size().max(1)), packed.start);
        let mut left = packed.len();
        std::iter::from_fn(move || {
            let next = (left > 0).then(|| runs.progression(left))??;
            left -= next.len * next.count;
            Some(next)
        })
    }
}
